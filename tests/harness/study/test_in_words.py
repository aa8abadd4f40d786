import numpy as np
import pytest
from scipy import stats

from harness.study import simulate
from harness.study.in_words import POWER, _conclusion, replicates_needed


@pytest.mark.parametrize("gap", [0.2, 0.6])
def test_the_replicates_needed_give_the_stated_power(gap):
    needed = int(np.ceil(replicates_needed(gap, 1 / np.sqrt(10), 10, 0.99)))
    power = stats.nct(needed - 1, gap * np.sqrt(needed)).sf(stats.t(needed - 1).ppf(0.995))
    assert power == pytest.approx(POWER, abs=0.02)


@pytest.mark.parametrize(("text", "difference"), [("A below B", -0.01), ("A within 0.030 of B", 0.02)])
def test_an_open_conclusion_says_how_many_more_replicates_it_takes(text, difference):
    width = 0.01 * stats.t(99).ppf(0.975)  # a standard error of 0.01, which is also the distance from the limit
    claim = {"claim": text, "difference": difference, "low": difference - width, "high": difference + width}
    claim["margin"] = 0.03 if "within" in text else None
    is_open = {"outcome": "cannot be told"}
    _, sentence = _conclusion({"number": 1, "statement": "So.", "claims": [claim | is_open]} | is_open, 100)
    assert "about 690 more replicates" in sentence


def test_a_study_of_ones_own_says_which_estimator_does_best(small, tmp_path):
    masses = [{"name": "mass", "kind": "point_mass", "share": 0.2, "location": [20, -20, 20, 20]}]
    study = small | {"scenarios": masses, "estimators": [{"method": "pearson"}, {"method": "ogk"}]}
    simulate(study, replicates=20, python_only=True, out=tmp_path, workers=1)
    opening = (tmp_path / "report.md").read_text().split("\n## ")[0]
    assert "ogk has the lowest mean ψ" in opening and "clearly below the next, pearson" in opening
