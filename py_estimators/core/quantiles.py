"""The χ² distribution."""

from functools import lru_cache

from scipy import special

OUTLIER_LEVEL = 0.975


@lru_cache(maxsize=1024)
def chi2_quantile(p: int, level: float = OUTLIER_LEVEL) -> float:
    return 2.0 * float(special.gammaincinv(p / 2, level))


def chi2_level(p: int, quantile: float) -> float:
    return float(special.gammainc(p / 2, quantile / 2))
