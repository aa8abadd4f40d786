"""The Python peers, each called on one thread and, for the MCD, with our 500 starts where it allows that."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np


@dataclass(frozen=True)
class Peer:
    name: str
    package: str  # as pip knows it
    fit: Callable[[np.ndarray], tuple[Any, Any]]  # gives a scatter, components or draws, and the raw subset or None
    most_values: float = np.inf  # larger data would take it minutes


def _min_cov_det(X: np.ndarray) -> tuple[Any, Any]:
    from sklearn.covariance import MinCovDet

    fit = MinCovDet(random_state=1).fit(X)
    return fit.covariance_, fit.raw_support_


def _robustat_mcd(X: np.ndarray) -> tuple[Any, Any]:
    import robustat_py

    fit = robustat_py.Mcd(n_subsamples=500, seed=1).fit(X)
    return fit.scatter, fit.support


def _robustcov_mcd(X: np.ndarray) -> tuple[Any, Any]:
    import robustcov

    fit = robustcov.FastMCD(n_init=500, n_best=10, initial_c_steps=2, tail_diagnostics=False, n_jobs=1).fit(X)
    return fit.covariance_, fit.raw_support_


def _robustat_ogk(X: np.ndarray) -> tuple[Any, Any]:
    import robustat_py

    return robustat_py.Ogk(robustat_py.Mad()).fit(X).scatter, None


def _statsmodels(candidate: str) -> Callable[[np.ndarray], tuple[Any, Any]]:
    from harness import peers

    return lambda X: (getattr(peers, candidate)(X, 1)["covariance"], None)


def _spearmanr(X: np.ndarray) -> tuple[Any, Any]:
    from scipy.stats import spearmanr

    return spearmanr(X).statistic, None


def _robpy(name: str, **keywords: Any) -> Callable[[np.ndarray], tuple[Any, Any]]:
    def fit(X: np.ndarray) -> tuple[Any, Any]:
        from robpy import pca

        return getattr(pca, name)(n_components=3, **keywords).fit(X).components_, None

    return fit


def _robustcov(name: str) -> Callable[[np.ndarray], tuple[Any, Any]]:
    def fit(X: np.ndarray) -> tuple[Any, Any]:
        import robustcov

        return getattr(robustcov, name)(tail_diagnostics=False).fit(X).covariance_, None

    return fit


def _statsmodels_s(X: np.ndarray) -> tuple[Any, Any]:
    from statsmodels.robust.covariance import CovDetS

    return CovDetS(X).fit().cov, None


def rrng(generator: str, count: int) -> Peer:
    """The same draws from rrng."""

    def draw(X: np.ndarray) -> tuple[Any, Any]:
        import rrng

        return getattr(rrng.RRNG(1), generator)(count), None

    return Peer("rrng", "rrng", draw)


# robpy's MCD needs an older scikit-learn than the other peers do.
ROBPCA = (Peer("robpy (without its MCD step)", "robpy", _robpy("ROBPCA", final_MCD_step=False), 10_000),)
SPHERICAL = (Peer("robpy", "robpy", _robpy("PCALocantore"), 10_000),)
MRCD = (Peer("robustcov", "robustcov", _robustcov("MRCD"), 10_000),)
DETERMINISTIC_S = (
    Peer("statsmodels", "statsmodels", _statsmodels_s),
    Peer("robustcov", "robustcov", _robustcov("DetS")),
)
MCD = (
    Peer("scikit-learn (its 30 starts)", "scikit-learn", _min_cov_det),
    Peer("robustat-py", "robustat-py", _robustat_mcd),
    Peer("robustcov", "robustcov", _robustcov_mcd),
)
DETERMINISTIC_MCD = (Peer("statsmodels", "statsmodels", _statsmodels("det_mcd")),)
OGK_MAD = (
    Peer("statsmodels", "statsmodels", _statsmodels("cov_ogk")),
    Peer("robustat-py", "robustat-py", _robustat_ogk),
)
OGK_TAU = (Peer("statsmodels", "statsmodels", _statsmodels("cov_ogk_as_r")),)
SPEARMAN = (Peer("SciPy", "scipy", _spearmanr),)
PEARSON = (Peer("numpy.corrcoef", "numpy", lambda X: (np.corrcoef(X, rowvar=False), None)),)
