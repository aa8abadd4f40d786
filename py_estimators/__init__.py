"""Robust covariance estimators and PCA that give R's answers."""

from importlib.metadata import version as _version

from py_estimators.batch import Batch, FailedFitsWarning, fit_each
from py_estimators.core.departures import Departure
from py_estimators.core.errors import DroppedRowsWarning, ExactFitWarning, InputError, TwoPopulationsWarning
from py_estimators.core.estimate import CorrelationEstimate, Estimate, Factors, ReweightedEstimate, SubsetEstimate
from py_estimators.core.hyperplanes import ExactFit
from py_estimators.core.random import RRandom
from py_estimators.core.scales import mad, qn, tau_scale
from py_estimators.core.spatial_median import spatial_median
from py_estimators.core.storage import load
from py_estimators.core.threads import get_threads, set_threads
from py_estimators.covariance.automatic import robust_covariance
from py_estimators.covariance.classical import ClassicalEstimate, pearson, spearman
from py_estimators.covariance.cov_rob import cov_rob
from py_estimators.covariance.m import MEstimate, m_estimate
from py_estimators.covariance.mcd.estimator import IncompleteMcdEstimate, McdEstimate, mcd
from py_estimators.covariance.mm import MMEstimate, mm_estimate
from py_estimators.covariance.mrcd.estimator import MrcdEstimate, mrcd
from py_estimators.covariance.mve import mve
from py_estimators.covariance.ogk import OgkEstimate, ogk
from py_estimators.covariance.olive_hawkins import OliveHawkinsEstimate, olive_hawkins
from py_estimators.covariance.pairwise import PairwiseEstimate
from py_estimators.covariance.s import SEstimate, s_estimate
from py_estimators.covariance.stahel_donoho import StahelDonohoEstimate, stahel_donoho
from py_estimators.decomposition.classical import classical_pca
from py_estimators.decomposition.eigen import principal_loadings
from py_estimators.decomposition.parallel import ParallelAnalysis, parallel_analysis
from py_estimators.decomposition.pca import pca
from py_estimators.decomposition.psi import psi
from py_estimators.decomposition.pursuit import pursuit_pca
from py_estimators.decomposition.result import PCAResult, Projection
from py_estimators.decomposition.robpca import robpca
from py_estimators.decomposition.rotation import Rotation, oblimin, promax, varimax
from py_estimators.decomposition.spherical import spherical_pca
from py_estimators.findings.find import find_outliers
from py_estimators.findings.result import Findings
from py_estimators.findings.skew import Transform
from py_estimators.groups.discriminant import lda, qda
from py_estimators.groups.rule import Discriminant, LinearDiscriminant
from py_estimators.groups.scatter import GroupFits
from py_estimators.groups.significance import MeansTest, t2_test, wilks_test
from py_estimators.inference.bootstrap import LoadingIntervals, bootstrap_loadings
from py_estimators.inference.outliers import OutlierTest, outlier_test

__version__ = _version("robconform")

__all__ = [
    "Batch",
    "ClassicalEstimate",
    "CorrelationEstimate",
    "Departure",
    "Discriminant",
    "DroppedRowsWarning",
    "Estimate",
    "ExactFit",
    "ExactFitWarning",
    "Factors",
    "FailedFitsWarning",
    "Findings",
    "GroupFits",
    "IncompleteMcdEstimate",
    "InputError",
    "LinearDiscriminant",
    "LoadingIntervals",
    "MEstimate",
    "MMEstimate",
    "McdEstimate",
    "MeansTest",
    "MrcdEstimate",
    "OgkEstimate",
    "OliveHawkinsEstimate",
    "OutlierTest",
    "PCAResult",
    "PairwiseEstimate",
    "ParallelAnalysis",
    "Projection",
    "RRandom",
    "ReweightedEstimate",
    "Rotation",
    "SEstimate",
    "StahelDonohoEstimate",
    "SubsetEstimate",
    "Transform",
    "TwoPopulationsWarning",
    "bootstrap_loadings",
    "classical_pca",
    "cov_rob",
    "find_outliers",
    "fit_each",
    "get_threads",
    "lda",
    "load",
    "m_estimate",
    "mad",
    "mcd",
    "mm_estimate",
    "mrcd",
    "mve",
    "oblimin",
    "ogk",
    "olive_hawkins",
    "outlier_test",
    "parallel_analysis",
    "pca",
    "pearson",
    "principal_loadings",
    "promax",
    "psi",
    "pursuit_pca",
    "qda",
    "qn",
    "robpca",
    "robust_covariance",
    "s_estimate",
    "set_threads",
    "spatial_median",
    "spearman",
    "spherical_pca",
    "stahel_donoho",
    "t2_test",
    "tau_scale",
    "varimax",
    "wilks_test",
]
