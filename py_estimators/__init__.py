"""Robust covariance estimators and PCA that give R's answers."""

from py_estimators.core.errors import DroppedRowsWarning, InputError
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.hyperplanes import ExactFit
from py_estimators.core.scales import mad, qn, tau_scale
from py_estimators.core.threads import get_threads, set_threads
from py_estimators.covariance.classical import pearson, spearman
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.covariance.ogk import ogk
from py_estimators.covariance.olive_hawkins import olive_hawkins
from py_estimators.decomposition.eigen import principal_loadings
from py_estimators.decomposition.pca import pca
from py_estimators.decomposition.psi import psi
from py_estimators.decomposition.result import PCAResult, Projection
from py_estimators.decomposition.rotation import varimax

__all__ = [
    "DroppedRowsWarning",
    "Estimate",
    "ExactFit",
    "Factors",
    "InputError",
    "PCAResult",
    "Projection",
    "get_threads",
    "mad",
    "mcd",
    "ogk",
    "olive_hawkins",
    "pca",
    "pearson",
    "principal_loadings",
    "psi",
    "qn",
    "set_threads",
    "spearman",
    "tau_scale",
    "varimax",
]
