"""The minimum covariance determinant estimator: search, correct, reweight."""

import math
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.inputs import MAX_ROWS, Sample, as_sample
from py_estimators.core.quantiles import OUTLIER_LEVEL, chi2_quantile
from py_estimators.core.scatter import Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.mcd.deterministic import best_from, best_window, robust_starts
from py_estimators.covariance.mcd.factors import consistency_factor, small_sample_factors, subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS, fast_mcd
from py_estimators.kernels.buffers import Doubles

CONVENTIONS = ("robustbase-0.99", "robustbase-0.95")
_LARGEST_SEED = 2**31 - 1
_LARGEST_SMALL_SAMPLE_FACTOR = 10
_QN_BELOW = 1000  # rows; only to reproduce R's choice of scale


class _Options(NamedTuple):
    alpha: float
    nsamp: int | str
    seed: int
    correction: bool
    convention: str
    reweight: bool
    group_size: int
    max_groups: int
    scale: str | None


class _Found(NamedTuple):
    rows: Booleans
    method: str = "MCD"
    by_fast_mcd: bool = False


class _Stage(NamedTuple):
    """The raw or the reweighted estimate. Its covariance is the scatter of its rows, times `factor`."""

    rows: Booleans
    scatter: Scatter
    factors: tuple[float, float]  # for consistency, and for a small sample
    factor: float
    distances: Doubles
    notes: list[str]


