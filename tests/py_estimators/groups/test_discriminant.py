import functools

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

from py_estimators import DroppedRowsWarning, InputError, lda, load, mcd, ogk, qda
from py_estimators.sklearn import RobustLDA, RobustQDA

GROUPS = np.arange(150) % 3
X = np.random.default_rng(0).normal(size=(150, 3)) + 2.5 * np.eye(3)[GROUPS]
NEW = np.random.default_rng(1).normal(size=(40, 3))
FRAME = pd.DataFrame(X, columns=list("abc"), index=range(100, 250)).assign(kind=np.array(["x", "y", "z"])[GROUPS])

both = pytest.mark.parametrize("function", [lda, qda])


def rules_of(result):
    return [departure.rule for departure in result.departures]


@both
@pytest.mark.parametrize("method", ["mcd", "classical"])
def test_the_posteriors_are_those_of_normal_groups(function, method):
    rule = function(X, GROUPS, method=method, prior=[0.5, 0.3, 0.2])
    groups = zip(rule.center, np.broadcast_to(rule.covariance, (3, 3, 3)), strict=True)
    densities = np.array([stats.multivariate_normal(*group).pdf(NEW) for group in groups]).T * [0.5, 0.3, 0.2]
    np.testing.assert_allclose(rule.posterior(NEW), densities / densities.sum(axis=1, keepdims=True), rtol=1e-10)
    np.testing.assert_array_equal(rule.predict(NEW), densities.argmax(axis=1))


def test_the_coefficients_give_the_posteriors():
    rule = lda(X, GROUPS)
    scores = NEW @ rule.coefficients.T + rule.intercepts
    np.testing.assert_allclose(special.softmax(scores, axis=1), rule.posterior(NEW), rtol=1e-10)


@both
def test_outliers_turn_only_the_classical_rule(function):
    spoilt = X.copy()
    spoilt[:30:3] = 30 * X[1:30:3]
    robust, classical = (function(spoilt, GROUPS, method=method) for method in ("mcd", "classical"))
    assert robust.outliers[:30:3].all()
    assert np.mean(robust.predict(X) != GROUPS) < 0.1 < np.mean(classical.predict(X) != GROUPS)


@both
@pytest.mark.parametrize("unit", [1e-100, 1e100])
def test_units_and_offsets_change_no_posterior(function, unit):
    moved = function((X + 1e4) * [unit, unit, 1], GROUPS)
    np.testing.assert_allclose(moved.posterior(), function(X, GROUPS).posterior(), atol=1e-9)


@both
def test_labels_are_kept_and_matched_by_name(function):
    rule = function(FRAME, "kind", prior={"z": 0.2, "x": 0.5, "y": 0.3})
    assert rule.prior.to_dict() == {"x": 0.5, "y": 0.3, "z": 0.2}
    pd.testing.assert_series_equal(rule.predict(FRAME[["c", "a", "b"]]), rule.predict())
    np.testing.assert_array_equal(rule.confusion(), pd.crosstab(FRAME["kind"], rule.predict()))
    pd.testing.assert_frame_equal(rule.confusion(FRAME, "kind"), rule.confusion())
    assert f"Misclassified: {(rule.predict() != FRAME['kind']).sum()} of" in rule.summary()
    assert "Confusion" in rule._repr_html_()


def test_a_categorical_sets_the_order_of_the_groups():
    kinds = pd.Categorical(FRAME["kind"], ["z", "unused", "x", "y"])
    assert lda(X, kinds).classes.tolist() == ["z", "x", "y"]


def test_rows_without_a_value_or_a_group_keep_their_place():
    holed = FRAME.copy()
    holed.loc[100, "a"], holed.loc[101, "kind"] = np.nan, None
    with pytest.warns(DroppedRowsWarning):
        rule = lda(holed, "kind")
    assert rule.used.tolist() == [False, False] + [True] * 148
    assert rule.predict().isna().tolist() == [True, True] + [False] * 148
    pd.testing.assert_frame_equal(rule.center, lda(FRAME[2:], "kind").center)


