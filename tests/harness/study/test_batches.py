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


@pytest.fixture
def two_variables(small):
    """With both components kept, varimax starts where its gradient is zero, and rounding picks the direction."""
    return small | {"correlation": {"matrix": [[1, 0.6], [0.6, 1]]}}


def test_a_score_that_hangs_on_rounding_in_r_too_is_no_mismatch(two_variables, r):
    records = [fit.record for number in range(1, 6) for fit in replay(two_variables, f"clean/n30/{number}")]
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


def test_a_score_that_hangs_on_rounding_excuses_no_other(two_variables, r, monkeypatch):
    monkeypatch.setattr(scores, "psi", lambda *args, **options: py_estimators.psi(*args, **options) + 1e-7)
    assert [fit.record["verdict"] for fit in replay(two_variables, "clean/n30/1")] == ["mismatch"] * 2
