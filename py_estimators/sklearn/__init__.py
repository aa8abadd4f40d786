"""The estimators as scikit-learn classes. The numbers are the functions' own."""

try:
    import sklearn  # noqa: F401
except ModuleNotFoundError as error:
    raise ModuleNotFoundError("These classes need scikit-learn: in the project, pip install '.[sklearn]'") from error

from py_estimators.sklearn.covariance import (
    MCD,
    MRCD,
    MVE,
    OGK,
    CovRob,
    MEstimator,
    MMEstimator,
    OliveHawkins,
    SEstimator,
    StahelDonoho,
)
from py_estimators.sklearn.decomposition import ROBPCA, ClassicalPCA, PursuitPCA, RobustPCA, SphericalPCA
from py_estimators.sklearn.discriminant import RobustLDA, RobustQDA
from py_estimators.sklearn.findings import OutlierFinder

__all__ = [
    "MCD",
    "MRCD",
    "MVE",
    "OGK",
    "ROBPCA",
    "ClassicalPCA",
    "CovRob",
    "MEstimator",
    "MMEstimator",
    "OliveHawkins",
    "OutlierFinder",
    "PursuitPCA",
    "RobustLDA",
    "RobustPCA",
    "RobustQDA",
    "SEstimator",
    "SphericalPCA",
    "StahelDonoho",
]
