import numpy as np
import pytest

from py_estimators.kernels.buffers import aligned, padded
from py_estimators.kernels.selection import find_ranked

SHAPES = {
    "random": lambda rng, n: rng.normal(size=n),
    "sorted": lambda rng, n: np.arange(n, dtype=float),
    "two values": lambda rng, n: rng.integers(0, 2, n).astype(float),
    "constant": lambda rng, n: np.ones(n),
    "periodic": lambda rng, n: np.arange(n) % max(n // 16, 1) * 1.0,
    "wild": lambda rng, n: rng.choice([-np.inf, -1e300, -5e-324, 0.0, 5e-324, 1e-300, 1.0, np.inf], n),
}


@pytest.mark.parametrize("shape", SHAPES)
@pytest.mark.parametrize("n", [1, 2, 15, 16, 17, 31, 100, 333, 9000])
def test_every_rank_and_its_successor_agree_with_sorting(shape, n):
    values = aligned(padded(n))
    values[:] = np.nan  # what lies past the data must not matter
    values[:n] = SHAPES[shape](np.random.default_rng(n), n)
    ordered = np.append(np.sort(values[:n]), np.inf)
    spare = aligned(3, padded(n))
    for rank in range(n):
        assert find_ranked(values, n, rank, spare) == (ordered[rank], ordered[rank + 1])
