"""The Stahel-Donoho estimator, as Maronna and Yohai (1995) compute it."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core import threads
from py_estimators.core.departures import Departure, Rule, Rules, as_option, rules_for
from py_estimators.core.errors import InputError, check_choice, check_integer, check_number
from py_estimators.core.estimate import Estimate, refittable
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.labels import Vector, field
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Scatter, as_estimate
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.from_mve import require_regular
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS
from py_estimators.covariance.starts import all_subsets, replays, seed_option
from py_estimators.kernels.buffers import Doubles, Integers, aligned, padded, scratch_rows
from py_estimators.kernels.directions import draw_subsets, find_normals, locate_projections
from py_estimators.kernels.outlyingness import largest_deviations
from py_estimators.kernels.simd import LANES
from py_estimators.kernels.stream import Stream
from py_estimators.kernels.univariate import scratch_shape

FEWEST_DIRECTIONS = 1000  # as in rrcov
_MOST_BY_DEFAULT = 1_000_000
_BATCH = 20_000  # subsets held at once
_ROUNDED_SPREAD = 1e-13  # of a projection of the standardised columns
_FULL_WEIGHT = 0.64  # of the squared outlyingness from which a row has no weight


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class StahelDonohoEstimate(Estimate):
    """What `stahel_donoho` returns. It has the fields of `Estimate`.

    Attributes
    ----------
    weights : ndarray of shape (n,)
        Each row's weight in the centre, from 0 to 1. The covariance uses their squares.
    n_directions : int
        How many directions were measured; R's ``iter``.
    """

    weights: Vector = field("index")
    n_directions: int

    def _limiting_scale(self) -> float | None:
        return 1.0

    def _facts(self) -> list[str]:
        return [*super()._facts(), f"{self.n_directions:,} directions"]


@refittable
def stahel_donoho(
    X: ArrayLike,
    *,
    n_directions: int | str | None = None,
    beta: float = 0.95,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> StahelDonohoEstimate:
    """Estimate location and scatter by weighting each row by its largest robust z-score in any direction.

    The R call is ``set.seed(seed); rrcov::CovSde(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with more than 2p complete rows.
    n_directions : int or "exact", optional
        The number of random directions, at least 1,000; or one for every subset of p rows. R calls it ``nsamp``. The
        default doubles with each column from 7 on, and stops at a million, which it reaches at 17.
    beta : float, default 0.95
        The χ² level of the squared outlyingness from which a row has no weight; R's ``tune``.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from.
    as_r : bool, default False
        Whether to keep R's answer even where outliers mislead it, and R's number of directions however large.

    Returns
    -------
    StahelDonohoEstimate
        The estimate, with each row's weight.

    References
    ----------
    Maronna and Yohai (1995), Journal of the American Statistical Association 90, 330-341.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = stahel_donoho(X)
    >>> fit.n_directions, float(fit.weights[:10].max())
    (1000, 0.0)
    """
    if isinstance(n_directions, str):
        check_choice("n_directions, if not a number,", n_directions, ["exact"])
    elif n_directions is not None:
        n_directions = check_integer("n_directions", n_directions, FEWEST_DIRECTIONS, MAX_STARTS)
    beta = check_number("beta", beta, 0.5, 1, ends=False)
    rules = rules_for(as_r)
    return fit_in_order(as_sample(X), stahel_donoho_estimator(n_directions, beta, seed, rules), rules)


def stahel_donoho_estimator(
    n_directions: int | str | None, beta: float, seed: int | RRandom, rules: Rules
) -> Estimator[StahelDonohoEstimate]:
    """R's part of `stahel_donoho`, once its options are checked."""
    streams = replays(stream_of(seed))
    options = {"n_directions": n_directions, "beta": beta, **seed_option(seed), "as_r": as_option(rules)}

    def regular_rows(sample: Sample) -> int:
        n, p = sample.values.shape
        sample.require_rows(2 * p + 1, "The Stahel-Donoho estimate")  # with fewer, the farthest row sets each spread
        return subset_size(n, p, 0.5)

    def fit(sample: Sample, data: Standardized, h: int) -> StahelDonohoEstimate:
        wanted, departures = _direction_count(n_directions, data.n, data.p, rules)
        if data.p == 1:
            directions: Iterator[Doubles] = iter([np.ones((1, 1))])
        elif n_directions == "exact":
            directions = (_normals(data, subsets) for subsets in all_subsets(data.n, data.p))
        else:
            directions = _drawn_directions(data, wanted, next(streams))
        outlyingness, count = _outlyingness(data, directions)
        weights, notes = _weights(outlyingness / math.sqrt(chi2_quantile(data.p, beta))), []
        if np.count_nonzero(weights) <= data.p:  # as when a tight group shrinks the spreads; R then stops with an error
            weights = _weights(outlyingness * math.sqrt(_FULL_WEIGHT) / np.sort(outlyingness)[h - 1])
            notes.append(f"nearly every row is outlying in some direction, so the {h} least outlying got full weight")
        scatter = _weighted_scatter(data, weights)
        distances = scatter.distances()
        factor = data.median(distances) / chi2_quantile(data.p, 0.5)
        names: dict[str, Any] = {"method": "Stahel-Donoho", "estimator": "stahel_donoho", "options": options}
        fields: dict[str, Any] = {
            "weights": weights,
            "n_directions": count,
            "departures": departures,
            "notes": tuple(notes),
        }
        return as_estimate(StahelDonohoEstimate, sample, scatter, factor, distances / factor, **fields, **names)

    return Estimator(regular_rows, fit, isinstance(seed, RRandom))


def _direction_count(n_directions: int | str | None, n: int, p: int, rules: Rules) -> tuple[int, tuple[Departure, ...]]:
    """R's default makes it 99% sure that some p + 1 rows are all regular, when half of all rows are."""
    if isinstance(n_directions, int):
        return n_directions, ()
    if n_directions is None:
        wanted = max(FEWEST_DIRECTIONS, math.ceil(math.log(0.01) / math.log1p(-(0.5 ** min(p + 1, 1000)))))
        if Rule.DIRECTION_LIMIT in rules and wanted > _MOST_BY_DEFAULT:
            text = f"R asks for {wanted:.3g} directions, and this has {_MOST_BY_DEFAULT:,}"
            return _MOST_BY_DEFAULT, (Departure(Rule.DIRECTION_LIMIT, text),)
    else:
        wanted = math.comb(n, p)
    if wanted > MAX_STARTS:
        raise InputError(f"that takes more than the limit of {MAX_STARTS:,} directions: give n_directions a number")
    return wanted, ()


def _drawn_directions(data: Standardized, wanted: int, stream: Stream) -> Iterator[Doubles]:
    """In batches. A subset that spans no hyperplane is replaced, until there have been twice as many as are wanted."""
    attempts = 2 * wanted
    while count := min(wanted, attempts, _BATCH):
        subsets = np.empty((count, data.p), np.int32)
        draw_subsets(stream, data.n, subsets)
        normals = _normals(data, subsets)
        wanted, attempts = wanted - len(normals), attempts - count
        yield normals


def _normals(data: Standardized, subsets: Integers) -> Doubles:
    def of_piece(piece: threads.Span) -> Doubles:
        some = subsets[slice(*piece)]
        normals = np.empty(some.shape)
        return normals[: find_normals(data.by_column, some, scratch_rows(data.p * LANES, data.p), normals)]

    return threads.gather(of_piece, threads.spans(len(subsets), data.p**2 * (1 + data.p / 20), LANES))


def _outlyingness(data: Standardized, batches: Iterator[Doubles]) -> tuple[Doubles, int]:
    """Each row's largest robust z-score, and the count of directions."""
    n, p = data.n, data.p
    # The p rows that make a direction have one projection, so the spread is taken p - 1 ranks above the median.
    low, high = p - 2 + (n + 1) // 2, p - 2 + (n + 2) // 2  # from 0
    room = threads.once_a_thread(lambda: aligned(_BATCH * LANES // max(n, 4 * LANES * LANES) + LANES, padded(n)))

    def largest_in(directions: Doubles, piece: threads.Span) -> Doubles:
        largest, size = np.zeros(padded(n)), len(room()) // LANES * LANES
        for start in range(piece[0], piece[1], size):
            some = directions[start : min(start + size, piece[1])]
            samples, fits = np.matmul(some, data.by_column, out=room()[: len(some)]), np.empty((2, len(some)))
            locate_projections(samples, n, low, high, scratch_rows(*scratch_shape(n)), fits)
            largest_deviations(samples, n, fits, _ROUNDED_SPREAD, largest)
        return largest[:n]

    largest, count = np.zeros(n), 0
    for directions in batches:
        for found in threads.run(partial(largest_in, directions), threads.spans(len(directions), 2 * n, LANES)):
            np.maximum(largest, found, out=largest)
        count += len(directions)
    return largest * _normal_quantile((1 + (low + 1) / n) / 2), count


def _normal_quantile(level: float) -> float:
    """Abramowitz and Stegun's approximation 26.2.23. It has three digits, and is here only to reproduce R."""
    t = math.sqrt(-2 * math.log(1 - level))
    return t - (2.515517 + t * (0.802853 + t * 0.010328)) / (1 + t * (1.432788 + t * (0.189269 + t * 0.001308)))


def _weights(outlyingness: Doubles) -> Doubles:
    """1 up to an outlyingness of 0.8 and 0 from 1 on, joined smoothly by a cubic in its square."""
    place = (np.minimum(outlyingness, 1.0) ** 2 - _FULL_WEIGHT).clip(0.0) / (1 - _FULL_WEIGHT)
    return (1 - place) ** 2 * (1 + 2 * place)


def _weighted_scatter(data: Standardized, weights: Doubles) -> Scatter:
    """The centre by the weights, and the scatter by their squares."""
    require_regular(data, weights)
    rows, weights = data.columns[:, weights > 0], weights[weights > 0]
    mean = rows @ weights / weights.sum()
    root = (rows - mean[:, None]) * (weights / math.sqrt(weights @ weights))
    return Scatter.of_root(data, mean, root.T, is_near_singular=True)
