import os
import signal
import sys

import numpy as np
import pytest
from scipy.optimize import linear_sum_assignment

from r_bridge import RChoice, RError, RSession, RSetupError


@pytest.fixture(scope="module")
def own_r():
    with RSession() as r:
        yield r


def test_doubles_cross_exactly(r):
    values = np.array([[0.1, -0.0, 5e-324], [np.inf, np.nan, 1.7976931348623157e308]])
    back = r.call("list", x=values, strided=values[:, ::2], cube=np.arange(24.0).reshape(2, 3, 4)).values
    assert back["x"].tobytes() == values.tobytes()
    assert back["strided"].tobytes() == values[:, ::2].tobytes()
    assert back["cube"][1, 2, 0] == 20


def test_text_stays_text(r):
    hostile = '"); stop("ran") # ψ\t\n`x`'
    assert r.call("list", text=hostile, flag=True, none=None).values == {"text": hostile, "flag": True}


def test_a_masked_value_arrives_missing(r):
    back = r.call("list", x=np.ma.array([1, 2, 3], mask=[0, 1, 0])).values["x"]
    np.testing.assert_array_equal(back, [1, np.nan, 3])


def test_an_error_carries_the_message_and_the_call(r):
    with pytest.raises(RError, match="n <= p") as caught:
        r.call("fit_covMcd", X=np.eye(3), seed=4)
    assert (caught.value.kind, caught.value.call) == ("error", "set.seed(4); robustbase::covMcd(X)")


def test_warnings_are_kept(r):
    X = r.call("gaussian_matrix", n=7, p=5).values["X"]
    assert any("too small sample size" in warning for warning in r.call("fit_covMcd", X=X).warnings)


def test_a_missing_package_is_told_apart(r):
    with pytest.raises(RError) as caught:
        r.load("noSuchPackage")
    assert caught.value.kind == "missing_package"


def test_a_hang_and_a_crash_each_cost_one_call(own_r):
    with pytest.raises(RError, match=r"no answer within 0\.2 s"):
        own_r.call("Sys.sleep", time=60, time_limit=0.2)
    with pytest.raises(RError, match="exit status 7") as caught:
        own_r.call("quit", status=7)
    assert caught.value.kind == "crash"
    assert own_r.call("list", x=1.5).values == {"x": 1.5}


def test_ctrl_c_leaves_no_stale_reply(own_r):
    own_r.versions()
    previous = signal.signal(signal.SIGALRM, signal.default_int_handler)
    signal.setitimer(signal.ITIMER_REAL, 0.1)
    with pytest.raises(KeyboardInterrupt):
        own_r.call("Sys.sleep", time=5)
    signal.signal(signal.SIGALRM, previous)
    assert own_r.call("list", x=2.0).values == {"x": 2.0}


def test_the_users_r_settings_are_ignored(tmp_path, monkeypatch):
    (tmp_path / ".Rprofile").write_text('RNGkind("Wichmann-Hill")')
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("R_PROFILE_USER", os.fspath(tmp_path / ".Rprofile"))
    monkeypatch.setenv("LANGUAGE", "de")
    with RSession() as r:
        assert r.call("gaussian_matrix", n=1, p=1).values["X"][0, 0] == pytest.approx(-0.626453810742332)
        with pytest.raises(RError, match="could not find function"):
            r.call("nothing")


def test_an_rpy2_that_does_not_suit_is_to_be_removed_with_its_parts(tmp_path, monkeypatch):
    failing = [sys.executable, "-c", "raise ImportError('undefined symbol')"]
    monkeypatch.setattr(RChoice, "launch", lambda self: (failing, {"R_HOME": str(tmp_path)}))
    with pytest.raises(RSetupError, match=r"(?s)undefined symbol.*pip uninstall .*rpy2-rinterface"):
        RSession(RChoice(tmp_path)).versions()


def test_a_folder_that_is_no_r_is_refused(tmp_path):
    with pytest.raises(RSetupError, match="R RHOME"):
        RChoice(tmp_path).prepare()


@pytest.mark.parametrize("k", [1, 2, 5, 12])
def test_psi_in_r_matches_columns_optimally(r, k):
    loadings, reference = np.random.default_rng(k).random((2, 15, k))
    cost = np.linalg.norm(loadings[:, :, None] - reference[:, None], axis=0)
    found = r.call("fit_psi", X=loadings, options={"reference": reference, "aggregate": "sum"}).values["value"]
    assert found == pytest.approx(cost[linear_sum_assignment(cost)].sum(), rel=1e-13)
