"""ROBPCA: projection pursuit finds a subspace, and the MCD finds the components within it."""

import copy
from dataclasses import replace
from statistics import NormalDist
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core import departures
from py_estimators.core.errors import InputError, check_flag, check_integer, check_number
from py_estimators.core.estimate import refittable
from py_estimators.core.euclidean import lengths
from py_estimators.core.group import REMOTE_GAP
from py_estimators.core.inputs import MAX_WIDE_COLUMNS, Sample, as_sample
from py_estimators.core.labels import Flags, stored
from py_estimators.core.quantiles import OUTLIER_LEVEL
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scales import locate_and_scale
from py_estimators.core.standardized import Standardized, as_columns
from py_estimators.covariance.fit import group_departure, masked_group
from py_estimators.covariance.mcd import stages
from py_estimators.covariance.mcd.estimator import McdEstimate, fit_mcd
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.decomposition import r_signs
from py_estimators.decomposition.eigen import Rule, component_names
from py_estimators.decomposition.finish import as_result, notes_of
from py_estimators.decomposition.held_out import with_test
from py_estimators.decomposition.options import Options, Standardize, checked_options
from py_estimators.decomposition.outlyingness import MAX_DIRECTIONS, outlyingness, univariate_mcd
from py_estimators.decomposition.parallel import takes_parallel_k
from py_estimators.decomposition.result import PCAResult
from py_estimators.decomposition.span import Axes, Span, classical_axes
from py_estimators.decomposition.subspace import Subspace, components_to_keep, principal_subspace, require_rank
from py_estimators.decomposition.wide import with_count
from py_estimators.kernels.buffers import Doubles

# These are there to reproduce PcaHubert.
_DEFAULT_ALPHA = 0.75
_ROWS_A_DIMENSION = 5  # from which the MCD is fitted to the data themselves
_STARTS_ON_DATA, _STARTS_ON_SCORES = 500, 250


class _Search(NamedTuple):
    k: Rule
    kmax: int
    h: int
    alpha: float
    seed: int | RRandom
    rules: departures.Rules  # for the MCD


class _Fit(NamedTuple):
    subspace: Subspace
    spectrum: Doubles
    h: int
    estimate: McdEstimate


