"""The stages of the MCD: search, correct, reweight."""

import math
from typing import NamedTuple

import numpy as np

from py_estimators.core.hyperplanes import on_all
from py_estimators.core.quantiles import OUTLIER_LEVEL
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.core.thin import search_resolved, swept
from py_estimators.covariance import masking
from py_estimators.covariance.mcd.deterministic import best_from, best_window, converged, robust_starts
from py_estimators.covariance.mcd.factors import consistency_factor, small_sample_factors
from py_estimators.covariance.mcd.search import Draws
from py_estimators.kernels.buffers import Doubles

_LARGEST_SMALL_SAMPLE_FACTOR = 10
_QN_BELOW = 1000  # rows; only to reproduce R's choice of scale


class Options(NamedTuple):
    """The checked keywords of `mcd`."""

    alpha: float
    nsamp: int | str
    correction: bool
    convention: str
    reweight: bool
    group_size: int
    max_groups: int
    scale: str | None
    converge: bool
    as_r: bool


class Found(NamedTuple):
    """The subset, its scatter, and how it was found."""

    rows: Booleans
    scatter: Scatter
    method: str = "MCD"
    by_fast_mcd: bool = False
    unmasked: bool = False


class Stage(NamedTuple):
    """The raw or the reweighted estimate. Its covariance is the scatter of its rows, times `factor`."""

    rows: Booleans
    scatter: Scatter
    factors: tuple[float, float]  # for consistency, and for a small sample
    factor: float
    distances: Doubles
    notes: list[str]


def search(data: Standardized, h: int, options: Options, draws: Draws, starts: list[Booleans]) -> Found:
    """Find the h rows whose covariance has the least determinant, from the given starts if there are any."""
    if (rows := _without_search(data, h)) is not None:
        draws.skip(data, h, r_searches=not starts and data.p > 1 and h < data.n)
        return Found(rows, Scatter.of_rows(data, rows, options.as_r))

    def search_in(frame: Standardized) -> Booleans:
        if starts:
            rows = best_from(frame, starts, h)
        elif options.nsamp == "deterministic":
            scale = options.scale or ("qn" if data.n < _QN_BELOW else "tau")
            rows = best_from(frame, robust_starts(frame, h, scale), h)
        else:
            rows = draws.search(frame, h)
        return converged(frame, rows, h) if options.converge else rows

    if options.as_r:
        rows = search_in(data)
        scatter = Scatter.of_rows(data, rows, as_r=True)
    else:
        rows, scatter = search_resolved(data, h, search_in)
    if starts:
        return Found(rows, scatter)
    if options.nsamp == "deterministic":
        return Found(rows, scatter, "Deterministic MCD")
    if (clean := _unmasking_subset(rows, scatter, h, options)) is not None:
        return Found(clean, Scatter.of_rows(data, clean), unmasked=True)
    return Found(rows, scatter, by_fast_mcd=True)


def _without_search(data: Standardized, h: int) -> Booleans | None:
    if h == data.n:
        return np.ones(h, bool)
    if data.tied_column is not None:
        return data.columns[data.tied_column] == 0.0
    return best_window(data, h) if data.p == 1 else None


def _unmasking_subset(rows: Booleans, scatter: Scatter, h: int, options: Options) -> Booleans | None:
    data = scatter.data
    if options.as_r or isinstance(options.nsamp, str) or scatter.hyperplanes:
        return None
    if not masking.may_be_masked(data.n, data.p, h, options.nsamp):
        return None
    evidence = masking.find_masking(swept(data, rows, h) if scatter.thin else data, rows, h)
    return evidence.subset if evidence else None


def correct(found: Found, h: int, options: Options) -> Stage:
    """The raw estimate: the subset's covariance, made consistent at the normal distribution."""
    rows, scatter, data = found.rows, found.scatter, found.scatter.data
    notes = [masking.NOTE] if found.unmasked else []
    factors = consistency_factor(data.p, h / data.n), _small_sample_factor("raw", data, options, notes)
    factor = math.prod(factors)
    if data.p == 1 and h < data.n:  # R's divisor is h for one column
        factor *= (h - 1) / h
    if hyperplanes := scatter.hyperplanes:  # as in R, an exact fit comes from all the rows on it
        rows = on_all(hyperplanes, data.values)
        if options.as_r and not rows.all():  # but R first looks for a hyperplane that holds every row
            hyperplanes = Scatter.of_rows(data, np.ones(data.n, bool), as_r=True).hyperplanes or hyperplanes
            rows = on_all(hyperplanes, data.values)
        scatter = Scatter.of_rows(data, rows, options.as_r)
        scatter.hyperplanes, scatter.log_determinant = hyperplanes, -np.inf
    return Stage(rows, scatter, factors, factor, scatter.distances(factor), notes)


def reweight(raw: Stage, kept: Booleans, h: int, options: Options) -> Stage:
    """The final estimate: the covariance of the rows that the raw one does not flag, made consistent."""
    data, notes, factors = raw.scatter.data, raw.notes.copy(), (1.0, 1.0)
    scatter = Scatter.of_rows(data, kept, options.as_r)
    if scatter.size < data.n:
        by_share_kept = h == data.n or options.convention == "robustbase-0.95"
        share = scatter.size / data.n if by_share_kept else OUTLIER_LEVEL
        factors = consistency_factor(data.p, share), _small_sample_factor("reweighted", data, options, notes)
    notes += [f"before reweighting, {note}" for note in raw.scatter.notes]
    if scatter.hyperplanes:
        notes.append("the raw estimate is regular, but the rows that it keeps lie on one hyperplane")
    factor = math.prod(factors)
    return Stage(kept, scatter, factors, factor, scatter.distances(factor), notes)


def _small_sample_factor(stage: str, data: Standardized, options: Options, notes: list[str]) -> float:
    """The factor, or 1 and a note where its curve has broken down."""
    factor = small_sample_factors(data.n, data.p, options.alpha)[stage != "raw"] if options.correction else 1.0
    if 0 < factor <= _LARGEST_SMALL_SAMPLE_FACTOR:
        return factor
    notes.append(f"the {stage} small-sample factor ({factor:.4g}) is not applied: there are too few rows for it")
    return 1.0
