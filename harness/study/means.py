"""A Monte Carlo mean and its error."""

import math
from typing import NamedTuple, Self

import numpy as np
from scipy.special import stdtrit


class Mean(NamedTuple):
    """The mean is NaN without any value, and its standard error without two."""

    value: float
    mcse: float
    size: int

    @classmethod
    def of(cls, values: np.ndarray) -> Self:
        """NaN marks a replicate that failed, which is left out."""
        kept = values[~np.isnan(values)]
        mcse = kept.std(ddof=1) / math.sqrt(kept.size) if kept.size > 1 else math.nan
        return cls(float(kept.mean()) if kept.size else math.nan, float(mcse), kept.size)

    def half_width(self, confidence: float) -> float:
        """Of Student's two-sided interval."""
        return float(stdtrit(self.size - 1, (1 + confidence) / 2) * self.mcse)
