import numpy as np
import pytest
import sklearn
from sklearn.covariance import MinCovDet

from harness.model.errors import UsageError
from harness.sides import Candidate
from harness.testing import assert_conforms
from py_estimators import mcd, ogk

X = np.random.default_rng(0).standard_t(3, size=(60, 3))


def ours(X, seed):
    return mcd(X, seed=seed)


def uncorrected(X, seed):
    return mcd(X, seed=seed, correction=False)


def test_a_conforming_candidate_passes():
    calls = []
    assert_conforms(lambda X, seed: calls.append(seed) or ours(X, seed), seed=4)
    assert calls == [4] * 12


def test_a_failure_names_its_cause():
    with pytest.raises(AssertionError, match=r"(?s)in 1 of 1 cases.*small-sample factor is not applied"):
        assert_conforms(uncorrected, data=X)


def test_options_go_to_r():
    def with_mad(X, seed):
        return ogk(X, scale="mad")

    assert_conforms(with_mad, "ogk", data=X, options={"scale": "mad"})
    with pytest.raises(AssertionError, match="the MAD"):
        assert_conforms(with_mad, "ogk", data=X)


@pytest.mark.parametrize("candidate", [lambda X, seed: 1 / 0, lambda X, seed: {}, lambda X, seed: {"k": 1}])
def test_what_was_not_checked_is_no_pass(candidate):
    with pytest.raises(AssertionError, match=r"error|main result"):
        assert_conforms(candidate, data=X)


def test_a_recording_stands_in_for_r(robconform, tmp_path):
    case = "mcd/covMcd/data/hbk/default/seed=1"
    assert robconform("validate", "--case", case, "--record", "r.zip", "--workers", 1, cwd=tmp_path).returncode == 0
    assert_conforms(ours, data_sets=["hbk"], recording=tmp_path / "r.zip")
    with pytest.raises(AssertionError, match="lacks these data sets: aircraft, bushfire"):
        assert_conforms(ours, recording=tmp_path / "r.zip")
    with pytest.raises(AssertionError, match="small-sample"):
        assert_conforms(uncorrected, data_sets=["hbk"], recording=tmp_path / "r.zip")
    with pytest.raises(AssertionError, match="not_run"):
        assert_conforms(ours, data=X, recording=tmp_path / "r.zip")


def test_a_misspelt_field_does_not_pass_unchecked():
    with pytest.raises(AssertionError, match="no field 'cov'"):
        assert_conforms(lambda X, seed: {"center": ours(X, seed).center, "cov": np.cov(X.T)}, data=X)


@pytest.mark.parametrize("candidate", [mcd, lambda X, seed, **options: mcd(X, seed=seed, **options)])
def test_options_go_to_a_candidate_that_takes_them(candidate):
    assert_conforms(candidate, data=X, options={"alpha": 0.75})


def test_the_reference_suits_the_options():
    assert_conforms(ogk, "ogk", data=X, options={"scale": "mad", "n_iter": 3})


def test_an_instance_is_no_candidate():
    with pytest.raises(UsageError, match="a function or a class"):
        assert_conforms(MinCovDet(), data=X)


def test_a_recording_does_not_depend_on_the_candidate_that_made_it(robconform, tmp_path):
    case = "mcd/covMcd/data/hbk/alpha=0.75/seed=1"
    options = ("--candidate", "harness.peers:min_cov_det", "--record", "r.zip", "--workers", 1)
    assert "1 not run" in robconform("validate", "--case", case, *options, cwd=tmp_path).stdout
    assert_conforms(mcd, options={"alpha": 0.75}, data_sets=["hbk"], recording=tmp_path / "r.zip")


def test_the_version_of_the_library_is_known():
    assert Candidate(MinCovDet).versions() == {"scikit-learn": sklearn.__version__}
    assert Candidate("harness.peers:min_cov_det").versions()["scikit-learn"] == sklearn.__version__
