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
