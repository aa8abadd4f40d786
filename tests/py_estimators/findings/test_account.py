"""What `find_outliers` says of a table, and how its cloud treats special rows."""

import dataclasses

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from py_estimators import InputError, find_outliers
from py_estimators.core.inputs import Sample
from py_estimators.findings import cloud as clouds
from py_estimators.findings import group, skew, subspace
from py_estimators.findings.preparation import Preparation
from py_estimators.findings.result import findings_of
from py_estimators.inference.calibration import Calibration
from py_estimators.inference.distributions import ScaledChi2, ScaledF

N = 200
FITTED, NEW = ScaledChi2(3), ScaledChi2(3, 1.1)


@pytest.fixture(autouse=True)
def without_simulation(monkeypatch):
    """These tests are not about the level."""

    def calibrate(fit):
        p = len(fit.fitted_columns)
        return Calibration(ScaledChi2(p), ScaledChi2(p, 1.1), "simulated")

    monkeypatch.setattr(clouds, "calibrate", calibrate)


def normal(p=3, seed=0, n=N):
    return np.random.default_rng(seed).normal(size=(n, p))


def listed(found):
    """The lines of the summary's table, as words."""
    return [line.split(maxsplit=3) for line in found.summary().split("Stands out in\n")[1].splitlines()]


def test_each_treatment_of_a_column_is_told():
    X = pd.DataFrame(normal(5), columns=["a", "b", "skewed", "amount", "rating"])
    X["skewed"], X["rating"] = np.exp(X["skewed"]), X["rating"].round()
    X["amount"] = np.where(np.arange(N) % 2, X["amount"] + 20, 0)
    X["dummy"], X["constant"], X["total"] = np.arange(N) % 7 == 0, 1, X["a"] + X["b"] + (np.arange(N) < 2)
    X = X.astype(float)
    X.loc[5:7, "rating"], X.loc[8] = np.nan, np.nan
    assert find_outliers(X).notes == (
        "Left out for having few values, of which only a wild one counts: column 'dummy'.",
        "Left out, since column 'total' follows from columns 'a', 'b'. Rows that violate this, and so are flagged: 2.",
        "Left out as constant or nearly empty: column 'constant'.",
        "One very frequent value, such as zero, counts as missing in column 'amount'.",
        "Ties were broken for the fit in column 'rating'.",
        "Transformed for skew: column 'skewed' (logarithm).",
        "3 incomplete rows were measured in their observed cells.",
    )


def test_fitted_and_later_rows_have_their_own_cutoffs():
    found = find_outliers(normal(), control="row")
    assert (found.cutoff, found.test(normal()).cutoff) == (FITTED.critical(0.025), NEW.critical(0.025))
    assert (found.calibration, found.notes) == ("simulated", ())


def test_a_heavy_tail_raises_the_cutoff_and_the_normal_count_is_given():
    X, tail = normal(), ScaledF(3, 5, 3)
    plain = find_outliers(X, control="row", level=0.1)
    cloud, everything = dataclasses.replace(plain.cloud, tail=tail), np.ones(N, bool)
    heavy = findings_of(cloud, Sample(X, everything), 0.1, "row", in_fit=everything)
    assert (heavy.cutoff, heavy.calibration) == (tail.critical(0.1), "empirical")
    assert heavy.notes == (f"With normal tails, {plain.outliers.sum()} rows would be outliers.",)


def test_a_row_with_values_only_in_left_out_columns_is_regular_and_a_hole_has_no_part():
    found = find_outliers(np.column_stack([normal(), np.arange(N) % 2]))
    later = found.test([[np.nan, np.nan, np.nan, 1], [np.nan, 3, 3, 0]])
    assert (later.distances[0], later.p_values[0], later.contributions[1, 0]) == (0, 1, 0)


def test_values_below_a_spike_are_kept():
    spiked = Preparation(np.arange(1), np.zeros(1), np.zeros(1))
    assert_allclose(spiked(np.array([[-1.0], [0.0], [1.0]])), [[-1], [np.nan], [1]])


@pytest.mark.parametrize(("n", "p", "method"), [(11, 4, "ROBPCA"), (12, 4, "MCD")])
def test_a_table_gets_the_mcd_from_three_rows_a_column(n, p, method):
    found = find_outliers(np.column_stack([normal(p - 1, n=n), normal(1, 1, n)]))
    assert found.method == method


@pytest.mark.parametrize(("p", "method"), [(100, "mcd"), (101, "subspace")])
def test_a_table_gets_the_mcd_up_to_a_hundred_columns(monkeypatch, p, method):
    monkeypatch.setattr(clouds, "mcd", lambda *_, **__: type("Fit", (), {"name": "mcd", "set_aside": None})())
    monkeypatch.setattr(clouds, "stored", getattr)
    monkeypatch.setattr(clouds, "robust_subspace", lambda _: type("Fit", (), {"name": "subspace"})())
    X = normal(p, n=400)
    assert clouds.fit_cloud(X, Preparation.by_kinds(X), np.ones(400, bool))[0].fit.name == method


def test_a_long_table_leaves_out_its_dummies_and_a_short_one_fits_them():
    for n, fitted in ((12, [0, 1, 2]), (11, [0, 1, 2, 3])):
        X = np.column_stack([normal(n=n), np.arange(n) % 2])
        assert find_outliers(X).cloud.preparation.fitted.tolist() == fitted


def test_the_rows_that_the_mcd_sets_aside_are_not_in_the_fit():
    X = normal()
    X[:90] = X[:90] / 100 + 40
    in_fit = clouds.fit_cloud(X, Preparation.by_kinds(X), np.ones(N, bool))[1]
    assert np.flatnonzero(~in_fit).tolist() == list(range(90))


