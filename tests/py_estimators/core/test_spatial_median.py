import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from py_estimators import spatial_median


def imbalance(X, center):
    """By how much the unit vectors to the rows outweigh the rows on the centre. At most zero at the median."""
    distances = np.hypot.reduce(np.abs(X - center), axis=1)
    away = distances > 0
    return np.linalg.norm(((X - center)[away] / distances[away, None]).sum(axis=0)) - np.count_nonzero(~away)


KINDS = {
    "normal": lambda X: X,
    "cubed": lambda X: X**3,
    "integers": np.round,
    "thin": lambda X: X * np.logspace(0, -5, X.shape[1]),
    "far rows": lambda X: np.vstack([X, X[: len(X) // 3] * 1e100]),
    "repeated rows": lambda X: np.vstack([X, X[:1].repeat(len(X) // 2, axis=0)]),
}


@pytest.mark.parametrize("kind", KINDS.values(), ids=KINDS)
def test_the_unit_vectors_balance(kind):
    rng = np.random.default_rng(0)
    for _ in range(300):
        X = kind(rng.normal(size=(rng.choice([1, 2, 3, 4, 5, 8, 17, 100]), rng.choice([1, 2, 3, 9, 40]))))
        assert imbalance(X, spatial_median(X)) < 1e-7


def test_it_is_found_where_r_stops_short(samples):
    hbk = samples.tables["hbk"].values[:, :3]
    for unit in (1e-6, 1e6):
        assert_allclose(spatial_median(hbk * unit) / unit, [1.677, 2.141, 2.119], atol=5e-4)
    assert_allclose(spatial_median(np.vstack([hbk, np.median(hbk, axis=0)])), [1.714, 2.158, 2.115], atol=5e-4)


def test_one_column_gives_its_median_with_its_label():
    assert spatial_median(pd.DataFrame({"x": [1.0, 2, 4, 9]})).to_dict() == {"x": 3.0}