def mcd(
    X: Any,
    *,
    alpha: float = 0.5,
    nsamp: int | str = 500,
    seed: int = 1,
    correction: bool = True,
    convention: str = "robustbase-0.99",
    reweight: bool = True,
    group_size: int = 300,
    max_groups: int = 5,
    scale: str | None = None,
    start: Any = None,
    subset: Any = None,
) -> Estimate:
    """Estimate location and scatter by the minimum covariance determinant (MCD).

    The R call is ``set.seed(seed); robustbase::covMcd(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p + 2 complete rows.
    alpha : float, default 0.5
        From 0.5 to 1: about the share of rows in the subset. The breakdown point is about 1 - `alpha`.
    nsamp : int or {"exact", "deterministic"}, default 500
        The number of random starts; or every subset of p + 1 rows; or the six deterministic starts.
    seed : int, default 1
        The seed of R's random stream.
    correction : bool, default True
        Whether to apply the small-sample factors.
    convention : {"robustbase-0.99", "robustbase-0.95"}
        The older convention takes the final consistency factor from the share of rows kept.
    reweight : bool, default True
        False makes the raw estimate the final one.
    group_size, max_groups : int, default 300 and 5
        From 2 * `group_size` rows on, the starts are tried in random groups of about that size.
    scale : {"qn", "tau"}, optional
        The scale of the deterministic starts. By default it is Qn below 1,000 rows, and τ from there on.
    start : sequence of int, or several, optional
        Positions of rows from which to take C-steps instead of searching.
    subset : sequence of int, optional
        Positions of the h rows to take as the search's answer.

    Returns
    -------
    Estimate
        The reweighted estimate, with the raw one and the subset.

    References
    ----------
    Rousseeuw and Van Driessen (1999), Technometrics 41, 212-223.
    Hubert, Rousseeuw and Verdonck (2012), Journal of Computational and Graphical Statistics 21, 618-637.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = mcd(X)
    >>> fit.h, bool(fit.outliers[:10].all())
    (52, True)
    """
    alpha = check_number("alpha", alpha, 0.5, 1)
    if isinstance(nsamp, str):
        check_choice("nsamp, if not a number,", nsamp, ("exact", "deterministic"))
    else:
        nsamp = check_integer("nsamp", nsamp, 1, MAX_STARTS)
    seed = check_integer("seed", seed, -_LARGEST_SEED, _LARGEST_SEED)
    check_flag("correction", correction)
    check_choice("convention", convention, CONVENTIONS)
    check_flag("reweight", reweight)
    group_size = check_integer("group_size", group_size, 2, MAX_ROWS)
    max_groups = check_integer("max_groups", max_groups, 2, MAX_ROWS)
    check_choice("scale", scale, (None, "qn", "tau"))
    if scale is not None and nsamp != "deterministic":
        raise InputError('scale applies only to nsamp="deterministic"')
    if start is not None and subset is not None:
        raise InputError("give either start or subset, not both")
    options = _Options(alpha, nsamp, seed, bool(correction), convention, bool(reweight), group_size, max_groups, scale)
    sample = as_sample(X)
    n, p = sample.values.shape
    sample.require_rows(p + 2, "The MCD")
    h = subset_size(n, p, alpha)
    data = Standardized.robustly(sample.values, h)

    found = _search(sample, data, h, options, start, subset)
    raw = _correct(data, found.rows, h, options)
    is_exact = raw.scatter.hyperplane is not None
    cutoff = chi2_quantile(p)
    kept = raw.rows if is_exact else raw.distances < cutoff
    final = raw._replace(factors=(1.0, 1.0))
    if reweight and not is_exact:
        final = _reweight(raw, kept, h, options)
    elif found.by_fast_mcd and not is_exact:  # R's raw FAST-MCD flags rows against their own median distance
        cutoff *= data.ranked(raw.distances, n // 2 - 1)[0] / chi2_quantile(p, 0.5)
    # As in R, a search that its step limit cut short reports the subset that would have come next.
    best = data.nearest(raw.distances, h) if found.by_fast_mcd or is_exact else found.rows
    return as_estimate(
        sample,
        final.scatter,
        final.factor,
        final.distances,
        raw=Raw(raw.scatter.mean, raw.scatter.covariance, raw.factor, raw.distances),
        weights=kept,
        cutoff=cutoff,
        outliers=~kept if is_exact else None,
        method=found.method,
        estimator="mcd",
        options=options._asdict(),
        h=h,
        subset=sample.positions(best),
        objective=raw.scatter.log_determinant + 2 * float(np.log(data.unit).sum()),
        factors=Factors(*raw.factors, *final.factors),
        notes=tuple(final.notes),
    )


def _search(sample: Sample, data: Standardized, h: int, options: _Options, start: Any, subset: Any) -> _Found:
    """Find the h rows whose covariance has the least determinant."""
    if subset is not None:
        chosen = sample.chosen("subset", subset)
        if len(subset) != h:
            raise InputError(f"subset must have h = {h} rows, not {len(subset)}")
        return _Found(chosen)
    if h == data.n:
        return _Found(np.ones(h, bool))
    if data.tied_column is not None:
        return _Found(data.columns[data.tied_column] == 0.0)
    if data.p == 1:
        return _Found(best_window(data, h))
    if start is not None:
        return _Found(best_from(data, _given_starts(sample, start), h))
    if options.nsamp == "deterministic":
        scale = options.scale or ("qn" if data.n < _QN_BELOW else "tau")
        return _Found(best_from(data, robust_starts(data, h, scale), h), "Deterministic MCD")
    chosen = fast_mcd(data, h, options.nsamp, options.seed, options.group_size, options.max_groups)
    return _Found(chosen, by_fast_mcd=True)


def _correct(data: Standardized, chosen: Booleans, h: int, options: _Options) -> _Stage:
    """The raw estimate: the subset's covariance, made consistent at the normal distribution."""
    notes: list[str] = []
    factors = consistency_factor(data.p, h / data.n), _small_sample_factor("raw", data, options, notes)
    factor = math.prod(factors)
    if data.p == 1 and h < data.n:  # R's divisor is h for one column
        factor *= (h - 1) / h
    scatter = Scatter.of_rows(data, chosen)
    if (hyperplane := scatter.hyperplane) is not None:
        chosen = hyperplane.holds(data)
        scatter = Scatter.of_rows(data, chosen)
        scatter.hyperplane, scatter.log_determinant = hyperplane, -np.inf
    return _Stage(chosen, scatter, factors, factor, scatter.distances(factor), notes)


def _reweight(raw: _Stage, kept: Booleans, h: int, options: _Options) -> _Stage:
    """The final estimate: the covariance of the rows that the raw one does not flag, made consistent."""
    data, notes, factors = raw.scatter.data, raw.notes.copy(), (1.0, 1.0)
    scatter = Scatter.of_rows(data, kept)
    if scatter.size < data.n:
        by_share_kept = h == data.n or options.convention == "robustbase-0.95"
        share = scatter.size / data.n if by_share_kept else OUTLIER_LEVEL
        factors = consistency_factor(data.p, share), _small_sample_factor("reweighted", data, options, notes)
    notes += [f"before reweighting, {note}" for note in raw.scatter.notes]
    if scatter.hyperplane is not None:
        notes.append("the raw estimate is regular, but the rows that it keeps lie on one hyperplane")
    factor = math.prod(factors)
    return _Stage(kept, scatter, factors, factor, scatter.distances(factor), notes)


def _given_starts(sample: Sample, start: Any) -> list[Booleans]:
    several, p = np.iterable(start) and any(map(np.iterable, start)), sample.values.shape[1]
    starts = [sample.chosen("start", rows) for rows in (start if several else [start])]
    if (fewest := min(map(np.count_nonzero, starts))) <= p:
        raise InputError(f"start needs at least {p + 1} rows for p = {p} columns, not {fewest}")
    return starts


def _small_sample_factor(stage: str, data: Standardized, options: _Options, notes: list[str]) -> float:
    """The factor, or 1 and a note where its curve has broken down."""
    factor = small_sample_factors(data.n, data.p, options.alpha)[stage != "raw"] if options.correction else 1.0
    if 0 < factor <= _LARGEST_SMALL_SAMPLE_FACTOR:
        return factor
    notes.append(f"the {stage} small-sample factor ({factor:.4g}) is not applied: there are too few rows for it")
    return 1.0
