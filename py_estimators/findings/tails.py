"""Heavy tails, estimated from the distances themselves: an empirical null (Efron, 2004).

The squared distances of rows from a multivariate t distribution are a multiple of F(p, ν). That multiple and ν are
fitted to the distances below a cut-off, by the truncated likelihood, so that the outliers beyond it have no say.
"""

from typing import NamedTuple

import numpy as np
from scipy import special

from py_estimators.inference.distributions import Distribution, ScaledF
from py_estimators.kernels.buffers import Doubles

_NORMAL = 1e6  # degrees of freedom that stand for infinitely many
_FREEDOMS = np.array([3, 3.5, 4, 4.5, 5, 6, 7, 8, 10, 12, 15, 20, 25, 30, 40, 60, 100, 200, 500, _NORMAL])
_TRUNCATION = 0.005
_LEAST_STATISTIC = 2.7  # the 95% quantile of the likelihood ratio statistic, for a parameter on its boundary
_MOST_ROUNDS = 20
_BINS = 500
_ZOOMS, _TRIALS = 5, np.linspace(-1, 1, 9)  # of the search for the multiple's logarithm


class _Fit(NamedTuple):
    tail: ScaledF
    statistic: float  # twice the log-likelihood ratio against normal tails


def heavy_tail(distances: Doubles, normal: Distribution, p: int) -> ScaledF | None:
    """The distribution of the regular rows' distances, if its tail is heavier than the `normal` one."""
    # Robust distances in a small normal sample have a heavy tail too. Their χ² equivalents do not.
    equivalents = special.chdtri(p, normal.survival(distances))
    if _fit(equivalents, float(special.chdtri(p, _TRUNCATION)), p).statistic < _LEAST_STATISTIC:
        return None
    return _fit(distances, normal.critical(_TRUNCATION), p).tail


def _fit(distances: Doubles, cutoff: float, p: int) -> _Fit:
    """Truncate at the cut-off, then at that of the fitted distribution, until the same rows lie within it."""
    within = distances <= cutoff
    for _ in range(_MOST_ROUNDS):
        fit = _truncated_fit(distances[within], cutoff, p)
        cutoff = fit.tail.critical(_TRUNCATION)
        before, within = within, distances <= cutoff
        if np.array_equal(before, within):
            break
    return fit


def _truncated_fit(distances: Doubles, cutoff: float, p: int) -> _Fit:
    """For each ν the best multiple, by a grid that closes in on it. Then the best ν."""
    counts, edges = np.histogram(np.sqrt(distances), _BINS, (0, np.sqrt(cutoff)))
    counts, values = counts[counts > 0], ((edges[1:] + edges[:-1])[counts > 0] / 2) ** 2
    freedoms, best, span = _FREEDOMS[:, None], np.full(len(_FREEDOMS), np.log(cutoff / p) - 2), 4.0
    for _ in range(_ZOOMS):
        trials = best[:, None] + span * _TRIALS
        scales = p * np.exp(trials)
        # The log-likelihood, without the terms that depend on neither parameter.
        kernel = np.log1p(values * (p / (scales * freedoms))[..., None]) @ counts
        inside = special.fdtr(p, freedoms, cutoff / scales).clip(1e-300)
        constant = -p / 2 * np.log(scales * freedoms) - special.betaln(p / 2, freedoms / 2) - np.log(inside)
        likelihoods = counts.sum() * constant - (p + freedoms) / 2 * kernel
        best, span = trials[np.arange(len(best)), likelihoods.argmax(axis=1)], span / 4
    profile = likelihoods.max(axis=1)
    chosen = int(profile.argmax())
    tail = ScaledF(p, float(_FREEDOMS[chosen]), p * float(np.exp(best[chosen])))
    return _Fit(tail, 2 * float(profile[chosen] - profile[-1]))
