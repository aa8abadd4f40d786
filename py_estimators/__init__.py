"""Robust covariance estimators and PCA that give R's answers."""

from .attractors import olive_hawkins
from .classical import pearson, spearman
from .errors import DroppedRowsWarning, InputError
from .estimate import Estimate, ExactFit, Factors
from .loadings import psi, varimax
from .minimum_determinant import mcd
from .orthogonalized import ogk
from .principal import PCAResult, Projection, pca
from .scales import mad, qn, tau_scale
from .spectrum import principal_loadings
from .threads import get_threads, set_threads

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
