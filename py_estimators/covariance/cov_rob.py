"""The MVE and the MCD as MASS computes them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer
from py_estimators.core.estimate import Estimate
from py_estimators.core.exact_fit import replays
from py_estimators.core.inputs import MAX_ROWS, Sample, as_sample
from py_estimators.core.quantiles import OUTLIER_LEVEL
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.guarded import Found, guarded_search, log_units
from py_estimators.covariance.mcd.factors import consistency_factor, subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.set_aside import guarded_fit
from py_estimators.covariance.starts import all_starts, check_nsamp, columns_of, drawn_starts, seed_option
from py_estimators.covariance.subsets import SubsetSearch, reweighted
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.ellipsoids import MASS_STEPS, try_determinants, try_ellipsoids
from py_estimators.kernels.screening import bound_steps, can_screen, screen_for
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.weighting import Columns, Space, weighting_space

# These reproduce MASS's choice of starts.
_ALL_BELOW = 5000
_STARTS_A_ROW, _MOST_STARTS = 500, 3000


class _Ellipsoids(SubsetSearch):
    """MASS measures volume by a start's sums of squares, which are p times its covariance."""

    def score(self, columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
        try_ellipsoids(columns, starts, self.h, space, scores)
        scores += self.data.p * math.log(self.data.p)

    def score_of(self, scatter: Scatter) -> float:
        reach = self.data.ranked(scatter.distances(), self.h - 1)[0]
        return scatter.log_determinant + self.data.p * math.log(self.data.p * reach)


class _Determinants(SubsetSearch):
    steps = 4

    def __init__(self, data: Standardized, h: int, batches: Iterator[Integers], offset: float) -> None:
        super().__init__(data, h, batches)
        self.offset = offset
        self.by_row = data.rows().by_row if can_screen(data.n, data.p) else None

    def score(self, columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
        scores.fill(-np.inf)
        if self.by_row is not None:
            bound_steps(self.by_row, starts, self.h, MASS_STEPS, screen_for(self.data.n, self.data.p), scores)
        try_determinants(columns, starts, self.h, self.offset, space, scores)

    def score_of(self, scatter: Scatter) -> float:
        return scatter.log_determinant

    def from_start(self, start: Integers) -> Found | None:
        """The h rows nearest to the start's last fit, with their own determinant."""
        return self.from_rows(self.data.nearest(self._last_step(start)[0], self.h))

    def _last_step(self, start: Integers) -> tuple[Doubles, float, float]:
        """The squared distances from the start's last fit, the one that chose that fit's rows, and the score."""
        data, space, score = self.data, weighting_space(self.data.n, self.data.p), np.full(1, -np.inf)
        reach = try_determinants(columns_of(data), start[None], self.h, self.offset, space, score)
        return data.distances(space.fit), reach, float(score[0])


class _DeterminantsAsInR(_Determinants):
    def from_start(self, start: Integers) -> Found | None:
        """MASS cuts the last fit's distances where it cut those of the fit before, and so may not get h rows."""
        distances, reach, score = self._last_step(start)
        return Found((distances <= reach).astype(np.float64), score)


def cov_rob(
    X: ArrayLike,
    *,
    method: str = "mve",
    h: int | None = None,
    nsamp: int | str = "best",
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> Estimate:
    """Estimate location and scatter by MASS's version of the MVE or the MCD, reweighted.

    The R call is ``set.seed(seed); MASS::cov.rob(X, method = method)``, or ``cov.mve`` or ``cov.mcd``. Its covariance
    is too small at the normal distribution, by 10% for two columns. Ours is consistent, unless `as_r` is set.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p + 2 complete rows.
    method : {"mve", "mcd"}
        The minimum volume ellipsoid, or the minimum covariance determinant.
    h : int, optional
        The size of the subset, from p + 1 to n - 1: R's ``quantile.used``. By default it is ⌊(n + p + 1) / 2⌋.
    nsamp : int or {"best", "sample", "exact"}, default "best"
        The number of random starts. "sample" is 500(p + 1) of them, and at most 3,000. "exact" is every subset of
        p + 1 rows. "best" is "exact" if there are fewer than 5,000 of those, and otherwise "sample".
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to give R's numbers: no consistency factor, no safeguard against masking, and for the MCD a subset that
        need not have h rows.

    Returns
    -------
    Estimate
        The reweighted estimate, with the raw one and the subset. `objective` is R's ``crit``.

    References
    ----------
    Rousseeuw and Leroy (1987), Robust Regression and Outlier Detection, chapter 7.
    Venables and Ripley (2002), Modern Applied Statistics with S, section 11.3.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = cov_rob(X, method="mcd")
    >>> len(fit.subset), bool(fit.outliers[:10].all())
    (52, True)
    """
    check_choice("method", method, ("mve", "mcd"))
    if h is not None:
        h = check_integer("h", h, 2, MAX_ROWS)
    nsamp = check_nsamp(nsamp, "best", "sample", "exact")
    check_flag("as_r", as_r)
    streams = replays(stream_of(seed))
    options = {"method": method, "h": h, "nsamp": nsamp, **seed_option(seed), "as_r": bool(as_r)}

    def fit(sample: Sample) -> Estimate:
        n, p = sample.values.shape
        sample.require_rows(p + 2, "cov_rob")
        size = subset_size(n, p, 0.5) if h is None else check_integer("h", h, p + 1, n - 1)
        data = Standardized.robustly(sample.values, size)

        def search_of(frame: Standardized, units: float) -> SubsetSearch:
            starts = _starts(n, p, nsamp, next(streams))
            if method == "mve":
                return _Ellipsoids(frame, size, starts)
            # MASS's log-determinants are of sums of squares, in interquartile ranges.
            offset = units + p * math.log(size - 1) - _log_ranges(data)
            return (_DeterminantsAsInR if as_r else _Determinants)(frame, size, starts, offset)

        found = guarded_search(data, size, search_of, as_r)
        factor = 1.0 if as_r else consistency_factor(p, OUTLIER_LEVEL)
        names = {"method": f"MASS's {method.upper()}", "estimator": "cov_rob", "options": options}
        return reweighted(sample, data, size, found, lambda share: factor, as_r, **names)

    return guarded_fit(as_sample(X), fit, lambda n, p: h or 0, as_r)


def _log_ranges(data: Standardized) -> float:
    """The log-determinant of the squared interquartile ranges. Where one is zero, the whole range stands in."""
    least, lower, upper, most = np.quantile(data.columns, (0, 0.25, 0.75, 1), axis=1)
    ranges = np.where(upper > lower, upper - lower, most - least)
    return 2 * float(np.log(ranges[ranges > 0]).sum()) + log_units(data)


def _starts(n: int, p: int, nsamp: int | str, stream: Stream) -> Iterator[Integers]:
    subsets = math.comb(n, p + 1)
    if isinstance(nsamp, int):
        return all_starts(n, p) if nsamp > subsets else drawn_starts(stream, n, p, nsamp)
    if nsamp == "sample" or (nsamp == "best" and subsets >= _ALL_BELOW):
        return drawn_starts(stream, n, p, min(_STARTS_A_ROW * (p + 1), _MOST_STARTS))
    if subsets > MAX_STARTS:
        raise InputError(
            f'nsamp="exact" would try about 10^{math.log10(subsets):.0f} starts for n = {n} and p = {p}, '
            f"and the limit is {MAX_STARTS:,}: give a number of starts"
        )
    return all_starts(n, p)
