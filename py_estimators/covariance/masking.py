"""A safeguard against masking.

With many columns, no random start is free of outliers, and a search can settle on a subset that holds a whole group
of them. One more start, from the densest half of each column, draws no random number. Its outcome takes over only
if it shows such a group in the search's subset: a lower determinant alone is no evidence.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized, make_fit, read_fit
from py_estimators.core.thin import search_resolved
from py_estimators.covariance.mcd.deterministic import converged
from py_estimators.kernels.buffers import Doubles

NOTE = "a group of outliers masked the random search, so the estimate comes from a deterministic start instead"

_ENOUGH_CLEAN_STARTS = 15  # where this many are expected, the chance of none is 3e-7
_SCREENED_ROWS, _SCREENED_ROWS_A_COLUMN = 1500, 15
_SCREENING_STEPS = 20
_FEWEST_ROWS_A_COLUMN = 3  # with fewer, any subset sees the other rows as far, even in clean data

# Distances are in standard deviations of the safeguard's subset. The limits lie beyond what normal and t(3) samples
# with five rows a column reach.
FEWEST = 10  # rows of a group
_APART, _REMOTE = 4.0, 10.0
_GAP_IF_BETTER, _GAP_IF_WORSE = 3.0, 5.0  # standard errors, by whether the safeguard's determinant is the lower one


def may_be_masked(n: int, p: int, h: int, starts: int) -> bool:
    """Whether so many random starts of p + 1 rows may all hold outliers, if n - h rows are."""
    return n - h >= FEWEST and starts * (h / n) ** (p + 1) < _ENOUGH_CLEAN_STARTS


def can_tell(n: int, p: int, h: int) -> bool:
    """Whether the safeguard's subset leaves rows out, and there are enough rows for it to judge them."""
    return h < n and n >= _FEWEST_ROWS_A_COLUMN * p


class Evidence(NamedTuple):
    """The h rows that the safeguard converges to, and the group that lies apart from them."""

    subset: Booleans
    group: Booleans
    has_gap: bool  # whether the rows thin out clearly on the way to the group, as a skewed population's do not


def find_masking(data: Standardized, found: Booleans, h: int) -> Evidence | None:
    """The evidence that the `found` rows hold a group of outliers, if there is any."""
    screened, screened_found, size = data, found, h
    if data.n > 2 * (count := max(_SCREENED_ROWS, _SCREENED_ROWS_A_COLUMN * data.p)):
        positions, size = _spread_evenly(count, data.n), count * h // data.n
        screened, screened_found = Standardized.robustly(data.values[positions], size), found[positions]
    ((_, rows),) = screened.concentrate([_densest_rows(screened, size)], size, _SCREENING_STEPS)
    if np.count_nonzero(screened_found & ~rows) < FEWEST:
        return None
    if _evidence(screened_found, rows, Scatter.of_rows(screened, rows)) is None:
        return None
    rows, scatter = search_resolved(data, h, lambda frame: converged(frame, _densest_rows(frame, h), h))
    return _evidence(found, rows, scatter)


def _spread_evenly(count: int, n: int) -> NDArray[np.intp]:
    """One position from each of `count` stretches. Steps of the golden ratio follow no period in the rows."""
    stretches = np.arange(count)
    return ((stretches + stretches * 0.6180339887498949 % 1) * (n / count)).astype(np.intp)


def _densest_rows(data: Standardized, h: int) -> Booleans:
    """The h rows nearest to the middle of each column's shortest h values, in units of their range.

    Outliers on one side shift a column's median and widen its MAD, but they leave its shortest half alone.
    """
    ordered, columns = np.sort(data.columns), np.arange(data.p)
    ranges = ordered[:, h - 1 :] - ordered[:, : data.n - h + 1]
    first = ranges.argmin(axis=1)
    shortest = ranges[columns, first]
    fit = make_fit(ordered[columns, first] + shortest / 2, np.maximum(shortest, 1e-6) ** -2.0)
    return data.nearest(data.distances(fit), h)


def _evidence(found: Booleans, subset: Booleans, other: Scatter) -> Evidence | None:
    """Whether, seen from the other subset's estimate, the found rows hold a group that lies apart in one direction."""
    data, distances = other.data, other.distances()
    if np.count_nonzero(distances[found] > _APART**2 + data.p) < FEWEST:  # the cheap test first
        return None
    gaps = _along_widest_direction(found, other)
    if np.count_nonzero(is_apart := found & (gaps > _APART)) < FEWEST:
        return None
    is_better = other.log_determinant < Scatter.of_rows(data, found).log_determinant
    # From an estimate that has collapsed onto a point mass, every other row looks remote.
    has_collapsed = data.ranked(distances, other.size // 4)[0] < data.p / 4
    # With few rows a column, a subset's least standard deviation is this share of the truth (Marchenko and Pastur).
    shrinkage = 1 - np.sqrt(data.p / other.size)
    remote = max(_REMOTE, _REMOTE / 2 / shrinkage)
    is_remote = is_better and not has_collapsed and np.count_nonzero(gaps[found] > remote) >= max(FEWEST, data.n / 50)
    # However heavy its tails, one population thins out with distance. A group has more rows than the stretch before it.
    place = np.median(gaps[is_apart])
    in_group = np.count_nonzero(np.abs(gaps - place) < place / 5)
    before_it = np.count_nonzero(np.abs(gaps - place / 2) < place / 5)
    needed = _GAP_IF_BETTER if is_better else _GAP_IF_WORSE
    is_denser = in_group - before_it > needed * np.sqrt(in_group + before_it)
    if not (is_remote or is_denser):
        return None
    return Evidence(subset, (gaps > max(_APART, place / 2)) & ~subset, bool(is_denser and in_group > 2 * before_it))


def _along_widest_direction(found: Booleans, other: Scatter) -> Doubles:
    """Each row's distance from the other estimate, along the direction in which the found rows exceed it most."""
    mean, precisions, coefficients = read_fit(other.fit)
    whitening = np.linalg.inv(coefficients) * np.sqrt(precisions)
    whitened = ((other.data.columns[:, found].T - mean) @ whitening).clip(-1e100, 1e100)
    direction = whitening @ np.linalg.eigh(whitened.T @ whitened)[1][:, -1]
    return np.abs(direction @ other.data.columns - direction @ mean)
