"""Generated awkward inputs, and what any estimate of them must satisfy.

Run it for a longer search than the tests make: python tests/awkward_inputs.py 20000
"""

import sys
import warnings
from collections import Counter
from functools import partial

import numpy as np

from py_estimators import Estimate, InputError, mcd, ogk, olive_hawkins, pca, pearson, spearman

ESTIMATORS = {
    "pearson": pearson,
    "spearman": spearman,
    "mcd": partial(mcd, nsamp=50),
    "mcd-raw": partial(mcd, nsamp=20, alpha=0.75, reweight=False),
    "mcd-as-r": partial(mcd, nsamp=20, as_r=True),
    "mcd-all": partial(mcd, alpha=1),
    "mcd-deterministic": partial(mcd, nsamp="deterministic"),
    "ogk-tau": ogk,
    "ogk-mad": partial(ogk, scale="mad"),
    "ogk-qn-raw": partial(ogk, scale="qn", reweight=False),
    "rfch": olive_hawkins,
    "rmvn": partial(olive_hawkins, variant="rmvn"),
    "mba": partial(olive_hawkins, variant="mba"),
}


def awkward_input(number):
    """A small matrix with up to three kinds of trouble."""
    rng = np.random.default_rng(number)
    p = int(rng.integers(1, 8))
    n = int(rng.choice([rng.integers(1, 2 * p + 4), rng.integers(10, 80), rng.integers(590, 700)], p=[0.3, 0.65, 0.05]))
    X = rng.standard_t(rng.choice([1, 3, 30]), (n, p))
    for trouble in np.unique(rng.integers(0, 10, rng.integers(1, 4))):
        rows, column = rng.random(n) < rng.choice([0.05, 0.3, 0.5, 0.6, 1.0]), rng.integers(p)
        match trouble:
            case 0:
                X = X.round(rng.integers(0, 2))
            case 1:
                X = rng.integers(0, rng.integers(2, 4), (n, p)).astype(float)
            case 2:
                X[rows, column] = X[0, column]
            case 3:
                X[rows] = X[rng.integers(0, min(n, 3), rows.sum())]
            case 4:
                X[rows, column] = np.delete(X, column, 1)[rows] @ rng.integers(-2, 3, p - 1) + 1
            case 5:
                X[:, column] = X[:, 0] + 10.0 ** rng.integers(-16, -3) * rng.normal(size=n)
            case 6:
                X *= 10.0 ** rng.integers(-150, 151, rng.choice([1, p]))
            case 7:
                X += 10.0 ** rng.integers(3, 16) * np.abs(X).max(axis=0)
            case 8:
                X[rows & (rng.random(n) < 0.4)] = rng.choice([-1, 1], p) * 10.0 ** rng.integers(3, 309)
            case 9:
                X[rng.integers(n), column] = rng.choice([-1.7e308, 1e300, -1e100, 1e12, 5e-324])
    return X


def check_estimate(estimate, n):
    correlation = estimate.correlation
    assert np.isfinite(correlation).all() and (np.abs(correlation) <= 1).all()
    assert np.linalg.eigvalsh(correlation)[0] > -1e-9
    if not isinstance(estimate, Estimate):
        return
    for vector in (estimate.center, getattr(estimate, "raw_center", None)):
        assert vector is None or np.isfinite(vector).all()
    for matrix in (estimate.covariance, getattr(estimate, "raw_covariance", None)):
        assert matrix is None or (np.isfinite(matrix).all() and (matrix == matrix.T).all())
        assert matrix is None or (matrix.diagonal() >= 0).all()
    assert estimate.distances.shape == estimate.outliers.shape == (n,)
    assert (estimate.distances >= 0).all()
    if estimate.exact_fit is None and estimate.tied_columns is None:
        assert np.isfinite(estimate.distances).all() and (estimate.covariance.diagonal() > 0).all()
    elif estimate.exact_fit is not None:
        assert np.isclose(np.linalg.norm(estimate.exact_fit.normal), 1) and np.isfinite(estimate.exact_fit.offset)
        assert set(np.flatnonzero(np.isfinite(estimate.distances))) <= set(estimate.exact_fit.rows)
    if not estimate.options.get("as_r"):
        assert (estimate.covariance.diagonal()[estimate.fitted_columns] > 0).all()
    if estimate.estimator == "mcd":
        assert len(set(estimate.subset)) == estimate.h and not np.isnan(estimate.objective)


def check_input(number):
    """Fit one input in every way. Returns how many fits gave an estimate, an exact fit or one of our errors."""
    X, outcomes = awkward_input(number), Counter()
    for name, estimator in ESTIMATORS.items():
        try:
            with warnings.catch_warnings(action="error"):
                warnings.filterwarnings("ignore", "Exact fit|Two populations")
                estimate = estimator(X)
                check_estimate(estimate, len(X))
                outcomes["estimate" if getattr(estimate, "exact_fit", None) is None else "exact fit"] += 1
                result = pca(X, estimator=lambda _, fitted=estimate: fitted, standardize=bool(number % 2), k="auto")
                assert np.isfinite(result.loadings).all() and (result.eigenvalues > 0).all()
                assert (result.score_distances >= 0).all() and (result.orthogonal_distances >= 0).all()
        except InputError:
            outcomes["refused"] += 1
        except Exception as error:
            error.add_note(f"{name} on awkward input {number}, of shape {X.shape}")
            raise
    return outcomes


if __name__ == "__main__":
    print(dict(sum(map(check_input, range(int(sys.argv[1]))), Counter())))