@refittable
@takes_parallel_k
def robpca(
    X: ArrayLike,
    *,
    k: Rule = "default",
    kmax: int = 10,
    alpha: float | None = None,
    seed: int | RRandom = 1,
    standardize: Standardize = False,
    n_directions: int = 250,
    use_mcd: bool = True,
    rotation: str | None = None,
    quantile: float = 0.975,
    as_r: bool = False,
) -> PCAResult:
    """Find robust principal components by ROBPCA, as ``set.seed(seed); rrcov::PcaHubert(X)``.

    The h least outlying rows give a first subspace, and the rows near it a second. The MCD of the scores in that
    subspace gives the centre, the components and their eigenvalues.

    Parameters
    ----------
    X : array-like of shape (n, p)
        The data, which may have more columns than rows. Rows with NaN or Inf are left out.
    k : int, float, {"default", "auto", "kaiser", "parallel"} or None
        The number of components, or a rule for it as in `pca`. "auto" is R's ``k = 0``, and the default for data with
        fewer columns than rows.
    kmax : int, default 10
        The most components to keep.
    alpha : float, optional
        From 0.5 to 1: about the share of rows that must be regular. As in R, leaving it out differs from 0.75: h is
        then that of 0.75 in `kmax` dimensions, and alpha becomes h / n.
    seed : int or RRandom, default 1
        The seed of the MCD's random starts, or a stream to draw them from.
    standardize : bool, {"sd", "mad", "qn"} or array-like of shape (p,), default False
        What to divide the columns by. True means their MADs or, with `as_r`, their standard deviations.
    n_directions : int, default 250
        How many directions measure the outlyingness; R's `maxdir`.
    use_mcd : bool, default True
        Take the components straight from the MCD if the data have at most `kmax` dimensions, and five rows for each.
        This is R's `mcd`.
    rotation, quantile
        As in `pca`.
    as_r : bool, default False
        Whether to give R's numbers, even where outliers mislead R. The components then have R's signs, except where
        rounding decides them in R.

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
    options = checked_options(sample, k, standardize, rotation, quantile, as_r, usual_k="auto")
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
    standardize, of_scale = options.robust_scale()
    same_seed = copy.deepcopy(seed)

    def span_of(part: Sample) -> Span:
        part.require_rows(count + 2, f"ROBPCA with k = {count}")
        return Span(part, standardize)

    span = span_of(sample)
    options, of_count = with_count(options, span, kmax)

    def fit(part: Sample, span: Span, seed: int | RRandom) -> _Fit:
        require_rank(span.rank, options.k)
        search = _plan(span, options, kmax, alpha, seed)
        if not use_mcd or span.rank > min(span.n // _ROWS_A_DIMENSION, kmax):
            return _by_projection(span, search, n_directions)
        return _by_mcd(part, span, search) if options.rules else _by_mcd_as_in_r(span, search)

    def result_of(span: Span, found: _Fit, aside: Flags | None = None) -> PCAResult:
        of_group = () if aside is None else (group_departure(aside),)
        return as_result(
            sample,
            found.subspace,
            span.variances(found.spectrum),
            options,
            own,
            aside=aside,
            h=found.h,
            method="ROBPCA",
            estimator="robpca",
            departures=(*of_count, *of_scale, *of_group, *found.estimate.departures),
            notes=notes_of(found.estimate),
        )

    found = fit(sample, span, seed)
    result = result_of(span, found)
    if departures.Rule.GROUP in options.rules:
        aside, notes = _masked_group(sample, span, found, result, kmax, span.n // 2 if alpha is None else found.h)
        if aside is not None:
            others = sample.part(~aside, np.arange(sample.values.shape[1]))
            span = span_of(others)
            result = result_of(span, fit(others, span, same_seed), aside)
        result = result._with(notes=result.notes + notes)
    return with_test(result, sample, options.rules)


def _masked_group(
    sample: Sample, span: Span, found: _Fit, result: PCAResult, kmax: int, regular: int
) -> tuple[Flags | None, tuple[str, ...]]:
    """The rows of a group that R's result accepts, and any note of two populations."""
    is_wide = span.n < _ROWS_A_DIMENSION * sample.values.shape[1]
    if (frame := _leading_scores(span, kmax) if is_wide else _untied_columns(sample)) is None:
        return None, ()
    accepted = ~stored(result, "outliers")[sample.used]
    if is_wide:  # a row can be flagged for its orthogonal distance, and yet inflate the MCD of the scores
        accepted |= (stored(found.estimate, "weights") > 0) & _has_remote_score(stored(result, "scores")[sample.used])
    return masked_group(frame, regular, accepted, is_wide)


def _has_remote_score(scores: Doubles) -> Flags:
    centers, spreads = locate_and_scale("mad", as_columns(scores), len(scores))
    return (np.abs(scores - centers) > REMOTE_GAP * spreads).any(axis=1)


