import pytest

from harness.model.errors import UsageError
from harness.userdata import compare


def test_a_data_set_of_r_is_compared_and_recorded(robconform, tmp_path):
    done = robconform("compare", "robustbase::hbk", "--columns", "X1,X2,X3", "--estimator", "mcd", cwd=tmp_path)
    assert done.returncode == 0, done.stderr
    assert "robustbase::hbk: 75 rows and 3 columns" in done.stdout


def test_a_recording_serves_our_own_methods(samples, tmp_path):
    X = samples.tables["wood"].values
    live = compare(X, ["mcd", "ogk"], seeds=0, record=tmp_path / "r.zip")
    recorded = compare(X, ["mcd", "ogk"], seeds=0, recording=tmp_path / "r.zip")
    assert recorded.conforms
    assert recorded.estimates.equals(live.estimates)
    assert not compare(X, ["mcd", "pearson"], seeds=0, recording=tmp_path / "r.zip").conforms


@pytest.mark.parametrize("name", ["robustbase::absent", "absent::hbk"])
def test_a_data_set_that_r_lacks(name):
    with pytest.raises(UsageError, match="absent"):
        compare(name)
