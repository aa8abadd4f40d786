"""Every public field and method of a result is compared with R, or checked against fields that are."""

from dataclasses import fields, is_dataclass

import numpy as np
import pytest

from harness.methods import all_methods
from harness.model.case import Dataset
from harness.model.method import Gives
from harness.sides import LiveR, Ours

METHODS = [method for method in all_methods().values() if method.gives in (Gives.SCATTER, Gives.COMPONENTS)]
X = np.random.default_rng(0).standard_t(4, size=(60, 4))

# These hold no statistic: they are labels, text, the way to store a result, or what it is computed with.
DESCRIPTIVE = {
    *("method", "estimator", "options", "notes", "summary", "columns", "index", "component_names", "loading_names"),
    *("save", "metric", "complement", "held_out", "from_scatter"),
}
# These are checked through other fields.
THROUGH = {
    "factors": "consistency",
    "exact_fit": "covariance",  # its own parts have the test below
    "departures": "used",  # these two decide what the answer must follow from
    "unmasked": "covariance",
    "fitted_columns": "cutoff",
    "resolution": "orthogonal_distances",
    "mahalanobis": "new_distances",
    "contributions": "new_contributions",
    "impute": "covariance",  # R has none, so a test below ties it to that
    "project": "new_scores",
    "estimate": "eigenvalues",  # and by its own method's cases
}


def checked_fields(method, options):
    cases = [method.case(Dataset("X", X), options, reference=each.name) for each in method.references]
    answer = Ours().run(cases[0]).fields
    by_r = {name for case in cases for name in LiveR().run(case).fields or {}}
    return answer, by_r | method.implied(cases[0], answer).keys()


@pytest.mark.parametrize("method", METHODS, ids=lambda method: method.name)
def test_nothing_public_goes_unchecked(method):
    options = {"k": 2, "rotation": "varimax", "as_r": True} if method.gives is Gives.COMPONENTS else {}
    result = method.fit(X, 1, options)
    answer, checked = checked_fields(method, options)
    offered = {name for name in dir(result) if not name.startswith("_") and getattr(result, name) is not None}
    needed = {THROUGH.get(name, name) for name in offered - DESCRIPTIVE} | answer.keys() - THROUGH.keys()
    assert needed - (checked & answer.keys()) == set()


@pytest.mark.parametrize(
    "method", [each for each in METHODS if each.gives is Gives.SCATTER], ids=lambda each: each.name
)
def test_an_imputed_cell_is_its_conditional_mean(method):
    fit = method.fit(X, 1, {})
    if not hasattr(fit, "covariance"):
        assert not hasattr(fit, "impute")
        return
    slopes = np.linalg.solve(fit.covariance[1:, 1:], fit.covariance[1:, 0])
    filled = fit.impute(np.column_stack([np.full(len(X), np.nan), X[:, 1:]]))
    np.testing.assert_allclose(filled[:, 0], fit.center[0] + (X[:, 1:] - fit.center[1:]) @ slopes, atol=1e-8)


def test_every_part_of_an_exact_fit_is_a_field():
    case = all_methods()["mcd"].case(Dataset("X", np.column_stack([X, X[:, 0] + X[:, 1]])))
    with pytest.warns(UserWarning):
        exact_fit = case.method.fit(case.data.values, 1, {}).exact_fit
    assert is_dataclass(exact_fit)
    assert {field.name for field in fields(exact_fit)} == {
        "rows",
        "normals",
        "offsets",
        "redundant",
        "refitted",
        "names",
    }
    assert Ours().run(case).fields.keys() >= {"hyperplane_rows", "normals", "offsets", "redundant_columns"}
