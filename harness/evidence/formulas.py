"""Published formulas that the specs need. They are written here again, so that the estimators do not vouch for them."""

import math

from scipy.special import chdtr, chdtri


def subset_size(n: int, p: int, alpha: float) -> int:
    """The MCD's h, which runs from ⌊(n + p + 1)/2⌋ at alpha = 0.5 to n at 1."""
    half = (n + p + 1) // 2
    return math.floor(2 * half - n + 2 * (n - half) * alpha)


def alpha_for_size(h: int, n: int, p: int) -> float:
    """An alpha that gives this h, or the nearest h there is."""
    half = (n + p + 1) // 2
    if h <= half:
        return 0.5
    return 0.5 + (h + 1e-6 - half) / (2 * (n - half)) if h < n else 1.0


def consistency_factor(p: int, share: float) -> float:
    """Croux and Haesbroeck's (1999) factor for the covariance of the central `share` of normal rows."""
    return float(share / chdtr(p + 2, chdtri(p, 1 - share)))
