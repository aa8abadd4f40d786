"""The test of a PCA's rows, in the terms of `outlier_test`."""

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError
from py_estimators.core.labels import Vector, stored, with_labels
from py_estimators.decomposition.flags import HeldOutTest
from py_estimators.decomposition.result import PCAResult
from py_estimators.inference.calibration import Calibration
from py_estimators.inference.distributions import ScaledChi2

HELD_OUT = Calibration(ScaledChi2(2), ScaledChi2(2), "held-out")


def combined_distances(result: PCAResult, new: ArrayLike | None) -> Vector:
    """One squared distance for a row's two: that of a point in a normal plane with the same p-value."""
    if not isinstance(test := result.held_out, HeldOutTest):
        reason = test.reason if test else "it was saved by a version that kept no held-out distances, so fit it again"
        raise InputError(f"this PCA cannot be tested: {reason}")
    if new is None:
        used, index, distances = stored(result, "used"), result.index, test.distances
    else:
        sample = result._new_rows(new)
        used, index, distances = sample.used, sample.index, test.gauge.distances(sample.values)
    combined = np.full(len(used), np.nan)
    with np.errstate(divide="ignore"):
        combined[used] = np.abs(2 * np.log(test.p_values(distances)))
    return with_labels(combined, index)
