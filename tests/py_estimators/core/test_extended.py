import platform

import numpy as np

from py_estimators.core.extended import extended_sums


def test_the_running_sum_has_64_bits():
    kept, lost = 2.0**-63, 2.0**-64
    terms = np.array([[1, kept, -1], [1, lost, -1], [1, 3 * lost, -1], [1, kept, -1], [0, 0, 0]]).T
    assert extended_sums(terms).tolist() == [kept, 0, 2 * kept, kept, 0]


def test_the_sum_is_rounded_twice():
    assert extended_sums(np.array([[1], [2.0**-53 + 2.0**-70]])).tolist() == [1]  # rounded once, it would exceed 1


def test_they_are_the_row_sums_of_r(r):
    rng = np.random.default_rng(0)
    terms = np.vstack(
        [rng.normal(size=(1000, 7)).round(1) ** 2, rng.normal(size=(1000, 7)) * 10.0 ** rng.integers(-9, 9, 7)]
    )
    expected = r.call("lapply", X={"sums": terms}, FUN="rowSums").values["sums"]
    assert (expected != terms.sum(axis=1)).any()
    tolerance = 0 if platform.machine() == "x86_64" else 1e-9  # elsewhere R itself adds in another precision
    np.testing.assert_allclose(extended_sums(terms.T), expected, rtol=tolerance, atol=0)