def _untied_columns(sample: Sample) -> Standardized | None:
    n = len(sample.values)
    data = Standardized.robustly(sample.values, n // 2 + 1)
    if (is_tied := 2 * data.ties >= n).any():
        return None if is_tied.all() else Standardized.robustly(sample.values[:, ~is_tied], n // 2 + 1)
    return data


def _leading_scores(span: Span, kmax: int) -> Standardized | None:
    """Wide data are searched for a group in their first classical components, which a remote group turns to itself."""
    if not (count := min(span.n // _ROWS_A_DIMENSION, kmax)):
        return None
    return Standardized.robustly(span.rows @ classical_axes(span.rows, span.resolution, count).vectors, span.n // 2 + 1)


def _plan(span: Span, options: Options, kmax: int, alpha: float | None, seed: int | RRandom) -> _Search:
    n, k, kmax = span.n, options.k, min(kmax, span.rank)
    if alpha is None:
        h = subset_size(n, kmax, _DEFAULT_ALPHA)
        alpha = h / n
    else:
        h = subset_size(n, k if isinstance(k, int) else kmax, alpha)
    return _Search(k, min(kmax, n - 2), h, alpha, seed, options.rules - {departures.Rule.GROUP})


def _by_mcd(sample: Sample, span: Span, search: _Search) -> _Fit:
    """The components of the MCD of the data."""
    rows, names, shift, scale = span.rows, component_names(span.rank), np.zeros(span.rank), np.ones(span.rank)
    if span.basis.vectors is None:
        # The MCD tells relations by the values' own digits, so only an extreme unit is taken out beforehand.
        unit = span.scale * span.centred.unit
        divisors = np.where((unit > 1e-100) & (unit < 1e100), 1.0, unit)
        with np.errstate(over="ignore"):
            rows = (sample.values / divisors).clip(-1e308, 1e308)
        names, shift, scale = sample.labels or sample.columns, span.offset, unit / divisors
    estimate = _mcd(rows, names, _STARTS_ON_DATA, search)
    covariance = stored(estimate, "covariance") / scale / scale[:, None]
    center = stored(estimate, "center") / scale - shift
    inner, spectrum = principal_subspace(center, scale, covariance, search.k, estimate)
    return _Fit(_in_data_units(span, inner, None), spectrum, estimate.h, estimate)


def _by_mcd_as_in_r(span: Span, search: _Search) -> _Fit:
    """R fits the MCD to the classical scores, and its components have the signs of that covariance's SVD."""
    axes = r_signs.first_axes(span)
    estimate = _mcd(span.rows @ axes, component_names(span.rank), _STARTS_ON_DATA, search)
    center, covariance = stored(estimate, "center"), stored(estimate, "covariance")
    inner, spectrum = principal_subspace(center, np.ones(span.rank), covariance, search.k, estimate)
    signs = r_signs.agreement(inner.components, np.linalg.svd(covariance)[0])
    assert inner.complement is not None
    inner = replace(inner, center=axes @ center, components=axes @ inner.components, complement=axes @ inner.complement)
    return _Fit(_in_data_units(span, inner, signs), spectrum, estimate.h, estimate)


def _mcd(rows: Doubles, names: Any, starts: int, search: _Search) -> McdEstimate:
    """`names` are for the warning about an exact fit."""
    options = stages.Options(search.alpha, starts, rules=search.rules)
    return fit_mcd(Sample(rows, np.ones(len(rows), bool), names), options, search.seed)


def _by_projection(span: Span, search: _Search, n_directions: int) -> _Fit:
    """The components of the MCD of the scores, in the subspace of the least outlying rows."""
    least_outlying = outlyingness(span, search.h, n_directions).argsort(kind="stable")[: search.h]
    needed = search.k if isinstance(search.k, int) else search.kmax
    axes = first = classical_axes(span.rows[least_outlying], span.resolution, needed)
    k = components_to_keep(first.values, search.k, search.kmax)
    if k < span.rank:
        axes = classical_axes(span.rows[_near_subspace(span, first, k, search.h)], span.resolution, k)
        require_rank(len(axes.values), search.k)
    axes = axes._replace(vectors=axes.vectors[:, :k])
    scores = (span.rows - axes.mean) @ axes.vectors
    estimate = _mcd(scores, component_names(scores.shape[1]), _STARTS_ON_SCORES, search)
    center, covariance = stored(estimate, "center"), stored(estimate, "covariance")
    rule = search.k if isinstance(search.k, int) else None
    inner = principal_subspace(center, np.ones(len(center)), covariance, rule, estimate)[0]
    signs = None if search.rules else r_signs.signs_after_projection(span, axes, search.h, covariance, inner.components)
    center, components = axes.mean + axes.vectors @ center, axes.vectors @ inner.components
    inner = replace(inner, center=center, components=components, complement=None)
    return _Fit(_in_data_units(span, inner, signs), first.values, search.h, estimate)


def _near_subspace(span: Span, axes: Axes, k: int, h: int) -> Flags:
    """Which rows have a regular orthogonal distance from the first k axes."""
    offsets, vectors = span.rows - axes.mean, axes.vectors[:, :k]
    distances = lengths(offsets - offsets @ vectors @ vectors.T)
    (center,), (spread,) = univariate_mcd(as_columns(distances[:, None] ** (2 / 3)), span.n, h)
    cutoff = (center + NormalDist().inv_cdf(OUTLIER_LEVEL) * spread) ** 1.5
    return distances <= cutoff + span.resolution


def _in_data_units(span: Span, inner: Subspace, signs: Doubles | None) -> Subspace:
    """A subspace that was found in the span's coordinates, with what it knows of an exact fit."""
    subspace = span.subspace(inner.center, inner.components, inner.eigenvalues)
    if signs is not None:
        subspace = replace(subspace, components=span.basis.lift(inner.components * signs))
    resolution = inner.resolution * span.centred.unit
    if inner.complement is not None and span.basis.vectors is None:
        return replace(subspace, complement=inner.complement, resolution=resolution)
    return replace(subspace, resolution=max(subspace.resolution, resolution))
