"""The MVE and the MCD as MASS computes them."""

import math
from collections.abc import Iterator

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Departure, Rule, Rules, as_option, rules_for
from py_estimators.core.errors import InputError, check_choice, check_integer
from py_estimators.core.estimate import SubsetEstimate, refittable
from py_estimators.core.inputs import MAX_ROWS, Sample, as_sample
from py_estimators.core.quantiles import OUTLIER_LEVEL
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.mcd.factors import consistency_factor, subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.random_search import Found, run_search
from py_estimators.covariance.starts import all_subsets, check_nsamp, columns_of, drawn_starts, replays, seed_option
from py_estimators.covariance.subsets import SubsetSearch, reweighted
from py_estimators.kernels.buffers import Doubles, Integers
from py_estimators.kernels.concentration import workspace
from py_estimators.kernels.ellipsoids import MASS_STEPS, try_determinants, try_ellipsoids
from py_estimators.kernels.screening import bound_steps, can_screen, screen_for
from py_estimators.kernels.selection import TIED
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.weighting import Columns, Space, weighting_space

# These reproduce MASS's choice of starts.
_ALL_BELOW = 5000
_STARTS_A_ROW, _MOST_STARTS = 500, 3000

_WHOLE_SUBSET = Departure(
    Rule.WHOLE_SUBSET, "R's steps had not converged, so the subset is the h rows nearest to its fit"
)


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

    def __init__(self, data: Standardized, h: int, batches: Iterator[Integers], offset: float, rules: Rules) -> None:
        super().__init__(data, h, batches)
        self.offset, self.rules, self.rows = offset, rules, data.rows()

    def score(self, columns: Columns, starts: Integers, space: Space, scores: Doubles) -> None:
        n, p = self.data.n, self.data.p
        scores.fill(-np.inf)
        if can_screen(n, p):
            bound_steps(self.rows.by_row, starts, self.h, MASS_STEPS, screen_for(n, p), scores)
        try_determinants(columns, self.rows, starts, self.h, self.offset, space, workspace(n, p), scores)

    def score_of(self, scatter: Scatter) -> float:
        return scatter.log_determinant

    def from_start(self, start: Integers) -> Found | None:
        """MASS cuts the last fit's distances where it cut those of the fit before, and so may not get h rows."""
        data, score = self.data, np.full(1, -np.inf)
        space, work = weighting_space(data.n, data.p), workspace(data.n, data.p)
        try_determinants(columns_of(data), self.rows, start[None], self.h, self.offset, space, work, score)
        distances = data.distances(work.fit)
        rows = distances <= data.ranked(work.distances, self.h - 1)[0] * TIED
        as_in_r = Found(data, rows.astype(np.float64), float(score[0]) + data.log_units)
        if Rule.WHOLE_SUBSET not in self.rules or (whole := self.from_rows(data.nearest(distances, self.h))) is None:
            return as_in_r
        is_same = np.array_equal(whole.roots, as_in_r.roots) and abs(whole.objective - as_in_r.objective) < 1e-9
        return whole if is_same else whole._replace(departures=(_WHOLE_SUBSET,))


@refittable
def cov_rob(
    X: ArrayLike,
    *,
    method: str = "mve",
    h: int | None = None,
    nsamp: int | str = "best",
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> SubsetEstimate:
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
    SubsetEstimate
        The reweighted estimate, with the raw one and the subset. `objective` is R's ``crit``.

    References
    ----------
    Rousseeuw and Leroy (1987), Robust Regression and Outlier Detection.
    Venables and Ripley (2002), Modern Applied Statistics with S.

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
    rules = rules_for(as_r)
    streams = replays(stream_of(seed))
    options = {"method": method, "h": h, "nsamp": nsamp, **seed_option(seed), "as_r": as_option(rules)}

    def regular_rows(sample: Sample) -> int:
        n, p = sample.values.shape
        sample.require_rows(p + 2, "cov_rob")
        return subset_size(n, p, 0.5) if h is None else check_integer("h", h, p + 1, n - 1)

    def fit(sample: Sample, data: Standardized, size: int) -> SubsetEstimate:
        log_ranges = _log_ranges(sample, data) if method == "mcd" or 2 * data.ties.max() >= data.n else 0.0

        def search_in(frame: Standardized) -> SubsetSearch:
            starts = _starts(data.n, data.p, nsamp, next(streams))
            if method == "mve":
                return _Ellipsoids(frame, size, starts)
            # MASS's log-determinants are of sums of squares, in interquartile ranges.
            offset = frame.log_units + data.p * math.log(size - 1) - log_ranges
            return _Determinants(frame, size, starts, offset, rules)

        found, factor = run_search(data, size, search_in, rules), 1.0
        if Rule.CONSISTENCY in rules:
            factor = consistency_factor(data.p, OUTLIER_LEVEL)
        names = {"method": f"MASS's {method.upper()}", "estimator": "cov_rob", "options": options}
        estimate = reweighted(sample, data, size, found, lambda share: factor, rules, **names)
        if estimate.factors.consistency == 1:
            return estimate
        text = f"the covariance is multiplied by {factor:.4f}, without which it is too small on normal data"
        return estimate._with(departures=(*estimate.departures, Departure(Rule.CONSISTENCY, text)))

    return fit_in_order(as_sample(X), Estimator(regular_rows, fit, isinstance(seed, RRandom)), rules)


def _log_ranges(sample: Sample, data: Standardized) -> float:
    """The log-determinant of the squared interquartile ranges, by which MASS divides the columns."""
    lower, upper = np.quantile(data.columns, (0.25, 0.75), axis=1)
    if (lower == upper).any():
        raise InputError(f"R has no estimate, since {sample.name(int(np.argmax(lower == upper)))} has equal quartiles")
    return 2 * float(np.log(upper - lower).sum()) + data.log_units


def _starts(n: int, p: int, nsamp: int | str, stream: Stream) -> Iterator[Integers]:
    subsets = math.comb(n, p + 1)
    if isinstance(nsamp, int):
        return all_subsets(n, p + 1) if nsamp > subsets else drawn_starts(stream, n, p, nsamp)
    if nsamp == "sample" or (nsamp == "best" and subsets >= _ALL_BELOW):
        return drawn_starts(stream, n, p, min(_STARTS_A_ROW * (p + 1), _MOST_STARTS))
    if subsets > MAX_STARTS:
        raise InputError(
            f'nsamp="exact" would try about 10^{math.log10(subsets):.0f} starts for n = {n} and p = {p}, '
            f"and the limit is {MAX_STARTS:,}: give a number of starts"
        )
    return all_subsets(n, p + 1)
