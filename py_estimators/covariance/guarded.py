"""What a search from random starts needs around it: exact fits, thin directions and the safeguard against masking."""

import functools
from collections.abc import Callable
from typing import Any, NamedTuple, Protocol

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import on_all
from py_estimators.core.inputs import Sample
from py_estimators.core.random import stream_of
from py_estimators.core.scatter import EstimateType, Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized, read_fit
from py_estimators.core.thin import search_resolved, swept
from py_estimators.covariance import masking
from py_estimators.covariance.mcd.deterministic import best_window
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.mcd.search import fast_mcd
from py_estimators.kernels.buffers import Doubles

_THIN_PRECISION = 1e8  # an inverse residual variance, in the columns' scales, at which moments keep half their digits
_MOST_SWEEPS = 3
_MAY_BE_MASKED = "outliers may be masked: the MCD finds a group of them that this estimator's own criterion accepts"


class Found(NamedTuple):
    """Where a search ends: the estimate rests on the weighted mean and covariance of the rows."""

    roots: Doubles  # of the weights
    objective: float  # a log-determinant in the standardised units; -inf for an exact fit
    notes: tuple[str, ...] = ()
    unmasked: bool = False

    @property
    def is_exact(self) -> bool:
        return self.objective == -np.inf


class Search(Protocol):
    """One estimator's search of one data set. Where it finds nothing regular, it gives None."""

    wants_safeguard: bool
    met_singular_rows: bool

    def run(self) -> Found | None:
        """Search as R does."""

    def from_rows(self, rows: Booleans) -> Found | None:
        """Go on from a subset that was found in another way."""

    def central_rows(self, found: Found, size: int) -> Booleans:
        """That many rows from the middle of what was found."""


# From the data, whose columns may have been swept, and what turns its log-determinants into those of the user's.
SearchMaker = Callable[[Standardized, float], Search]


def log_units(data: Standardized) -> float:
    """What turns a log-determinant in the standardised units into one in the data's."""
    return 2 * float(np.log(data.unit).sum())


def is_thin(scatter: Scatter) -> bool:
    """Whether reweighting would lose too many digits unless the columns are swept."""
    return bool(read_fit(scatter.fit)[1].max() > _THIN_PRECISION)


def guarded_search(data: Standardized, h: int, search_of: SearchMaker, as_r: bool) -> Found:
    """Search the data, of which h rows on a hyperplane are an exact fit. With `as_r`, any regular result stands."""
    least_determinant = functools.cache(lambda: search_resolved(data, h, lambda frame: _mcd_subset(frame, h)))
    frame, to_data = data, 0.0
    for sweeps in range(_MOST_SWEEPS + 1):
        search = search_of(frame, to_data + log_units(data))
        found = search.run()
        if as_r and found is not None and not Scatter.of_rows(frame, found.roots > 0).thin:
            break
        # R passes over singular rows, so its searches cannot come upon an exact fit.
        if found is None or search.met_singular_rows or data.tied_column is not None:
            rows, scatter = least_determinant()
            if scatter.hyperplanes:
                return Found(on_all(scatter.hyperplanes, data.values).astype(np.float64), -np.inf)
            found = found or search.from_rows(rows)
        else:
            rows = found.roots > 0
        if sweeps == _MOST_SWEEPS or not is_thin(Scatter.of_rows(frame, rows)):
            break
        frame = swept(frame, rows, h)
        to_data += log_units(frame)
    if found is None:
        raise InputError(
            "the estimate is singular but is no exact fit: either more rows are far out than its breakdown point "
            "allows, or just too few for an exact fit lie on a hyperplane"
        )
    if search.wants_safeguard and not as_r:
        found = _unmasked(frame, max(h, subset_size(data.n, data.p, 0.5)), search, found)
    return found._replace(objective=found.objective + to_data)


def _mcd_subset(data: Standardized, h: int) -> Booleans:
    if h >= data.n:
        return np.ones(data.n, bool)
    if data.tied_column is not None:
        return data.columns[data.tied_column] == 0.0
    if data.p == 1:
        return best_window(data, max(h, data.n // 2 + 1))
    return fast_mcd(data, h, 500, stream_of(1), 300, 5)


def _unmasked(data: Standardized, h: int, search: Search, found: Found) -> Found:
    """A better result from a subset without outliers, if one shows that they are masked."""
    if not masking.can_tell(data.n, data.p, h):
        return found
    if (evidence := masking.find_masking(data, search.central_rows(found, h), h)) is None:
        return found
    other = search.from_rows(evidence.subset)
    if other is not None and other.objective < found.objective - 1e-6:
        return other._replace(notes=(masking.NOTE,), unmasked=True)
    return found._replace(notes=(*found.notes, _MAY_BE_MASKED))


def as_exact_fit(
    sample: Sample, data: Standardized, found: Found, result_type: type[EstimateType], **fields: Any
) -> EstimateType:
    """The mean and covariance of the rows on a hyperplane, as both the raw and the final estimate."""
    rows = found.roots > 0
    scatter = Scatter.of_rows(data, rows)
    distances = scatter.distances()
    fields |= {"raw": Raw(scatter.mean, scatter.covariance, 1.0, distances), "objective": -np.inf}
    return as_estimate(sample, scatter, 1.0, distances, result_type=result_type, weights=rows, outliers=~rows, **fields)
