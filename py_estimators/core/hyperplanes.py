"""Hyperplanes that hold rows of the data, as far as the data's digits can tell."""

import dataclasses
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import compress

import numpy as np

from py_estimators.core.inputs import Sample
from py_estimators.core.labels import Positions
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.concentration import FAR
from py_estimators.kernels.transforms import FARTHEST
from py_estimators.kernels.univariate import ZERO_VARIANCE

# What rounding may have done to a value, as a share of its size:
_ARITHMETIC = 2.0**-50  # a few operations on doubles
_TEXT = 5e-15  # 15 digits, as R and spreadsheets write them
_SINGLE = 2.0**-23  # single precision
# And as a share of its column's scale:
_FINEST = 3e-14
_COARSEST = 1e-5  # anything coarser, such as two decimals, is taken as the data

_MARGIN = 4.0  # a row is on a hyperplane within this many times its rounding
_NEAR = 8.0  # in robust scales: rows further out are pulled in to here
_INSPECTED = 1000  # rows that tell how a column was stored


@dataclass(frozen=True, eq=False)
class ExactFit:
    """Linear relations among the columns that hold in most rows: ``normals @ x == offsets``.

    Attributes
    ----------
    rows : ndarray of int
        The positions of the rows that lie on all k hyperplanes, or miss them only by their recorded rounding.
    normals : ndarray of shape (k, p)
        Each hyperplane's normal, of unit length.
    offsets : ndarray of shape (k,)
        Each hyperplane's offset.
    redundant : ndarray of int, shape (k,)
        For each hyperplane, the position of the column that it determines from the others.
    refitted : bool
        Whether the estimate is the fit without the `redundant` columns, so that it flags outliers within the
        hyperplanes too. With ``as_r=True`` it is not.
    names : str
        The columns that the hyperplanes involve, for people to read.

    Examples
    --------
    >>> import warnings
    >>> from py_estimators import mcd
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> with warnings.catch_warnings(action="ignore"):
    ...     exact = mcd(np.column_stack([X, X.sum(axis=1)])).exact_fit
    >>> exact.redundant, exact.normal.round(2)
    (array([2]), array([-0.58, -0.58,  0.58]))
    """

    rows: Positions
    normals: Doubles
    offsets: Doubles
    redundant: Positions
    refitted: bool
    names: str

    @property
    def normal(self) -> Doubles:
        """The first hyperplane's normal."""
        return self.normals[0]

    @property
    def offset(self) -> float:
        """The first hyperplane's offset."""
        return float(self.offsets[0])

    @property
    def columns(self) -> Positions:
        """The positions of all the columns that the hyperplanes involve."""
        return np.flatnonzero(self.normals.any(axis=0))

    def __str__(self) -> str:
        count = "one hyperplane" if len(self.offsets) == 1 else f"{len(self.offsets)} hyperplanes"
        return f"{len(self.rows)} rows lie on {count} in {self.names}"


@dataclass(frozen=True, slots=True)
class Hyperplane:
    """The x with `normal @ ((x[columns] - anchor) / unit) == 0`. The first of the columns is the redundant one.

    The tolerance grows by `slope` for each unit away from the anchor, as rounding does.
    """

    columns: Positions
    anchor: Doubles
    unit: Doubles
    normal: Doubles
    tolerance: float = 0.0
    slope: float = 0.0

    def holds(self, values: Doubles) -> Booleans:
        offsets = self._offsets(values)
        return np.abs(self.normal @ offsets) <= self.tolerance + self.slope * np.abs(offsets).max(axis=0)

    def is_violated(self, values: Doubles) -> Booleans:
        """The rows that are off it. One that lacks a cell of it is not."""
        return ~self.holds(values) & ~np.isnan(values[:, self.columns]).any(axis=1)

    def misses(self, values: Doubles) -> Doubles:
        """How far each row is from it, on the scale of `tolerance`."""
        return np.abs(self.normal @ self._offsets(values))

    def _offsets(self, values: Doubles) -> Doubles:
        with np.errstate(over="ignore"):
            return ((values.T[self.columns] - self.anchor[:, None]) / self.unit[:, None]).clip(-FARTHEST, FARTHEST)


Hyperplanes = tuple[Hyperplane, ...]


class ExactFitError(Exception):
    """The rows that an estimate would rest on lie on these hyperplanes, and R has no estimate for that."""

    def __init__(self, hyperplanes: Hyperplanes) -> None:
        self.hyperplanes = hyperplanes


def renumbered(hyperplanes: Hyperplanes, positions: Positions) -> Hyperplanes:
    """Hyperplanes in some of the columns, as hyperplanes in all of them."""
    return tuple(dataclasses.replace(plane, columns=positions[plane.columns]) for plane in hyperplanes)


def level_hyperplane(data: Standardized, column: int, value: float) -> Hyperplane:
    """The rows in which a column has this value, but for its last bits."""
    last_bits = _ARITHMETIC * max(abs(value), abs(data.origin[column])) / data.unit[column]
    return Hyperplane(np.array([column]), np.array([value]), data.unit[[column]], np.ones(1), float(last_bits))


