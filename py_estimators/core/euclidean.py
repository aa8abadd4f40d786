"""Data for methods that rest on Euclidean distances, and so must give every column the same unit."""

import math
from typing import NamedTuple

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.scales import column_medians
from py_estimators.core.standardized import as_columns
from py_estimators.kernels.buffers import Doubles, padded
from py_estimators.kernels.transforms import finish_lengths, measure_lengths, standardize

_FARTHEST = 1e145  # in units: rows are pulled in to here along their direction, so that sums of squares stay finite


class Centred(NamedTuple):
    """The rows as (x - origin) / scale / unit, stored one column a padded row.

    The origin is a central row, so the rows span no more dimensions than they did about their mean. The unit is a
    power of two near their median length, so that no threshold depends on the data's own unit.
    """

    columns: Doubles
    origin: Doubles
    unit: float
    origin_row: int


def centred(values: Doubles, scale: Doubles) -> Centred:
    n, columns = len(values), as_columns(values)
    center, distances = column_medians(columns, n), np.empty(padded(n))
    measure_lengths(columns, n, center, scale, distances)
    distances = distances[:n]
    origin_row = int(distances.argmin())
    positive = np.sort(distances[distances > 0])
    typical = positive[(len(positive) - 1) // 2] if len(positive) else 1.0
    unit = math.ldexp(1.0, math.frexp(min(max(typical, 1e-300), 1e300))[1])
    if not 1e-305 < float(scale.min()) * unit <= float(scale.max()) * unit < 1e305:
        raise InputError("the spread of a column is too large or too small for double precision: rescale it")
    origin = values[origin_row].copy()
    standardize(columns, n, origin, scale * unit)
    if np.count_nonzero(far := distances > _FARTHEST * unit):
        with np.errstate(over="ignore", under="ignore"):
            finite = np.nan_to_num((values[far] - center) / scale).T
        columns[:, far.nonzero()[0]] = finite / np.abs(finite).max(axis=0) * _FARTHEST
    return Centred(columns, origin, unit, origin_row)


def lengths(rows: Doubles) -> Doubles:
    """The Euclidean length of each row, even where its square is out of range."""
    result = np.einsum("ij,ij->i", rows, rows)
    finish_lengths(rows, result)
    return result
