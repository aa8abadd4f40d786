"""Short samples, which are sorted side by side, have the medians and deviations that NumPy gives."""

import numpy as np
import pytest

from py_estimators import mad
from py_estimators.core.scales import row_medians
from py_estimators.kernels.sorting import SHORT


@pytest.mark.parametrize("columns", [2, 5, 8, 19])
@pytest.mark.parametrize("is_tied", [False, True])
def test_every_length(columns, is_tied):
    rng = np.random.default_rng(columns)
    for n in range(2, SHORT + 3):
        X = rng.integers(-2, 3, (n, columns)).astype(float) if is_tied else rng.standard_cauchy((n, columns))
        center = np.median(X, axis=0)
        np.testing.assert_array_equal(row_medians(X), center)
        np.testing.assert_array_equal(mad(X), np.median(np.abs(X - center), axis=0) * 1.4826)
