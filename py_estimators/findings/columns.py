"""What kind of values each column has, and so how it enters the fit."""

from enum import StrEnum
from typing import NamedTuple

import numpy as np

from py_estimators.kernels.buffers import Doubles

_MOST_TIES = 0.1  # the chance that two rows tie, up to which a column counts as continuous
_FEWEST_BESIDE_A_SPIKE = 11  # distinct values
_SPIKE_HEIGHT = 4  # times the count of the next most frequent value
_TWO_VALUES = 0.95  # the share of a column that two values fill if it is, but for strays, yes or no


class Kind(StrEnum):
    CONTINUOUS = "continuous"
    STEPPED = "stepped"  # ratings and small counts: noise of one step spreads each value over its interval
    SPIKED = "spiked"  # one value, such as zero or a detection limit, stands apart from continuous ones
    TWO_VALUED = "two-valued"
    CONSTANT = "constant"


class Column(NamedTuple):
    """A column's kind, with the step between its values or the value of its spike."""

    kind: Kind
    step: float = 0.0
    spike: float = np.nan


def classify(values: Doubles) -> Column:
    """From a column's finite values."""
    distinct, counts = np.unique(values, return_counts=True)
    if len(distinct) < 2:
        return Column(Kind.CONSTANT)
    n = len(values)
    if counts @ (counts - 1.0) <= _MOST_TIES * n * (n - 1):
        return Column(Kind.CONTINUOUS)
    second, first = np.argsort(counts, kind="stable")[-2:]
    if len(distinct) > _FEWEST_BESIDE_A_SPIKE and counts[first] > _SPIKE_HEIGHT * counts[second]:
        others = classify(values[values != distinct[first]])
        if others.kind in (Kind.CONTINUOUS, Kind.STEPPED):
            return Column(Kind.SPIKED, others.step, float(distinct[first]))
    if counts[first] + counts[second] >= _TWO_VALUES * n:
        return Column(Kind.TWO_VALUED, abs(float(distinct[first] - distinct[second])))
    # Each step counts as often as the rarer of its two values occurs, so that strays do not set it.
    return Column(Kind.STEPPED, float(np.median(np.repeat(np.diff(distinct), np.minimum(counts[1:], counts[:-1])))))
