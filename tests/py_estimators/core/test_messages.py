"""What errors, warnings and summaries say, and the limits that they state."""

import numpy as np
import pandas as pd
import pytest
from scipy import stats

import py_estimators as pe
from py_estimators.core import inputs
from py_estimators.core.errors import check_number
from py_estimators.core.held_warnings import holding_warnings

pytestmark = pytest.mark.filterwarnings("ignore::py_estimators.DroppedRowsWarning")

X = np.random.default_rng(0).normal(size=(30, 12))
ADVICE = ". For more columns than rows, use robpca or mrcd"


def error_of(function, *arguments, **options):
    with pytest.raises(pe.InputError) as raised:
        function(*arguments, **options)
    return str(raised.value)


def test_a_range_says_whether_it_has_its_ends():
    assert error_of(check_number, "x", 9, 0, 1) == "x must be a number from 0 to 1, not 9"
    assert error_of(check_number, "x", 9, 0, 1, ends=False) == "x must be a number above 0 and below 1, not 9"


@pytest.mark.parametrize(("count", "ending"), [(1, "column 0"), (2, "columns 0, 1"), (10, "8, 9"), (11, "8, 9, ...")])
def test_ten_columns_are_named(count, ending):
    assert inputs.as_sample(X).names(np.arange(count)).endswith(ending)


@pytest.mark.parametrize(("n", "p", "advice"), [(2, 5, ""), (3, 5, ADVICE), (5, 5, ADVICE), (6, 5, "")])
def test_only_wide_data_get_the_advice_for_them(n, p, advice):
    assert error_of(pe.mcd, X[:n, :p]) == f"The MCD needs at least 7 rows for p = 5 columns, but has n = {n}{advice}"


def test_too_few_rows_are_put_down_to_the_missing_ones():
    holed = X[:7, :2].copy()
    holed[:4, 1] = np.nan
    assert error_of(pe.mcd, holed).endswith("n = 3 after leaving out 4 with NaN or Inf (4 in column 1)")


@pytest.mark.parametrize(("columns", "ending"), [(3, "1 in column 0)"), (4, "2 in column 1, ...)")])
def test_the_three_costliest_columns_are_named(columns, ending):
    holed = X[:, :5].copy()
    holed[:columns, :columns][np.triu_indices(columns)] = np.nan
    with pytest.warns(pe.DroppedRowsWarning) as given:
        fit = pe.pearson(holed)
    opening = f"left out {columns} of 30 rows for a missing or infinite value ({columns} in column {columns - 1}, "
    assert str(given[0].message).startswith(opening) and str(given[0].message).endswith(ending)
    assert f"Rows left out for NaN or Inf: {columns}\n" in fit.summary()


def test_a_row_without_any_value_is_left_out_of_an_incomplete_fit():
    with pytest.warns(pe.DroppedRowsWarning, match="left out 1 of 31 rows for having no value$"):
        pe.pearson(np.vstack([X, np.full(12, np.nan)]), missing="pairwise")


def test_a_row_that_is_left_out_has_no_weight_and_no_flag():
    fit = pe.mcd(np.vstack([X[:, :2], [np.nan, 0]]))
    assert (fit.weights[-1], fit.outliers[-1]) == (0, False)


@pytest.mark.parametrize(
    ("shape", "limit", "ending"),
    [
        ((100_000_000, 5_000), inputs.MAX_COLUMNS, None),
        ((9, 1_000_000), inputs.MAX_WIDE_COLUMNS, None),
        ((100_000_001, 2), inputs.MAX_COLUMNS, "p = 2"),
        ((5_001, 5_001), inputs.MAX_COLUMNS, ADVICE),
        ((5_002, 5_001), inputs.MAX_COLUMNS, "p = 5,001"),
        ((9, 1_000_000), inputs.MAX_COLUMNS, ADVICE),
        ((9, 1_000_001), inputs.MAX_WIDE_COLUMNS, "p = 1,000,001"),
        ((9, 0), inputs.MAX_COLUMNS, "p = 0 columns"),
    ],
)
def test_the_limits_of_size_are_those_of_the_manual(shape, limit, ending):
    if ending is None:
        assert inputs._check_shape(shape, limit) is None
    else:
        assert error_of(inputs._check_shape, shape, limit).endswith(ending)


def test_positions_are_distinct_rows_in_a_list():
    sample = inputs.as_sample(X)
    assert error_of(sample.chosen, "start", [[0, 1]]).endswith("whole numbers from 0 to 29")
    assert "twice" in error_of(sample.chosen, "start", [0, 1, 1])


def test_new_rows_may_be_one_series_and_need_not_be_fit_to_be_fitted():
    frame = pd.DataFrame(X[:, :2], columns=["a", "b"])
    fit = pe.pearson(frame)
    assert fit.mahalanobis(frame.loc[3, ["b", "a"]]).tolist() == pytest.approx([fit.distances[3]])
    assert np.isfinite(fit.mahalanobis(2**60 + np.arange(8).reshape(4, 2))).all()
    assert error_of(fit.mahalanobis, X[:2, :1]) == "the fit has 2 columns, but the data have 1"


