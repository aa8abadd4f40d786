"""Candidates for other Python libraries' estimators. They need the `peers` extra."""

from typing import Any

import numpy as np


def min_cov_det(X: np.ndarray, seed: int) -> dict[str, Any]:
    """scikit-learn's MinCovDet at its defaults."""
    from sklearn.covariance import MinCovDet

    fit = MinCovDet(random_state=seed % 2**32).fit(X)
    fields = {
        "h": int(fit.raw_support_.sum()),
        "subset": np.flatnonzero(fit.raw_support_),
        "raw_center": fit.raw_location_,
        "weights": fit.support_.astype(float),
        "center": fit.location_,
        "covariance": fit.covariance_,
        "distances": fit.dist_.copy(),  # correct_covariance changes them in place
    }
    fit.support_ = fit.raw_support_  # as it was when fit() corrected the raw covariance
    return fields | {"raw_covariance": fit.correct_covariance(X)}


def cov_ogk(X: np.ndarray, seed: int) -> dict[str, Any]:
    """statsmodels' cov_ogk at its defaults."""
    return _cov_ogk(X)


def _cov_ogk(X: np.ndarray, **options: Any) -> dict[str, Any]:
    from statsmodels.robust import covariance

    fit = covariance.cov_ogk(X, **options)
    return {
        "raw_center": fit.loc_raw,
        "raw_covariance": fit.cov_raw,
        "weights": fit.mask.astype(float),
        "center": fit.mean,
        "covariance": fit.cov,
    }


def cov_ogk_as_r(X: np.ndarray, seed: int) -> dict[str, Any]:
    """statsmodels' cov_ogk with CovOgk's choices: the τ scale and location, divisor m, no rescaling."""
    from statsmodels.robust.scale import scale_tau

    return _cov_ogk(X, scale_func=lambda z: scale_tau(z)[1], loc_func=lambda z: scale_tau(z)[0], rescale=False, ddof=0)


def det_mcd(X: np.ndarray, seed: int) -> dict[str, Any]:
    """statsmodels' CovDetMCD at its defaults."""
    from statsmodels.robust.covariance import CovDetMCD

    fit = CovDetMCD(X).fit(h=None)
    raw = fit.results_raw
    return {"raw_center": raw.mean, "raw_covariance": raw.cov, "center": fit.mean, "covariance": fit.cov}
