import numpy as np
import pytest

import py_estimators
from harness.study import replay, scores


@pytest.fixture
def replayed(small, r):
    return lambda: replay(small, "cells/n30/2/mcd")[0].record


def test_a_fault_in_the_estimate_is_named_by_stage(replayed, monkeypatch):
    true_mcd = py_estimators.mcd

    def other_subset(X, *, seed=1, alpha=0.5) -> py_estimators.Estimate:
        return true_mcd(X, subset=np.arange(true_mcd(X, alpha=alpha).h), alpha=alpha)

    monkeypatch.setattr(py_estimators, "mcd", other_subset)
    record = replayed()
    assert (record["verdict"], record["failing"][0]) == ("mismatch", "subset")


@pytest.mark.parametrize(("fault", "stage"), [(1e-7, "psi_none_rss"), (np.nan, "fisher_error")])
def test_a_fault_after_the_estimate_is_a_mismatch(replayed, monkeypatch, fault, stage):
    monkeypatch.setattr(scores, "psi", lambda *args, **options: py_estimators.psi(*args, **options) + fault)
    record = replayed()
    assert (record["verdict"], record["failing"][0]) == ("mismatch", stage)


def test_digits_within_tolerance_that_pca_magnifies_are_shown_to_be_that(small, r):
    study = small | {"estimators": [{"method": "ogk", "scale": "qn"}]}  # R's Qn has single precision
    records = [replay(study, f"clean/n30/{number}")[0].record for number in range(1, 6)]
    assert "magnified_by_pca" in [record.get("known_difference") for record in records]
    assert "mismatch" not in [record["verdict"] for record in records]


def test_two_variables_have_one_varimax_in_both_languages(small, r):
    """With both components kept, the iteration starts where its gradient is zero."""
    study = small | {"correlation": {"matrix": [[1, 0.6], [0.6, 1]]}}
    assert {fit.record["verdict"] for number in range(1, 6) for fit in replay(study, f"clean/n30/{number}")} == {
        "match"
    }


@pytest.fixture
def tied_eigenvalues(small):
    """The ranks of four rows give few distinct correlations."""
    six = {"blocks": [np.eye(6).tolist()]}
    return small | {"k": 3, "sample_sizes": [4], "estimators": [{"method": "spearman"}], "correlation": six}


def test_a_score_that_hangs_on_rounding_in_r_too_is_no_mismatch(tied_eigenvalues, r):
    records = [replay(tied_eigenvalues, f"clean/n4/{number}")[0].record for number in range(1, 101)]
    assert "rounding_decides_score" in [record.get("known_difference") for record in records]
    assert "mismatch" not in [record["verdict"] for record in records]


def test_an_eigenvalue_of_exactly_one_is_kept_in_neither_language(small, r):
    ranks = {"k": "kaiser", "sample_sizes": [4], "estimators": [{"method": "spearman"}]}
    study = small | ranks | {"correlation": {"blocks": [[[1, 0.5], [0.5, 1]], [[1]]]}}
    records = [replay(study, f"clean/n4/{number}")[0].record for number in range(1, 61)]
    assert "k" not in {stage for record in records for stage in record["failing"]}
    assert "mismatch" not in [record["verdict"] for record in records]


def test_components_without_variance_have_no_loadings_in_either_language(small, r):
    study = small | {"k": 4, "sample_sizes": [4], "estimators": [{"method": "pearson"}]}
    assert {replay(study, f"clean/n4/{number}")[0].record["verdict"] for number in range(1, 11)} == {"match"}


def test_a_score_that_hangs_on_rounding_excuses_no_other(tied_eigenvalues, r, monkeypatch):
    fisher = scores._fisher
    monkeypatch.setattr(scores, "_fisher", lambda correlations: fisher(correlations) * (1 + 1e-6))
    assert [fit.record["verdict"] for fit in replay(tied_eigenvalues, "clean/n4/7")] == ["mismatch"]
