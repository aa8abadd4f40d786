"""ROBPCA: projection pursuit finds a subspace, and the MCD finds the components within it."""

import copy
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError, check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate
from py_estimators.core.euclidean import lengths
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, Sample, as_sample
from py_estimators.core.labels import Flags, Positions, stored
from py_estimators.core.quantiles import OUTLIER_LEVEL
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.standardized import as_columns
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.covariance.mcd.factors import alpha_for_size, subset_size
from py_estimators.decomposition.eigen import Rule, component_names
from py_estimators.decomposition.options import Standardize, checked_options
from py_estimators.decomposition.outlyingness import MAX_DIRECTIONS, outlyingness, univariate_mcd
from py_estimators.decomposition.result import PCAResult, as_result, notes_of
from py_estimators.decomposition.span import Axes, Span, classical_axes
from py_estimators.decomposition.subspace import Subspace, components_to_keep, principal_subspace, require_rank
from py_estimators.kernels.buffers import Doubles

# These are there to reproduce PcaHubert.
_DEFAULT_ALPHA = 0.75
_ROWS_A_DIMENSION = 5  # from which the MCD is fitted to the data themselves
_STARTS_ON_DATA, _STARTS_ON_SCORES = 500, 250

_MASKED = 10  # times the variance of the least outlying rows, in any direction
_MASKED_NOTE = "the MCD's subset, being larger than h as in R, took in outliers; so it was fitted again with h rows"


class _Search(NamedTuple):
    k: Rule
    kmax: int
    h: int
    alpha: float
    seed: int | RRandom


class _Fit(NamedTuple):
    subspace: Subspace
    spectrum: Doubles
    h: int | None
    notes: tuple[str, ...]