def fitted_relation(data: Standardized, target: int, predictors: Positions, coefficients: Doubles) -> Hyperplane:
    """The hyperplane of a regression in the standardised columns, whose intercept is the first coefficient."""
    rounding = _rounding(data, data.origin)
    matters = np.abs(coefficients[1:]) > _MARGIN * (rounding[target] + np.abs(coefficients[1:]) @ rounding[predictors])
    columns, normal = np.append(target, predictors[matters]), np.append(1.0, -coefficients[1:][matters])
    anchor, tolerance = data.origin[columns], 10 * _MARGIN * float(np.abs(normal) @ rounding[columns])
    anchor[0] += coefficients[0] * data.unit[target]
    return Hyperplane(columns, anchor, data.unit[columns], normal, tolerance, tolerance / 2)


def on_all(hyperplanes: Hyperplanes, values: Doubles) -> Booleans:
    """The rows that every hyperplane holds."""
    rows = np.ones(len(values), bool)
    for hyperplane in hyperplanes:
        rows &= hyperplane.holds(values)
    return rows


def describe(hyperplanes: Hyperplanes, sample: Sample, refitted: bool = False) -> ExactFit | None:
    """The hyperplanes as users see them."""
    if not hyperplanes:
        return None
    normals, offsets = np.zeros((len(hyperplanes), sample.values.shape[1])), np.empty(len(hyperplanes))
    for i, plane in enumerate(hyperplanes):
        normal = plane.normal / plane.unit
        sizes = np.abs(normal)
        normal /= normal[np.argmax(sizes >= sizes.max() * (1 - 1e-9))]  # the largest is positive; of equals, the first
        normal /= np.linalg.norm(normal)
        normals[i, plane.columns], offsets[i] = normal, normal @ plane.anchor
    rows = sample.positions(on_all(hyperplanes, sample.values))
    redundant = np.array([plane.columns[0] for plane in hyperplanes])
    involved = np.flatnonzero(normals.any(axis=0))
    return ExactFit(rows, normals, offsets, redundant, refitted, sample.names(involved))


def offsets_within(data: Standardized, chosen: Booleans, reach: float = _NEAR) -> tuple[Doubles, Doubles]:
    """The most central chosen row in the data's units, and the standardised offsets of them all from it.

    Far rows are pulled in to `reach`. That keeps any hyperplane through them, and saves the other rows' digits.
    """
    rows = data.columns[:, chosen].T
    central = np.abs(rows).max(axis=1).argmin()
    offsets = rows - rows[central]
    offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True) / reach, 1.0)
    return data.values[np.flatnonzero(chosen)[central]], offsets


def hyperplane_as_in_r(data: Standardized, chosen: Booleans) -> Hyperplane | None:
    """One hyperplane that holds the chosen rows to about 1e-6 of the columns' scales, which R calls an exact fit."""
    anchor, offsets = offsets_within(data, chosen, FAR)
    size, p = offsets.shape
    if len(constant := np.flatnonzero(~offsets.any(axis=0))[:1]):
        return Hyperplane(constant, anchor[constant], data.unit[constant], np.ones(1))
    centred = offsets - offsets.mean(axis=0)
    normal = np.linalg.svd(np.linalg.qr(centred, mode="r"))[2][-1]
    gaps = centred @ normal
    if size > p and gaps @ gaps > ZERO_VARIANCE * (size - 1):
        return None
    thickness = float(np.abs(offsets @ normal).max())
    tolerance, slope = max(10 * thickness, 1e-9), max(thickness / size**0.5, 1e-13)
    order = np.argsort(-np.abs(normal), kind="stable")
    return Hyperplane(order, anchor[order], data.unit[order], normal[order], tolerance, slope)


def hyperplanes_through(data: Standardized, chosen: Booleans) -> Hyperplanes:
    """All the hyperplanes that hold the chosen rows but for rounding. The order of the columns does not matter."""
    anchor, offsets = offsets_within(data, chosen)
    values, level = data.values[chosen], [level_hyperplane(data, j, anchor[j]) for j in range(data.p)]
    is_constant = np.abs(offsets).max(axis=0) <= [plane.tolerance for plane in level]
    is_constant[is_constant] = [level[j].holds(values).all() for j in np.flatnonzero(is_constant)]
    varying = np.flatnonzero(~is_constant)
    oblique = _oblique_hyperplanes(data, anchor, offsets[:, varying], varying) if len(varying) > 1 else ()
    return (*compress(level, is_constant), *(plane for plane in oblique if plane.holds(values).all()))


def _oblique_hyperplanes(
    data: Standardized, anchor: Doubles, offsets: Doubles, varying: Positions
) -> Iterator[Hyperplane]:
    """A regression for each direction in which the offsets of these columns spread no more than rounding does."""
    rounding = _rounding(data, anchor)[varying]
    mean, root = moments_root(offsets)
    directions = narrow_directions(root, rounding)
    redundant = redundant_columns(directions, offsets, data.unit[varying])
    others = np.setdiff1d(np.arange(len(varying)), redundant)
    for column, (predictors, slopes) in zip(redundant, _regress(root, redundant, others, rounding), strict=True):
        involved, normal = np.append(column, predictors), np.append(1.0, -slopes)
        columns, tolerance = varying[involved], _MARGIN * float(np.abs(normal) @ rounding[involved])
        through = anchor[columns]
        through[0] += normal @ mean[involved] * data.unit[columns[0]]
        yield Hyperplane(columns, through, data.unit[columns], normal, tolerance, tolerance / 2)