@both
def test_a_dummy_is_left_out_of_the_fits_but_still_classifies(function):
    dummy = (GROUPS == 0) ^ (np.arange(150) < 9)
    rule = function(np.column_stack([X, dummy]), GROUPS)
    assert rules_of(rule) == ["grouped_columns"]
    np.testing.assert_allclose(rule.center[:, :3], function(X, GROUPS).center)
    assert rule.predict([[1.25, 1.25, 0, 1], [1.25, 1.25, 0, 0]]).tolist() == [0, 1]


@pytest.mark.parametrize("method", ["mcd", "classical"])
def test_a_small_group_borrows_the_pooled_scatter(method):
    rows, groups = np.vstack([X, NEW[:2] - 6]), [*GROUPS, 3, 3]
    rule = qda(rows, groups, method=method)
    assert (rules_of(rule), rule.fits.borrowers) == (["pooled_groups"], (3,))
    assert rule.predict([[-6, -6, -6]]).tolist() == [3]
    with pytest.raises(InputError):
        qda(rows, groups, method=method, as_r=True)


def test_any_estimator_serves_as_the_method():
    rule = qda(X, GROUPS, method=functools.partial(ogk, scale="mad"))
    np.testing.assert_allclose(rule.covariance[1], ogk(X[GROUPS == 1], scale="mad").covariance)
    np.testing.assert_allclose(qda(X, GROUPS, alpha=0.75, seed=3).center[0], mcd(X[::3], alpha=0.75, seed=3).center)


@both
def test_a_saved_rule_predicts_alike(function, tmp_path):
    rule = function(FRAME.assign(total=FRAME["a"] + FRAME["b"]), "kind")
    rule.save(tmp_path / "rule.zip")
    loaded, new = load(tmp_path / "rule.zip"), np.column_stack([NEW, NEW[:, 0] + NEW[:, 1]])
    assert (type(loaded), loaded.summary()) == (type(rule), rule.summary())
    np.testing.assert_array_equal(loaded.posterior(new), rule.posterior(new))


@pytest.mark.parametrize(("model", "function"), [(RobustLDA, lda), (RobustQDA, qda)])
def test_a_classifier_gives_its_functions_numbers(model, function):
    fitted = model(priors=[0.5, 0.3, 0.2], alpha=0.75, random_state=4).fit(X, FRAME["kind"])
    rule = function(X, FRAME["kind"], prior=[0.5, 0.3, 0.2], alpha=0.75, seed=4)
    np.testing.assert_array_equal(fitted.predict_proba(NEW), rule.posterior(NEW))
    np.testing.assert_array_equal(fitted.predict(NEW), rule.predict(NEW))


@both
@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"groups": GROUPS[1:]}, "149 labels"),
        ({"groups": np.zeros(150)}, "two different labels"),
        ({"groups": np.arange(150)}, "no spread"),
        ({"groups": X}, "must be a vector"),
        ({"groups": "kind"}, "none 'kind'"),
        ({"X": FRAME[["a", "b"]], "groups": FRAME["kind"][::-1]}, "another order"),
        ({"X": np.ones((150, 2))}, "constant"),
        ({"method": "fsa"}, "method"),
        ({"method": "ogk", "alpha": 0.75}, "alpha"),
        ({"alpha": 2}, "alpha"),
        ({"prior": [0.5, 0.5]}, "3 probabilities"),
        ({"prior": [1.5, -0.5, 0]}, "3 probabilities"),
        ({"prior": {0: 0.5, 1: 0.5}}, "exactly the groups"),
    ],
)
def test_bad_input_is_named(function, arguments, message):
    with pytest.raises(InputError, match=message):
        function(**{"X": X, "groups": GROUPS} | arguments)


def test_bad_new_rows_are_named():
    rule = lda(X, GROUPS)
    with pytest.raises(InputError, match="columns"):
        rule.predict(NEW[:, :2])
    with pytest.raises(InputError, match="no group 3"):
        rule.confusion(X, GROUPS + 1)
    with pytest.raises(InputError, match="both"):
        rule.confusion(X)