def robpca(
    X: ArrayLike,
    *,
    k: Rule = "auto",
    kmax: int = 10,
    alpha: float | None = None,
    seed: int | RRandom = 1,
    standardize: Standardize = False,
    n_directions: int = 250,
    use_mcd: bool = True,
    rotation: str | None = None,
    quantile: float = 0.975,
) -> PCAResult:
    """Find robust principal components by ROBPCA, as ``set.seed(seed); rrcov::PcaHubert(X)``.

    The h least outlying rows give a first subspace, and the rows near it a second. The MCD of the scores in that
    subspace gives the centre, the components and their eigenvalues.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data, which may have more columns than rows. Rows with NaN or Inf are left out.
    k : int, float, {"auto", "kaiser"} or None, default "auto"
        The number of components, or a rule for it as in `pca`. "auto" is R's ``k = 0``.
    kmax : int, default 10
        The most components to keep.
    alpha : float, optional
        From 0.5 to 1: about the share of rows that must be regular. As in R, leaving it out differs from 0.75: h is
        then that of 0.75 in `kmax` dimensions, and alpha becomes h / n.
    seed : int or RRandom, default 1
        The seed of the MCD's random starts, or a stream to draw them from.
    standardize : bool, {"sd", "mad", "qn"} or array-like of shape (p,), default False
        What to divide the columns by. True means their standard deviations, as in R, which outliers inflate.
    n_directions : int, default 250
        How many directions measure the outlyingness; R's `maxdir`.
    use_mcd : bool, default True
        Take the components straight from the MCD if the data have at most `kmax` dimensions, and five rows for each.
        This is R's `mcd`.
    rotation, quantile
        As in `pca`.

    Returns
    -------
    PCAResult
        With `h`. `all_eigenvalues` are those of the h least outlying rows, or of the MCD if it was used directly.

    References
    ----------
    Hubert, Rousseeuw and Vanden Branden (2005), Technometrics 47, 64-79.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(40, 500))
    >>> X[:4] += 1
    >>> result = robpca(X, k=2)
    >>> result.h, result.outliers[:4].tolist()
    (32, [True, True, True, True])
    """
    sample = as_sample(X, max_columns=MAX_WIDE_COLUMNS)
    options = checked_options(sample, k, standardize, rotation, quantile)
    kmax = check_integer("kmax", kmax, 1, MAX_WIDE_COLUMNS)
    if isinstance(options.k, int) and options.k > kmax:
        raise InputError(f"k = {options.k} exceeds kmax = {kmax}: raise kmax")
    if alpha is not None:
        alpha = check_number("alpha", alpha, 0.5, 1)
    n_directions = check_integer("n_directions", n_directions, 1, MAX_DIRECTIONS)
    check_flag("use_mcd", use_mcd)
    own: dict[str, object] = {"kmax": kmax, "alpha": alpha, "n_directions": n_directions, "use_mcd": bool(use_mcd)}
    if not isinstance(seed, RRandom):
        stream_of(seed)
        own["seed"] = int(seed)
    count = options.k if isinstance(options.k, int) else 1
    sample.require_rows(count + 2, f"ROBPCA with k = {count}")

    span = Span(sample, options.standardize)
    require_rank(span.rank, options.k)
    search = _plan(span, options.k, kmax, alpha, seed)
    if use_mcd and span.rank <= min(span.n // _ROWS_A_DIMENSION, kmax):
        fit = _by_mcd(sample, span, search)
    else:
        fit = _by_projection(span, search, n_directions)
    return as_result(
        sample,
        fit.subspace,
        span.variances(fit.spectrum),
        options,
        own,
        h=fit.h,
        method="ROBPCA",
        estimator="robpca",
        notes=fit.notes,
    )


def _plan(span: Span, k: Rule, kmax: int, alpha: float | None, seed: int | RRandom) -> _Search:
    n, kmax = span.n, min(kmax, span.rank)
    if alpha is None:
        h = subset_size(n, kmax, _DEFAULT_ALPHA)
        alpha = h / n
    else:
        h = subset_size(n, k if isinstance(k, int) else kmax, alpha)
    return _Search(k, min(kmax, n - 2), h, alpha, seed)


def _by_mcd(sample: Sample, span: Span, search: _Search) -> _Fit:
    """The components of the MCD of the data."""
    names: Any = component_names(span.rank)
    rows, shift = span.rows, np.zeros(span.rank)
    if span.basis.vectors is None:  # unshifted, since the MCD tells exact fits by the values' own digits
        with np.errstate(over="ignore"):
            rows = (sample.values / span.scale / span.centred.unit).clip(-1e300, 1e300)
        names, shift = sample.columns, span.offset
    estimate = _mcd(rows, names, search.alpha, _STARTS_ON_DATA, search.seed)
    inner, spectrum = _subspace_of(estimate, search.k)
    inner = inner._replace(center=inner.center - shift)
    return _Fit(_in_data_units(span, inner), spectrum, estimate.h, notes_of(estimate))


def _mcd(rows: Doubles, names: Any, alpha: float, starts: int, seed: int | RRandom) -> Estimate:
    """`names` are for the warning about an exact fit."""
    sample: Any = Sample(rows, np.ones(len(rows), bool), names)
    return mcd(sample, alpha=alpha, nsamp=starts, seed=seed)


def _subspace_of(estimate: Estimate, k: Rule) -> tuple[Subspace, Doubles]:
    center = stored(estimate, "center")
    return principal_subspace(center, np.ones(len(center)), stored(estimate, "covariance"), k, estimate)


def _by_projection(span: Span, search: _Search, n_directions: int) -> _Fit:
    """The components of the MCD of the scores, in the subspace of the least outlying rows."""
    least_outlying = outlyingness(span, search.h, n_directions).argsort(kind="stable")[: search.h]
    needed = search.k if isinstance(search.k, int) else search.kmax
    axes = first = classical_axes(span.rows[least_outlying], span.resolution, needed)
    k = components_to_keep(first.values, search.k, search.kmax)
    if k < span.rank:
        axes = classical_axes(span.rows[_near_subspace(span, first, k, search.h)], span.resolution, k)
        require_rank(len(axes.values), search.k)
    vectors = axes.vectors[:, :k]
    scores = (span.rows - axes.mean) @ vectors
    estimate, notes = _mcd_of_scores(scores, least_outlying, search)
    inner, _ = _subspace_of(estimate, search.k if isinstance(search.k, int) else None)
    inner = inner._replace(center=axes.mean + vectors @ inner.center, components=vectors @ inner.components)
    return _Fit(_in_data_units(span, inner._replace(complement=None)), first.values, search.h, notes)


def _mcd_of_scores(scores: Doubles, least_outlying: Positions, search: _Search) -> tuple[Estimate, tuple[str, ...]]:
    """The MCD, and the notes on it.

    R's default alpha gives this MCD a few more rows than h, so that with nearly n - h outliers it must take one in.
    R then falls back on the h rows in some units of the data, and is masked in the others.
    """
    n, k = scores.shape
    same_seed = copy.deepcopy(search.seed)
    estimate = _mcd(scores, component_names(k), search.alpha, _STARTS_ON_SCORES, search.seed)
    is_safe = subset_size(n, k, search.alpha) <= search.h or estimate.exact_fit is not None
    if is_safe or not _is_inflated(stored(estimate, "covariance"), scores[least_outlying]):
        return estimate, notes_of(estimate)
    estimate = _mcd(scores, component_names(k), alpha_for_size(search.h, n, k), _STARTS_ON_SCORES, same_seed)
    return estimate, (_MASKED_NOTE, *notes_of(estimate))


def _is_inflated(covariance: Doubles, regular: Doubles) -> bool:
    offsets = regular - regular.mean(axis=0)
    margin = offsets.T @ offsets * (_MASKED / (len(regular) - 1)) - covariance
    spreads = np.sqrt(covariance.diagonal())
    return bool(np.linalg.eigvalsh(margin / spreads / spreads[:, None])[0] < 0)


def _near_subspace(span: Span, axes: Axes, k: int, h: int) -> Flags:
    """Which rows have a regular orthogonal distance from the first k axes."""
    offsets, vectors = span.rows - axes.mean, axes.vectors[:, :k]
    distances = lengths(offsets - offsets @ vectors @ vectors.T)
    (center,), (spread,) = univariate_mcd(as_columns(distances[:, None] ** (2 / 3)), span.n, h)
    cutoff = (center + NormalDist().inv_cdf(OUTLIER_LEVEL) * spread) ** 1.5
    return distances <= cutoff + span.resolution


def _in_data_units(span: Span, inner: Subspace) -> Subspace:
    """A subspace that was found in the span's coordinates, with what it knows of an exact fit."""
    subspace = span.subspace(inner.center, inner.components, inner.eigenvalues)
    resolution = inner.resolution * span.centred.unit
    if inner.complement is not None and span.basis.vectors is None:
        return subspace._replace(complement=inner.complement, resolution=resolution)
    return subspace._replace(resolution=max(subspace.resolution, resolution))
