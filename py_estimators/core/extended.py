"""Sums as R makes them on x86-64, where `sum` and `rowSums` add in 80 bits. This is here only to reproduce R.

NumPy's `longdouble` is that type on some platforms, a double on Windows and Apple's processors, and 128 bits on
others. Integer arithmetic gives the same sums everywhere.
"""

import numpy as np
from numpy.typing import NDArray

_SIGNIFICANT_BITS = 64


def extended_sums(terms: NDArray[np.float64]) -> NDArray[np.float64]:
    """The sum of each column of finite terms, added from the top with 64 significant bits, then rounded to a double."""
    distinct, places = np.unique(terms, axis=1, return_inverse=True)  # tied rows are mostly repeated rows
    return np.array([_extended_sum(column) for column in distinct.T.tolist()])[places.ravel()]


def _extended_sum(terms: list[float]) -> float:
    ratios = [term.as_integer_ratio() for term in terms]
    scale = max(denominator for _, denominator in ratios)  # all are powers of two
    total = 0
    for numerator, denominator in ratios:
        total = _rounded(total + numerator * (scale // denominator))
    return total / scale  # Python rounds this quotient correctly


def _rounded(number: int) -> int:
    """The nearest integer with 64 significant bits; of two, the even one."""
    surplus = number.bit_length() - _SIGNIFICANT_BITS
    if surplus <= 0:
        return number
    step = 1 << surplus
    steps, remainder = divmod(number, step)
    if 2 * remainder > step or (2 * remainder == step and steps % 2):
        steps += 1
    return steps * step
