"""The covariance estimators. `Detector` has their attributes and methods."""

from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError
from py_estimators.core.labels import Flags, Matrix, Vector
from py_estimators.covariance.cov_rob import cov_rob
from py_estimators.covariance.m import m_estimate
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.covariance.mcd.factors import alpha_for_size
from py_estimators.covariance.mm import mm_estimate
from py_estimators.covariance.mrcd.estimator import mrcd
from py_estimators.covariance.mve import mve
from py_estimators.covariance.ogk import ogk
from py_estimators.covariance.olive_hawkins import olive_hawkins
from py_estimators.covariance.s import s_estimate
from py_estimators.covariance.stahel_donoho import stahel_donoho
from py_estimators.sklearn.base import RandomState
from py_estimators.sklearn.detector import Detector


@dataclass(kw_only=True, eq=False, repr=False)
class MCD(Detector):
    """The minimum covariance determinant, as R's ``covMcd``, with the interface of `MinCovDet`.

    Parameters
    ----------
    alpha, nsamp, correction, convention, reweight, converge, missing, as_r
        As in `py_estimators.mcd`.
    support_fraction : float, optional
        Sets h as `MinCovDet` does, in place of `alpha`.
    store_precision, assume_centered : bool
        As in `MinCovDet`, but `assume_centered` must stay False.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    store_precision: bool = True
    assume_centered: bool = False
    support_fraction: float | None = None
    random_state: RandomState = None
    alpha: float = 0.5
    nsamp: int | str = 500
    correction: bool = True
    convention: str = "robustbase-0.99"
    reweight: bool = True
    converge: bool = False
    missing: str = "drop"
    as_r: bool = False

    _function = staticmethod(mcd)

    def _options(self, X: Matrix) -> dict[str, Any]:
        options = super()._options(X)
        del options["store_precision"], options["support_fraction"]
        if options.pop("assume_centered"):
            raise InputError("assume_centered=True has no counterpart in covMcd. Leave it False.")
        return options | {"alpha": self._alpha(X)}

    def _alpha(self, X: Matrix) -> float:
        if self.support_fraction is None:
            return self.alpha
        if self.alpha != 0.5:
            raise InputError("support_fraction and alpha both set the subset's size. Give only one.")
        if not 0.5 <= self.support_fraction <= 1:
            raise InputError(f"support_fraction must be from 0.5 to 1; got {self.support_fraction!r}.")
        n = len(X) if self.missing == "use" else int(np.isfinite(X).all(axis=1).sum())
        return alpha_for_size(int(self.support_fraction * n), n, X.shape[1])

    def fit(self, X: ArrayLike, y: None = None) -> Self:
        """Fit the rows of X, and mark the subset's in `raw_support_`."""
        super().fit(X)
        self.raw_support_ = self._in_subset()
        return self

    def correct_covariance(self, data: ArrayLike) -> Matrix | None:
        """Return the raw covariance with its factors, which `fit` has already applied."""
        return self.raw_covariance_

    def reweight_covariance(self, data: ArrayLike) -> tuple[Vector, Matrix, Flags]:
        """Return the reweighted location, covariance and support, which `fit` has already computed."""
        return self.location_, self.covariance_, self.support_


@dataclass(kw_only=True, eq=False, repr=False)
class OGK(Detector):
    """The orthogonalised Gnanadesikan-Kettenring estimate, as R's ``CovOgk``.

    Parameters
    ----------
    scale, pairwise, n_iter, beta, reweight, as_r
        As in `py_estimators.ogk`.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    scale: str = "tau"
    pairwise: str = "gk"
    n_iter: int = 2
    beta: float = 0.9
    reweight: bool = True
    as_r: bool = False

    _function = staticmethod(ogk)


@dataclass(kw_only=True, eq=False, repr=False)
class OliveHawkins(Detector):
    """Olive and Hawkins' concentration estimators.

    Parameters
    ----------
    variant, n_steps, as_r
        As in `py_estimators.olive_hawkins`.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    variant: str = "rfch"
    n_steps: int = 5
    as_r: bool = False

    _function = staticmethod(olive_hawkins)


@dataclass(kw_only=True, eq=False, repr=False)
class MRCD(Detector):
    """The minimum regularized covariance determinant, for any number of columns, as R's ``CovMrcd``.

    Parameters
    ----------
    alpha, rho, target, max_condition, as_r
        As in `py_estimators.mrcd`.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    alpha: float = 0.5
    rho: float | None = None
    target: str = "identity"
    max_condition: float = 50.0
    as_r: bool = False

    _function = staticmethod(mrcd)


@dataclass(kw_only=True, eq=False, repr=False)
class SEstimator(Detector):
    """The S-estimators of R's ``CovSest``.

    Parameters
    ----------
    method, breakdown, rejection, nsamp, as_r
        As in `py_estimators.s_estimate`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    method: str = "sfast"
    breakdown: float = 0.5
    rejection: float = 0.1
    nsamp: int | str = 500
    random_state: RandomState = None
    as_r: bool = False

    _function = staticmethod(s_estimate)


@dataclass(kw_only=True, eq=False, repr=False)
class MMEstimator(Detector):
    """The MM-estimator, as R's ``CovMMest``.

    Parameters
    ----------
    breakdown, efficiency, efficiency_of, nsamp, as_r
        As in `py_estimators.mm_estimate`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    breakdown: float = 0.5
    efficiency: float = 0.95
    efficiency_of: str = "shape"
    nsamp: int | str = 500
    random_state: RandomState = None
    as_r: bool = False

    _function = staticmethod(mm_estimate)


@dataclass(kw_only=True, eq=False, repr=False)
class MEstimator(Detector):
    """The constrained M-estimator, as R's ``CovMest``.

    Parameters
    ----------
    breakdown, rejection, nsamp, as_r
        As in `py_estimators.m_estimate`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    breakdown: float = 0.45
    rejection: float = 0.05
    nsamp: int = 500
    random_state: RandomState = None
    as_r: bool = False

    _function = staticmethod(m_estimate)


@dataclass(kw_only=True, eq=False, repr=False)
class StahelDonoho(Detector):
    """The Stahel-Donoho estimator, as R's ``CovSde``.

    Parameters
    ----------
    n_directions, beta, as_r
        As in `py_estimators.stahel_donoho`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    n_directions: int | str | None = None
    beta: float = 0.95
    random_state: RandomState = None
    as_r: bool = False

    _function = staticmethod(stahel_donoho)


@dataclass(kw_only=True, eq=False, repr=False)
class MVE(Detector):
    """The minimum volume ellipsoid, as R's ``CovMve``.

    Parameters
    ----------
    alpha, nsamp, as_r
        As in `py_estimators.mve`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    alpha: float = 0.5
    nsamp: int = 500
    random_state: RandomState = None
    as_r: bool = False

    _function = staticmethod(mve)


@dataclass(kw_only=True, eq=False, repr=False)
class CovRob(Detector):
    """The MVE or the MCD of R's ``MASS::cov.rob``.

    Parameters
    ----------
    method, h, nsamp, as_r
        As in `py_estimators.cov_rob`.
    random_state : int, RRandom, RandomState or None
        An integer is R's seed, and None is seed 1.
    level : float, default 0.025
        The share of regular rows that `predict` flags.
    """

    method: str = "mve"
    h: int | None = None
    nsamp: int | str = "best"
    random_state: RandomState = None
    as_r: bool = False

    _function = staticmethod(cov_rob)
