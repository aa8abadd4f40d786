import numpy as np
import pytest

from harness.study.conclusions import FAILS, HOLDS, UNDECIDED, judge_conclusions
from harness.study.published import has_paper_design, published_psi
from harness.study.scenarios import paper_scenarios
from harness.study.spec import load_study

PAPER = load_study("paper")


def outcomes(noise, replicates):
    """Of the conclusions, when ψ scatters around the published means."""
    rng = np.random.default_rng(1)
    psi = {
        (s.name, s.n, e.name): rng.normal(published_psi(PAPER, s.distribution, s.n, e), noise, replicates)
        for s in paper_scenarios()
        for e in PAPER.estimators
    }
    return [conclusion["outcome"] for conclusion in judge_conclusions(PAPER, psi)]


def test_the_papers_own_tables():
    # In table 3 the MCD is ahead of OGK, and Pearson under ACN is worse than at n = 100.
    assert outcomes(1e-4, 50) == [HOLDS, HOLDS, FAILS, HOLDS, HOLDS, FAILS]


@pytest.mark.parametrize("replicates", [1, 20])
def test_noise_decides_nothing(replicates):
    assert outcomes(50, replicates) == [UNDECIDED] * 6


def test_published_values_follow_the_definition_and_not_the_name():
    tables = PAPER.model_dump(exclude_none=True)
    tables["scenarios"][0]["name"] = "clean"
    tables["scenarios"][1]["share"] = 0.2
    tables["estimators"][2]["alpha"] = 0.75
    study = load_study(tables)
    clean, changed = study.scenarios[:2]
    assert published_psi(study, clean, 100, study.estimators[0]) == 0.358
    assert published_psi(study, clean, 200, study.estimators[0]) is None
    assert published_psi(study, changed, 100, study.estimators[0]) is None
    assert published_psi(study, clean, 100, study.estimators[2]) is None
    assert not has_paper_design(study)
    assert has_paper_design(load_study(PAPER.model_dump() | {"seed": 5}, replicates=3))
