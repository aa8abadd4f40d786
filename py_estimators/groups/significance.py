"""Tests of mean vectors: Hotelling's T² and Wilks's Λ, classical or robust."""

import functools
import math
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import ArrayLike
from scipy import special

from py_estimators.core.departures import Departure, Rule, Rules, rules_for
from py_estimators.core.errors import ExactFitWarning, InputError, check_choice, check_integer, check_number
from py_estimators.core.held_warnings import holding_warnings
from py_estimators.core.inputs import Sample, as_array, as_doubles, as_new_rows, as_sample
from py_estimators.core.labels import Labels, Matrix, Positions, Result, field
from py_estimators.core.quantiles import chi2_level, chi2_quantile
from py_estimators.core.random import RRandom
from py_estimators.core.standardized import as_columns
from py_estimators.core.storage import Storable
from py_estimators.covariance.classical import centred_ranks
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.groups.grouping import Grouped, as_grouped
from py_estimators.groups.robust import Pooling, fit_robustly
from py_estimators.groups.scatter import GroupFits, GroupScatter, group_scatter, spanning_columns

_T2_ALPHA = 0.75
_MOST_SIMULATIONS = 10_000_000

# Willems, Pison, Rousseeuw and Van Aelst's fitted curves for what small samples add to the mean and to the variance of
# the robust T², as intercepts and slopes of logarithms. The figures are those of rrcov 1.7-7.
_ADDED_BY_ROWS = {1: ((2.741737, -1.403526), (6.202284, -1.731468)), 2: ((3.383723, -1.081893), (8.518773, -1.851881))}
_ADDED_BY_COLUMNS = {  # at n = 7p² and at n = 10p²
    7: ((1.050505, -1.360808), (4.829586, -2.868279)),
    10: ((0.7280273, -1.4685161), (4.261745, -3.023672)),
}


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class MeansTest(Result, Storable):
    """What `t2_test` and `wilks_test` return.

    Attributes
    ----------
    method : str
        The test's name, for people to read.
    statistic : float
        Hotelling's T², or Wilks's Λ.
    p_value : float
        The chance of a statistic as extreme if the hypothesis holds.
    scaled_statistic : float
        The statistic on the scale of its F or χ² distribution.
    df : tuple of float
        The two degrees of freedom of an F distribution, or the one of χ².
    center : ndarray of shape (g, p)
        The estimated mean of each sample or group; for a test of ranks, the mean rank.
    fits : GroupFits
        The robust fits inside, and the columns and groups that they left out.
    null : tuple of float or None
        R's ``xd`` and ``xq`` of a robust Wilks test: log(Λ) / xd is χ² on xq degrees of freedom.
    departures : tuple of Departure
        Each way in which the test is not R's.
    notes : tuple of str
        Anything else that is unusual about it.
    classes, columns : pandas.Index or None
        The labels of the rows and columns of `center`, if the input had labelled columns.
    """

    method: str
    statistic: float
    p_value: float
    scaled_statistic: float
    df: tuple[float, ...]
    center: Matrix = field("classes", "columns")
    fits: GroupFits
    null: tuple[float, float] | None = None
    departures: tuple[Departure, ...] = ()
    notes: tuple[str, ...] = ()
    classes: Labels = None
    columns: Labels = None

    def summary(self) -> str:
        """Describe the outcome in a few lines."""
        scaled = f"{'F' if len(self.df) == 2 else 'χ²'}({', '.join(f'{each:.4g}' for each in self.df)})"
        outcome = f"statistic = {self.statistic:.5g}, {scaled} = {self.scaled_statistic:.5g}, p = {self.p_value:.3g}"
        return "\n".join([self.method, outcome, *map(str, self.departures), *(f"Note: {note}" for note in self.notes)])