def moments_root(offsets: Doubles) -> tuple[Doubles, Doubles]:
    """The mean of the rows, and a triangular root of their covariance."""
    mean = offsets.mean(axis=0)
    return mean, np.linalg.qr(offsets - mean, mode="r") / np.sqrt(len(offsets))


def narrow_directions(root: Doubles, widths: Doubles) -> Doubles:
    """A basis, as columns, of the directions in which the standard deviation is within these widths of the columns."""
    _, spreads, axes = np.linalg.svd(root / widths)
    return (axes[np.count_nonzero(spreads > 1.0) :] / widths).T


def redundant_columns(directions: Doubles, offsets: Doubles, unit: Doubles) -> Positions:
    """One column for each direction: the one with the largest part in it, such as a total, wherever that stands.

    Of equals, such as a length in two units, it is the one with the larger values, or else the later one.
    """
    spreads = np.array([_clipped_spread(column) for column in offsets.T])
    basis = np.linalg.qr(directions * spreads[:, None])[0]
    if 2 * basis.shape[1] > len(basis) > 100:  # few rows and many columns: pick the fewer that stay instead
        complement = np.linalg.qr(basis, mode="complete")[0][:, basis.shape[1] :]
        return np.setdiff1d(np.arange(len(basis)), _pivots(complement, spreads * unit))
    return _pivots(basis, spreads * unit)


def _pivots(basis: Doubles, sizes: Doubles) -> Positions:
    pivots = []
    for _ in range(basis.shape[1]):
        parts = np.einsum("ij,ij->i", basis, basis)
        tied = np.flatnonzero(parts >= parts.max() * (1 - 1e-5))
        pivots.append(tied[sizes[tied] >= sizes[tied].max() * (1 - 1e-9)][-1])
        row = basis[pivots[-1]]
        basis = basis - np.outer(basis @ row, row / (row @ row))
    return np.sort(np.array(pivots, np.intp))


def _clipped_spread(column: Doubles) -> float:
    """A robust scale that ties do not make zero, nor equal to another column's."""
    deviations = np.abs(column - np.median(column))
    if not deviations.any():
        return _FINEST
    return float(np.minimum(deviations, 4 * np.median(deviations[deviations > 0])).mean())


def _regress(
    root: Doubles, redundant: Positions, others: Positions, rounding: Doubles
) -> list[tuple[Positions, Doubles]]:
    """For each redundant column, those of the others that it depends on by more than rounding, and its slopes."""
    inverse = np.linalg.pinv(root[:, others], rcond=1e-16)
    errors = np.linalg.norm(inverse, axis=1)  # of the slopes, for each unit of noise
    regressions: list[tuple[Positions, Doubles]] = []
    for column, all_slopes in zip(redundant, (inverse @ root[:, redundant]).T, strict=True):
        noise = rounding[column] + np.abs(all_slopes) @ rounding[others]
        for predictors in (others[np.abs(all_slopes) > noise * errors], others):
            slopes = np.linalg.lstsq(root[:, predictors], root[:, column], rcond=1e-16)[0]
            if np.linalg.norm(root[:, column] - root[:, predictors] @ slopes) <= noise:
                break
        regressions.append((predictors, slopes.astype(np.float64)))
    return regressions


def recorded_steps(values: Doubles) -> Doubles:
    """The last decimal place to which each column is written: 1 for whole numbers, and 0 for unrounded ones."""
    values, steps = values[:: -(-len(values) // _INSPECTED)], np.zeros(values.shape[1])
    with np.errstate(over="ignore", invalid="ignore"):
        for decimals in range(15, -1, -1):
            is_rounded = (values == values.round(decimals)).all(axis=0)
            steps[is_rounded] = 10.0**-decimals
        return np.where(np.abs(values).min(axis=0) < 2**53, steps, 0.0)


def _rounding(data: Standardized, anchor: Doubles) -> Doubles:
    """For each standardised column, how far the way it was stored may have moved a value near the anchor."""
    values, steps = data.values[:: -(-data.n // _INSPECTED)], recorded_steps(data.values)
    sizes, is_counted = np.abs(anchor) / data.unit + 2.0, steps == 1  # whole numbers are exact
    with np.errstate(over="ignore"):
        is_single = (values == values.astype(np.float32)).all(axis=0) & ~is_counted
        half_steps = np.where(is_counted, 0.0, steps / 2 / data.unit)
    rounding = np.where(is_single, _SINGLE, _TEXT) * sizes
    return np.maximum(rounding, np.where(half_steps <= _COARSEST, half_steps, 0.0)).clip(_FINEST, _COARSEST)
