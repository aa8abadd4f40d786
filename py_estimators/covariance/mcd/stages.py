"""The stages of the MCD: search, correct, reweight."""

import math
from functools import partial
from typing import NamedTuple

import numpy as np

from py_estimators.core.departures import Rule, Rules
from py_estimators.core.hyperplanes import on_all
from py_estimators.core.near_singular import search_resolved
from py_estimators.core.per_table import PerTable, choose, holds_for_any, mapped
from py_estimators.core.quantiles import OUTLIER_LEVEL
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.mcd.deterministic import best_from, converged, robust_starts, subset_without_search
from py_estimators.covariance.mcd.factors import consistency_factor, small_sample_factors
from py_estimators.covariance.mcd.search import Draws
from py_estimators.kernels.buffers import Doubles

_LARGEST_SMALL_SAMPLE_FACTOR = 10
_QN_BELOW = 1000  # rows; only to reproduce R's choice of scale


class Options(NamedTuple):
    """The checked keywords of `mcd`."""

    alpha: float
    nsamp: int | str
    correction: bool = True
    convention: str = "robustbase-0.99"
    reweight: bool = True
    group_size: int = 300
    max_groups: int = 5
    scale: str | None = None
    converge: bool = False
    rules: Rules = frozenset()

    def scatter(self, data: Standardized, rows: Booleans) -> Scatter:
        return (Scatter.of_rows if Rule.NEAR_SINGULAR in self.rules else Scatter.of_rows_as_in_r)(data, rows)


class Found(NamedTuple):
    """The subset, its scatter, and how it was found."""

    rows: Booleans
    scatter: Scatter
    method: str = "MCD"
    by_fast_mcd: bool = False


class Stage(NamedTuple):
    """The raw or the reweighted estimate. Its covariance is the scatter of its rows, times `factor`."""

    rows: Booleans
    scatter: Scatter
    factors: tuple[PerTable, PerTable]  # for consistency, and for a small sample
    factor: PerTable
    distances: Doubles
    notes: list[str]


def search(data: Standardized, h: int, options: Options, draws: Draws, starts: list[Booleans]) -> Found:
    """Find the h rows whose covariance has the least determinant, from the given starts if there are any."""
    is_plain = options.nsamp != "deterministic" or h == data.n or data.p == 1  # R's six starts can miss a tied column
    if is_plain and (rows := subset_without_search(data, h)) is not None:
        draws.skip(data, h, r_searches=not starts and data.p > 1 and h < data.n)
        return Found(rows, options.scatter(data, rows))

    def search_in(frame: Standardized) -> tuple[Booleans, None]:
        if starts:
            rows = best_from(frame, starts, h)
        elif options.nsamp == "deterministic":
            scale = options.scale or ("qn" if data.n < _QN_BELOW else "tau")
            rows = best_from(frame, robust_starts(frame, h, scale), h)
        else:
            rows = draws.search(frame, h)
        return converged(frame, rows, h) if options.converge else rows, None

    if Rule.NEAR_SINGULAR in options.rules:
        rows, _, scatter = search_resolved(data, h, search_in)
    else:
        rows = search_in(data)[0]
        scatter = options.scatter(data, rows)
    if starts:
        return Found(rows, scatter)
    if options.nsamp == "deterministic":
        return Found(rows, scatter, "Deterministic MCD")
    return Found(rows, scatter, by_fast_mcd=True)


def correct(found: Found, h: int, options: Options) -> Stage:
    """The raw estimate: the subset's covariance, made consistent at the normal distribution."""
    rows, scatter, data = found.rows, found.scatter, found.scatter.data
    notes: list[str] = []
    factors = consistency_factor(data.p, h / data.n), _small_sample_factor("raw", data, options, notes)
    factor = math.prod(factors)
    if data.p == 1 and h < data.n:  # R's divisor is h for one column
        factor *= (h - 1) / h
    if hyperplanes := scatter.hyperplanes:  # as in R, an exact fit comes from all the rows on it
        rows = on_all(hyperplanes, data.values)
        if not rows.all():  # but R first looks for a hyperplane that holds every row
            hyperplanes = options.scatter(data, np.ones(data.n, bool)).hyperplanes or hyperplanes
            rows = on_all(hyperplanes, data.values)
        scatter = options.scatter(data, rows).on(hyperplanes)
    return Stage(rows, scatter, factors, factor, scatter.distances(factor), notes)


def reweight(raw: Stage, kept: Booleans, h: int, options: Options) -> Stage:
    """The final estimate: the covariance of the rows that the raw one does not flag, made consistent."""
    data, notes, factors = raw.scatter.data, raw.notes.copy(), (1.0, 1.0)
    scatter = options.scatter(data, kept)
    if holds_for_any(is_trimmed := scatter.size < data.n):
        by_share_kept = h == data.n or options.convention == "robustbase-0.95"
        share = scatter.size / data.n if by_share_kept else OUTLIER_LEVEL
        consistency = mapped(partial(consistency_factor, data.p), share)
        small_sample = _small_sample_factor("reweighted", data, options, notes)
        factors = choose(is_trimmed, consistency, 1.0), choose(is_trimmed, small_sample, 1.0)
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