def t2_test(
    X: ArrayLike,
    Y: ArrayLike | None = None,
    *,
    mu: Any = None,
    method: str = "classical",
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> MeansTest:
    """Test whether a sample has a given mean vector, or whether two have the same, by Hotelling's T².

    The R call is ``set.seed(seed); rrcov::T2.test(X, Y, mu = mu)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The sample. Rows with NaN or Inf are left out.
    Y : array_like of shape (m, p), optional
        A second sample with the same covariance. Labelled columns are matched by name.
    mu : float, array_like of shape (p,) or mapping, default 0
        The mean under the hypothesis; with two samples, that of X minus that of Y.
    method : {"classical", "mcd"}
        "mcd" takes the centre and covariance of one sample from the MCD with alpha = 0.75. Its p-values are a little
        too small: with under 100 rows, it rejects nearly 7% of true hypotheses at the 5% level.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to give R's answer even with tied columns, or a group of outliers that its MCD accepts.

    Returns
    -------
    MeansTest

    References
    ----------
    Hotelling (1931), Annals of Mathematical Statistics 2, 360-378.
    Willems, Pison, Rousseeuw and Van Aelst (2002), Metrika 55, 125-138.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:15] += 8
    >>> t2_test(X).p_value < 0.01, t2_test(X, method="mcd").p_value < 0.01
    (True, False)
    """
    check_choice("method", method, ("classical", "mcd"))
    if Y is not None and method == "mcd":
        raise InputError('the robust T² test is for one sample: for two, use wilks_test(X, groups, method="mcd")')
    rules, data = rules_for(as_r), _samples(X, Y)
    hypothesis = _hypothesis(mu, data.sample)
    estimator = functools.partial(mcd, alpha=_T2_ALPHA) if method == "mcd" else None
    scatter = group_scatter(data, estimator, Pooling.NONE if estimator else Pooling.REFIT, seed, rules)
    _require_possible(hypothesis, data, scatter)
    n, p = len(data.codes), len(scatter.measured)
    mean = scatter.centers[0] if Y is None else scatter.centers[0] - scatter.centers[1]
    distance = scatter.metric(hypothesis, scatter.triangle(0)).distances_of(mean[None])[0]
    statistic = float(distance / (1 / np.bincount(data.codes)).sum())
    if estimator:
        factor, freedom = _robust_t2_distribution(n, p)
    else:
        freedom = n - len(data.classes) - p + 1
        factor = freedom / (p * (n - len(data.classes)))
    return MeansTest(
        method=f"Hotelling's T² test of {'one sample' if Y is None else 'two samples'} ({method})",
        statistic=statistic,
        p_value=float(special.fdtrc(p, freedom, factor * statistic)),
        scaled_statistic=factor * statistic,
        df=(p, freedom),
        **_described(data, scatter, scatter.centers),
    )


def _samples(X: ArrayLike, Y: ArrayLike | None) -> Grouped:
    import pandas as pd

    samples = [as_sample(X)]
    if Y is not None:
        samples.append(as_new_rows(Y, samples[0].values.shape[1], samples[0].columns))
    sizes = np.array([len(each.values) for each in samples])
    if not sizes.all():
        raise InputError(f"{'XY'[sizes.argmin()]} has no complete row")
    whole = Sample(np.vstack([each.values for each in samples]), np.ones(sizes.sum(), bool), samples[0].columns)
    return Grouped(whole, np.repeat(np.arange(len(sizes)), sizes), pd.Index(["X", "Y"][: len(sizes)]), sizes)


def _hypothesis(mu: Any, sample: Sample) -> np.ndarray:
    p = sample.values.shape[1]
    if hasattr(mu, "keys") and sample.columns is not None:
        if set(mu.keys()) != set(sample.columns):
            raise InputError(f"mu must name exactly the columns {sample.columns.tolist()}")
        mu = [mu[name] for name in sample.columns]
    values = as_doubles(as_array(0.0 if mu is None else mu, "mu"), "mu")
    if values.shape not in ((), (p,)) or not np.isfinite(values).all():
        raise InputError(f"mu must be a finite number, or one for each of the {p} columns")
    return np.full(p, values)


def _require_possible(hypothesis: np.ndarray, data: Grouped, scatter: GroupScatter) -> None:
    """The test does not see a constant or redundant column, and so would accept any mean for it."""
    if len(unmeasured := np.delete(np.arange(len(hypothesis)), scatter.measured)):
        rows = data.sample.values[scatter.regular]
        implied = hypothesis if len(data.classes) == 1 else rows[0] + hypothesis
        if len(spanning_columns(np.vstack([rows, implied]))) > len(scatter.measured):
            names = data.sample.names(unmeasured)
            raise InputError(f"{names}: constant or redundant, in a way that mu contradicts. Test the other columns")


def _robust_t2_distribution(n: int, p: int) -> tuple[float, float]:
    """The factor that makes the robust T² an F statistic, and its second degrees of freedom, by matching moments."""
    kept, subset = (chi2_level(p + 2, chi2_quantile(p, level)) for level in (0.975, _T2_ALPHA))
    lost = 1 - kept / 0.975
    variance_of_center = lost**2 / subset + (1 + lost) / 0.975
    if p <= 2:
        added = np.array(_ADDED_BY_ROWS[p]) @ [1, math.log(n)]
    else:
        at_7, at_10 = (np.array(_ADDED_BY_COLUMNS[rows]) @ [1, math.log(p)] for rows in (7, 10))
        added = at_7 + (at_10 - at_7) * math.log(n / (7 * p**2)) / math.log(10 / 7)
    mean, variance = np.exp(added) + np.array([variance_of_center * p, 2 * p * variance_of_center**2])
    freedom = float(4 + (p + 2) / (p * variance / (2 * mean**2) - 1))
    freedom = freedom if 0 <= freedom <= n else n
    return float(freedom / (mean * (freedom - 2))), freedom


def wilks_test(
    X: ArrayLike,
    groups: Any,
    *,
    method: str = "classical",
    approximation: str = "bartlett",
    n_simulations: int = 3000,
    null: tuple[float, float] | None = None,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> MeansTest:
    """Test whether several groups have the same mean vector, by Wilks's Λ: a one-way MANOVA.

    The R call is ``set.seed(seed); rrcov::Wilks.test(X, groups, method = method)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data. Rows with NaN or Inf are left out.
    groups : array_like of shape (n,) or str
        Each row's label, or the name of the column that has it.
    method : {"classical", "rank", "mcd"}
        "rank" tests the columns' ranks. "mcd" tests the rows that are no outliers in a robust `lda`, and finds the
        distribution of Λ by simulation.
    approximation : {"bartlett", "rao", "empirical"}
        The distribution of Λ: χ²; F, which is closer in small samples but is not for "mcd"; or for "mcd" alone, that
        of the simulated values themselves.
    n_simulations : int, default 3000
        For "mcd", how many normal tables are simulated; R's ``nrep``.
    null : tuple of float, optional
        For "mcd", the `null` of an earlier test with the same numbers of rows and columns. It spares the simulation.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to give R's answer even with tied columns, or a group of outliers that one of its fits accepts.

    Returns
    -------
    MeansTest

    References
    ----------
    Wilks (1932), Biometrika 24, 471-494.
    Todorov and Filzmoser (2010), Computational Statistics & Data Analysis 54, 37-48.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(60, 2))
    >>> X[30:] += 1
    >>> X[:3] = 12
    >>> groups = [0] * 30 + [1] * 30
    >>> wilks_test(X, groups).p_value < 0.01, wilks_test(X, groups, method="mcd", n_simulations=100).p_value < 0.01
    (False, True)
    """
    check_choice("method", method, ("classical", "rank", "mcd"))
    check_choice(f"approximation of {method!r}", approximation, ("bartlett", "empirical" if method == "mcd" else "rao"))
    n_simulations = check_integer("n_simulations", n_simulations, 2, _MOST_SIMULATIONS)
    if null is not None:
        if (method, approximation) != ("mcd", "bartlett") or np.shape(null) != (2,):
            raise InputError('null is a pair of numbers, and applies only to method="mcd" with its χ² approximation')
        null = check_number("null[0]", null[0], -math.inf, 0, ends=False), check_number("null[1]", null[1], 1e-9, 1e9)
    rules, data = rules_for(as_r), as_grouped(X, groups)
    if method == "rank":
        n = len(data.codes)
        data.sample.values = (centred_ranks(as_columns(data.sample.values), n).T + (n + 1)) / 2
    stream = seed if isinstance(seed, RRandom) else RRandom(seed)
    # To reproduce R, the groups take their turns at the stream in the order of their labels as text.
    order = _text_order(data.classes) if method == "mcd" else np.arange(len(data.classes))
    in_turn = Grouped(data.sample, order.argsort()[data.codes], data.classes[order], data.totals[order])
    scatter = group_scatter(in_turn, mcd if method == "mcd" else None, Pooling.REFIT, stream, rules)
    values, regular, g = data.sample.values, scatter.regular, len(order)
    if np.count_nonzero(regular) < len(scatter.measured) + g:
        raise InputError(f"too few rows are no outliers to compare {g} groups in {len(scatter.measured)} columns")
    logarithm = _log_lambda(values[np.ix_(regular, scatter.measured)], data.codes[regular])
    if method == "mcd":
        simulated = np.empty(0) if null else _simulated(in_turn, scatter, n_simulations, stream, rules)
        outcome = _by_simulation(logarithm, simulated, null, approximation)
    else:
        outcome = _by_approximation(logarithm, len(values), len(scatter.measured), g, approximation)
    centers = _means(values[regular], data.codes[regular], g)
    estimates = tuple(scatter.fits.estimates[turn] for turn in order.argsort())
    borrowers = tuple(sorted(order[list(scatter.fits.borrowers)].tolist()))
    scatter = scatter._replace(fits=replace(scatter.fits, codes=data.codes, estimates=estimates, borrowers=borrowers))
    name = f"Wilks's test of {g} groups ({method})"
    return MeansTest(method=name, statistic=math.exp(logarithm), **outcome, **_described(data, scatter, centers))


def _text_order(labels: Any) -> Positions:
    return np.array([str(label) for label in labels]).argsort(kind="stable")


def _means(values: Matrix, codes: Positions, groups: int) -> Matrix:
    """NaN for a group without rows."""
    membership = codes == np.arange(groups)[:, None]
    with np.errstate(invalid="ignore"):
        return values[0] + membership @ (values - values[0]) / membership.sum(axis=1, keepdims=True)


def _log_lambda(values: Matrix, codes: Positions) -> float:
    """The logarithm of det W / det T, for the sums of squares and products within the groups and in total."""
    total = values - values.mean(axis=0)
    within = total - _means(total, codes, codes.max() + 1)[codes]
    pivots = np.abs(np.diagonal(np.linalg.qr(np.array([within, total]), mode="r"), axis1=1, axis2=2))
    with np.errstate(divide="ignore"):  # a column may be constant within each group
        return min(2 * float(np.log(pivots[0] / pivots[1]).sum()), 0.0)


def _by_approximation(logarithm: float, n: int, p: int, g: int, approximation: str) -> dict[str, Any]:
    multiplier, freedom = n - 1 - (p + g) / 2, p * (g - 1)
    if approximation == "bartlett":
        scaled = -multiplier * logarithm
        return {"scaled_statistic": scaled, "df": (freedom,), "p_value": float(special.chdtrc(freedom, scaled))}
    root = math.sqrt((freedom**2 - 4) / (p**2 + (g - 1) ** 2 - 5)) if freedom > 2 else 1.0
    df = freedom, multiplier * root - freedom / 2 + 1
    scaled = float(special.expm1(-logarithm / root)) * df[1] / df[0]
    return {"scaled_statistic": scaled, "df": df, "p_value": float(special.fdtrc(*df, scaled))}


def _simulated(data: Grouped, scatter: GroupScatter, count: int, stream: RRandom, rules: Rules) -> np.ndarray:
    """The logarithm of the robust Λ of normal tables of this size. As in the data, only some columns may be fitted."""
    sizes, fitted = np.bincount(data.codes), len(scatter.fits.fitted_columns)
    shape = len(data.codes), max(len(scatter.measured), fitted)
    codes = np.repeat(_text_order(range(1, len(sizes) + 1)).argsort(), sizes)  # R numbers the blocks from 1
    # Normal tables have no ties and no group of outliers to look for, but may have as few rows as the data.
    rules &= {Rule.GROUPED_COLUMNS, Rule.POOLED_GROUPS} if scatter.fits.borrowers else set()
    logarithms = np.empty(count)
    with holding_warnings(ExactFitWarning):
        for number in range(count):
            values = stream.rnorm(shape)
            regular = fit_robustly(values[:, :fitted], codes, mcd, Pooling.REFIT, stream, rules).regular
            logarithms[number] = _log_lambda(values[regular], codes[regular])
    return logarithms


def _by_simulation(
    logarithm: float, simulated: np.ndarray, null: tuple[float, float] | None, approximation: str
) -> dict[str, Any]:
    if null is None:  # the multiple of χ² that has the simulated mean and variance
        if not np.isfinite(simulated).all():
            raise InputError("the groups are too small for the robust test: use method='rank'")
        freedom = float(2 * simulated.mean() ** 2 / simulated.var(ddof=1))
        null = float(simulated.mean()) / freedom, freedom
    scaled = logarithm / null[0]
    p_value = np.mean(simulated <= logarithm) if approximation == "empirical" else special.chdtrc(null[1], scaled)
    return {"scaled_statistic": scaled, "df": (null[1],), "p_value": float(p_value), "null": null}


def _described(data: Grouped, scatter: GroupScatter, centers: Matrix) -> dict[str, Any]:
    columns = data.sample.columns
    labels = {"classes": None if columns is None else data.classes, "columns": columns}
    return {"center": centers, "fits": scatter.fits, "departures": scatter.departures, "notes": scatter.notes, **labels}