def test_only_integers_are_refused_for_their_size():
    large = 2**60 + 4096 * np.arange(40).reshape(20, 2) ** 2
    assert "integers too large" in error_of(pe.pearson, large)
    assert pe.pearson(large.astype(float).tolist()).center == pytest.approx(large.mean(axis=0))
    assert pe.pearson(2**52 + 2**51 + np.arange(40).reshape(20, 2) ** 2).used.all()


def test_an_estimate_from_a_scatter_flags_by_chi2():
    fit = pe.Estimate.from_scatter(3 * X[:, :2], [0, 0], [[4, 0], [0, 4]])
    assert fit.outliers.tolist() == (np.sum((1.5 * X[:, :2]) ** 2, axis=1) > stats.chi2.isf(0.025, 2)).tolist()
    assert "for the 2 columns" in error_of(pe.Estimate.from_scatter, X[:, :2], [0, 0, 0], np.eye(2))


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_a_summary_tells_only_of_what_happened():
    plain, tied = pe.mcd(X[:, :2]), pe.mcd(np.column_stack([X[:, :2], np.arange(30) == 0]))
    assert "Exact fit" not in plain.summary() and "left out" not in plain.summary()
    assert "Exact fit: 30 rows lie on" in pe.mcd(X[:, [0, 1, 1]]).summary()
    assert tied.departures and not tied.unmasked


@pytest.mark.parametrize(("p", "is_cut"), [(10, False), (11, True)])
def test_a_table_is_cut_beyond_ten_columns(p, is_cut):
    fit = pe.pearson(X[:, :p])
    assert ("..." in fit.summary(), "..." in fit._repr_html_()) == (is_cut, is_cut)


@pytest.mark.parametrize(("p", "is_shown"), [(500, True), (501, False)])
def test_a_covariance_is_printed_up_to_500_columns(p, is_shown):
    wide = np.random.default_rng(0).normal(size=(6, p))
    assert ("Covariance" in pe.mrcd(wide, as_r=True).summary()) == is_shown


@pytest.mark.filterwarnings("error")
def test_a_warning_goes_to_the_innermost_holder_of_its_kind():
    with holding_warnings() as outer, holding_warnings(pe.ExactFitWarning) as inner:
        inputs.warn("exact", pe.ExactFitWarning)
        inputs.warn("other", UserWarning)
    assert (list(map(str, inner)), list(map(str, outer))) == (["exact"], ["other"])


@pytest.mark.parametrize(
    "draw",
    [
        lambda rng: rng.rbinom(1, 2**31 - 2, 0.5),
        lambda rng: rng.rbinom(1, 0, 0),
        lambda rng: rng.runif(1, 2, 2),
        lambda rng: rng.runif(2, [0, 5], [1, 6]),
        lambda rng: rng.sample(4_500_000_000_000_000, 1),
        lambda rng: rng.sample(3, 2, prob=[1, 0, 1]),
        lambda rng: rng.sample(2, 1, prob=[1e308, 1e308]),
        lambda rng: rng.mvrnorm(1, [0, 0], [[1, 0], [0, -9e-7]]),
    ],
)
def test_a_parameter_of_a_draw_may_be_at_its_limit(draw):
    assert np.isfinite(draw(pe.RRandom(1))).all()


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng: rng.rbinom(1, 2**31 - 1, 0.5), "size must be a whole number from 0 to 2,147,483,646"),
        (lambda rng: rng.rbinom(1, -1, 0.5), "size must be"),
        (lambda rng: rng.rbinom(1, 5, -0.1), "prob must be"),
        (lambda rng: rng.runif(2, [0, 5], [1, 4]), "min must not be above max"),
        (lambda rng: rng.runif(2, [0, 5], 1), "min must not be above max"),
        (lambda rng: rng.sample(2, 1, replace=True, prob=[0, 0]), "only 0 positive values"),
        (lambda rng: rng.mvrnorm(1, [0, 0], np.eye(2), tol=1.5), "tol must be"),
        (lambda rng: rng.mvrnorm(1, [0, 0, 0], np.diag([9, 5, -1e-5])), "the eigenvalue -1e-05"),
        (lambda rng: rng.from_state([10407, 1]), "state starts with 10407"),
        (lambda rng: rng.from_state([*rng.state[:-1], 0.7]), "a vector of integers"),
        (lambda rng: rng.from_state([*rng.state[:-1], 2**31 + 1]), "a vector of integers"),
    ],
)
def test_a_parameter_just_beyond_its_limit_is_named(draw, message):
    assert message in error_of(draw, pe.RRandom(1))


def test_the_default_parameters_are_rs(in_r):
    rng = pe.RRandom(1)
    ours = np.r_[rng.runif(2), rng.rnorm(2), rng.rexp(2), rng.rgamma(2, 3)]
    assert ours == pytest.approx(in_r("set.seed(1); c(runif(2), rnorm(2), rexp(2), rgamma(2, 3))"), rel=1e-14)


def test_a_count_of_threads_is_from_1_to_1024(one_thread, monkeypatch):
    pe.set_threads(1024)
    assert pe.get_threads() == 1024
    assert all("from 1 to 1,024" in error_of(pe.set_threads, count) for count in (0, 1025))
    pe.set_threads(None)
    monkeypatch.setenv("ROBCONFORM_THREADS", "0")
    assert "from 1 to 1,024" in error_of(pe.get_threads)