@pytest.mark.parametrize(("count", "is_group"), [(19, False), (20, True)])
def test_rows_that_break_a_total_are_a_group_from_a_tenth(count, is_group):
    X = np.column_stack([normal(), normal().sum(axis=1) + (np.arange(N) < count) * np.linspace(1, 9, N)])
    assert find_outliers(X).group.sum() == count * is_group


@pytest.mark.parametrize(("count", "is_one_cloud"), [(40, True), (41, False)])
def test_more_than_a_fifth_of_outliers_are_no_single_cloud(count, is_one_cloud):
    cloud, X, everything = find_outliers(normal()).cloud, normal() / 10, np.ones(N, bool)
    X[:count] += 50
    assert findings_of(cloud, Sample(X, everything), 0.025, "row", in_fit=everything).is_one_cloud == is_one_cloud


@pytest.mark.parametrize(
    ("grouped", "scattered", "heading", "lines"),
    [
        (0, 2, "2 of 200 rows are outliers", ["outlier"] * 2 + ["no"] * 3),
        (0, 12, "12 of 200 rows are outliers", ["outlier"] * 10),
        (30, 7, "30 of 200 rows form a separate group, and 7 others are outliers", ["group"] * 3 + ["outlier"] * 7),
    ],
)
def test_the_summary_lists_three_rows_of_a_group_and_five_to_ten_others(grouped, scattered, heading, lines):
    cloud, X, rows = find_outliers(normal()).cloud, normal() / 10, np.arange(N)
    X[: grouped + scattered] += 50
    found = findings_of(cloud, Sample(X, rows >= 0), 0.025, "row", in_fit=rows >= 0, group=rows < grouped)
    assert found.summary().splitlines()[0] == heading
    assert [words[2] for words in listed(found)] == lines


@pytest.mark.parametrize(
    ("parts", "names"),
    [([1, 8, 2, 1.9], "1, 2"), ([5, 6, 7, 8], "3, 2, 1"), ([0, 0.1, 0, 0.03], "1, 3"), ([0, 0, 0, 0], "")],
)
def test_a_row_stands_out_in_up_to_three_columns_with_a_quarter_of_the_largest_part(parts, names):
    found = find_outliers(normal(4))._with(contributions=np.tile(parts, (N, 1)))
    assert found._main_columns(0) == names


def test_the_furthest_rows_go_by_p_value_and_then_by_distance():
    X = normal()
    X[:3] = [[200, 0, 0], [np.nan] * 3, [300, 0, 0]]
    found = find_outliers(X)
    assert (found.furthest()[:2].tolist(), len(found.furthest()), len(found.furthest(999))) == ([2, 0], 10, N - 1)
    assert len(found.furthest(0)) == 0


@pytest.mark.parametrize("level", [0, 1])
def test_a_level_lies_between_zero_and_one(level):
    with pytest.raises(InputError, match="level"):
        find_outliers(normal(), level=level)


@pytest.mark.parametrize(
    ("on_the_way", "found"),
    [
        ({0.29: 9, 0.75: 9}, 29),  # the first dip is empty
        ({0.31: 19, 0.75: 19}, 0),
        ({0.39: 20, 0.81: 9}, 29),  # the second
        ({0.41: 20}, 0),
        ({0.69: 19}, 0),
        ({0.59: 1, 0.61: 1, 1.5: 1}, 22),
        ({0.5: 19, 1.19: 10}, 30),  # rows in the peak outweigh those in the dip
        ({0.5: 19, 1.21: 10}, 0),
    ],
)
def test_a_dip_lies_between_stated_shares_of_the_shift(on_the_way, found):
    shares = np.r_[np.ones(20), np.repeat(list(on_the_way), list(on_the_way.values()))]
    offsets = 10 * shares[:, None]
    assert group._beyond_dip(offsets, np.eye(1), shares > 0.55).sum() == found


def test_the_gap_of_a_group_is_the_safeguards():
    X = normal()
    assert not group._beyond_gap(X).any()
    X[:90] += 30
    assert np.flatnonzero(group._beyond_gap(X)).tolist() == list(range(90))


@pytest.mark.parametrize(("distinct", "is_transformed"), [(10, False), (11, True)])
def test_a_transform_needs_eleven_distinct_values(distinct, is_transformed):
    counts = np.round(100 * np.exp(-(np.linspace(-2, 2, distinct) ** 2) / 2)).astype(int)
    values = np.repeat(np.exp(np.linspace(-2, 2, distinct)), counts)
    assert (skew.transform_for(values) is not None) == is_transformed


@pytest.mark.parametrize(("negative", "family"), [(4, skew.BOX_COX), (5, skew.YEO_JOHNSON)])
def test_up_to_two_percent_of_negative_values_are_errors(negative, family):
    values = np.exp(normal(1)[:, 0])
    values[:negative] = -0.1
    assert skew.transform_for(values).family == family


def test_a_transform_has_the_name_that_a_reader_knows():
    choices = [(skew.BOX_COX, 0), (skew.BOX_COX, 0.5), (skew.BOX_COX, -1), (skew.YEO_JOHNSON, 0)]
    names = [str(skew.Transform(*choice, 0, 1, 1, 2)) for choice in choices]
    assert names == ["logarithm", "square root", "Box-Cox with λ = -1", "Yeo-Johnson with λ = 0"]


def test_missing_cells_of_a_wide_table_leave_its_rows_comparable():
    rng = np.random.default_rng(0)
    X = 100 * (rng.normal(size=(40, 1)) * rng.normal(size=60) + rng.normal(size=(40, 60)) / 2) + 1000
    X[:20][rng.random((20, 60)) < 0.4] = np.nan
    distances = subspace.robust_subspace(X).orthogonal_distances
    assert np.median(distances[:20]) == pytest.approx(np.median(distances[20:]), rel=0.1)
