"""What the searches of the S, MM and MVE estimators and of MASS need around them, where the data are near-singular."""

import functools
import math
from collections.abc import Callable
from typing import NamedTuple, Protocol

import numpy as np

from py_estimators.core.departures import Departure, Rule, Rules
from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import ExactFitError
from py_estimators.core.near_singular import search_resolved
from py_estimators.core.random import stream_of
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.mcd.deterministic import subset_without_search
from py_estimators.covariance.mcd.search import fast_mcd
from py_estimators.kernels.buffers import Doubles


class Found(NamedTuple):
    """Where a search ends: the estimate rests on the weighted mean and covariance of the rows."""

    frame: Standardized  # the coordinates of the search
    roots: Doubles  # of the weights
    objective: float  # a log-determinant in the data's units
    departures: tuple[Departure, ...] = ()


class Search(Protocol):
    """One estimator's search of one data set. Where it finds nothing regular, it gives None."""

    met_singular_rows: bool

    def run(self) -> Found | None:
        """Search as R does."""

    def from_rows(self, rows: Booleans) -> Found | None:
        """Go on from a subset that was found in another way."""


def run_search(
    data: Standardized,
    h: int,
    search_in: Callable[[Standardized], Search],
    rules: Rules,
    needs_digits: Callable[[Scatter], bool] | None = None,
) -> Found:
    """Search the data, of which h rows on a hyperplane are an exact fit. `needs_digits` is as in `search_resolved`."""
    least_determinant = functools.cache(lambda: search_resolved(data, h, lambda frame: (_mcd_subset(frame, h), None)))

    def search(frame: Standardized) -> tuple[Booleans, Found]:
        searcher = search_in(frame)
        found = searcher.run()
        # R passes over singular rows, so its searches cannot come upon an exact fit. The MCD's can.
        if found is None or (searcher.met_singular_rows and Rule.RELATIONS in rules):
            rows, _, scatter = least_determinant()
            if scatter.hyperplanes:
                raise ExactFitError(scatter.hyperplanes)
            found = found or searcher.from_rows(rows) or Found(frame, rows.astype(np.float64), math.nan)
        return found.roots > 0, found

    _, found, scatter = search_resolved(data, h, search, needs_digits)
    if scatter.hyperplanes and Rule.RELATIONS in rules:
        raise ExactFitError(scatter.hyperplanes)
    if math.isnan(found.objective):
        raise InputError(
            "the estimate is singular but is no exact fit: either more rows are far out than its breakdown point "
            "allows, or just too few for an exact fit lie on a hyperplane"
        )
    return found


def _mcd_subset(data: Standardized, h: int) -> Booleans:
    rows = subset_without_search(data, min(max(h, data.n // 2 + 1), data.n))
    return fast_mcd(data, h, 500, stream_of(1), 300, 5) if rows is None else rows
