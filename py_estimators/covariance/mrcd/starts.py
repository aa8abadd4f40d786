"""The MRCD's starting subsets.

Up to half as many columns as rows, they are the deterministic MCD's. Beyond that, its matrices have null spaces, in
which R measures scales along whatever basis LAPACK returns. Here a null space gets one scale for all its directions,
and the other eigenvectors come from n by n products, so that the cost is linear in the columns.
"""

from collections.abc import Callable

import numpy as np
from scipy import special

from py_estimators.core import threads
from py_estimators.core.scales import positive_scales, row_medians
from py_estimators.core.standardized import Booleans, Standardized, as_columns
from py_estimators.covariance.classical import centred_ranks
from py_estimators.covariance.mcd.deterministic import best_window, robust_starts
from py_estimators.covariance.mrcd.frame import in_helmert_basis
from py_estimators.kernels.buffers import Doubles

FARTHEST = 1e100  # in robust scales: the search cuts values here, so that no sum of squares overflows
_ROUNDING = 1e-12  # in robust scales
_ZERO_EIGENVALUE = 1e-10  # as a share of the largest
_LEAST_SCALE = 1e-6  # of a null space that holds nothing but rounding
_BLOCK = 65_536  # values
_LARGE = 2_000_000  # values; from here on the starts take turns, to bound the memory


def has_null_spaces(n: int, p: int) -> bool:
    """Whether the deterministic MCD's starts have directions in which only rounding sets the scale."""
    return p > n // 2


def as_standardized(rows: Doubles) -> Standardized:
    """Whitened rows in the kernels' layout."""
    n, p = rows.shape
    columns = as_columns(rows)
    return Standardized(columns.clip(-FARTHEST, FARTHEST, out=columns), n, np.zeros(p), np.ones(p), np.full(p, 1e-14))


def starting_subsets(data: Standardized, h: int, target: str) -> list[Booleans]:
    """Subsets of h rows, from whitened data."""
    if target == "equicorrelation":  # the starts depend on the basis, and this is R's
        rows = in_helmert_basis(data.columns.T)
        data = as_standardized(rows - np.median(rows, axis=0))
    varies = np.abs(data.columns).max(axis=1) > _ROUNDING
    if h == data.n or not varies.any():
        return [np.arange(data.n) < h]
    if not varies.all():
        data = as_standardized(data.columns[varies].T)
    if data.p == 1:
        return [_least_variance(data, h)]
    if has_null_spaces(data.n, data.p):
        return _wide_starts(data, h)
    return robust_starts(data, h, "qn")


def _least_variance(data: Standardized, h: int) -> Booleans:
    """The best subset of one column."""
    if 2 * h > data.n:
        return best_window(data, h)
    # `best_window` needs more than half of the rows. No half holds both the least and the greatest value.
    order, windows = data.columns[0].argsort(), []
    for rows in (order[:-1], order[1:]):
        values = data.columns[0][rows, None]
        best = rows[best_window(as_standardized(values), h)]
        windows.append(np.isin(np.arange(data.n), best))
    return min(windows, key=lambda chosen: data.columns[0][chosen].var())


def _wide_starts(data: Standardized, h: int) -> list[Booleans]:
    """Arrays as large as the data are made where they are used, so that few exist at a time."""
    n = data.n
    rows = data.columns.T / positive_scales("qn", data.by_column, n)
    ranks = centred_ranks(data.by_column, n).T
    normal_scores = special.ndtri((np.arange(2, 2 * n + 1) / 2 - 1 / 3) / (n + 1 / 3))
    lengths = np.maximum(np.sqrt(_squared_lengths(rows)), np.finfo(float).tiny)
    inner_half = _least(lengths, (n + 1) // 2)
    measures: list[Callable[[], Doubles]] = [
        lambda: _distances(rows, _correlation_root(np.tanh(rows))),
        lambda: _distances(rows, _correlation_root(ranks.astype(np.float64))),
        lambda: _distances(rows, _correlation_root(normal_scores[ranks + (n - 1)])),
        lambda: _distances(rows, rows / lengths[:, None]),  # spatial signs
        lambda: _distances(rows, rows[inner_half] - rows[inner_half].mean(axis=0)),
        lambda: _outlyingness(rows, lengths),  # in place of the pairwise start, whose cost is quadratic
    ]
    cost = rows.size * n if rows.size < _LARGE else 0
    return threads.run(lambda measure: _least(measure(), h), measures, cost)


def _squared_lengths(rows: Doubles) -> Doubles:
    return np.einsum("ij,ij->i", rows, rows)


def _least(values: Doubles, count: int) -> Booleans:
    """Where the least values are. Among those that are equal but for rounding, the earlier ones."""
    fractions, exponents = np.frexp(values)
    chosen = np.zeros(len(values), bool)
    chosen[np.ldexp(fractions.astype(np.float32), exponents, dtype=np.float64).argsort(kind="stable")[:count]] = True
    return chosen


def _correlation_root(values: Doubles) -> Doubles:
    """Overwrite the values with the A whose A'A is their correlation matrix, with zeros for a constant column."""
    values -= values.mean(axis=0)
    values /= np.maximum(np.sqrt(_squared_lengths(values.T)), np.finfo(float).tiny)
    return values


def _scales(rows: Doubles) -> Doubles:
    return positive_scales("qn", as_columns(rows), len(rows))


def _distances(rows: Doubles, root: Doubles) -> Doubles:
    """Squared distances from a robust centre, in robust scales along the eigenvectors of root'·root."""
    eigenvalues, vectors = np.linalg.eigh(root @ root.T)
    nonzero = eigenvalues > _ZERO_EIGENVALUE * eigenvalues[-1]
    if not nonzero.any():
        return _squared_lengths(rows)
    axes = (vectors[:, nonzero] / np.sqrt(eigenvalues[nonzero])).T @ root
    scores, null_weight = rows @ axes.T, 0.0
    if nullity := rows.shape[1] - len(axes):
        variance = np.median(_from_medians(rows, 1.0, -scores, axes)) / nullity
        null_weight = 1 / max(np.sqrt(variance), _LEAST_SCALE)
    return _from_medians(rows, null_weight, scores / _scales(scores) - null_weight * scores, axes)


def _from_medians(rows: Doubles, weight: float, scores: Doubles, axes: Doubles) -> Doubles:
    """The squared distances of weight·rows + scores·axes from its column medians, a block of columns at a time."""
    squares, width = np.zeros(len(rows)), max(_BLOCK // len(rows), 256)
    for start in range(0, rows.shape[1], width):
        columns = slice(start, start + width)
        block = weight * rows[:, columns] + scores @ axes[:, columns]
        squares += _squared_lengths(block - row_medians(block))
    return squares


def _outlyingness(rows: Doubles, lengths: Doubles) -> Doubles:
    """Each row's sum of squared robust z-scores along the directions from the medians to the rows."""
    projections = rows @ rows.T / lengths
    return _squared_lengths((projections - row_medians(projections)) / _scales(projections))
