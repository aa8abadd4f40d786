"""The iterations that start from the MVE: the bisquare and Rocke S-estimates, and the constrained M-estimate.

The data are whitened by the start, so each begins at the origin with the identity. It leaves its last weights and fit
in `space`, and returns the rounds of reweighting that it took, or 0 if the estimate became singular.
The tolerances and limits are rrcov's. They stop well short of convergence, so the answer depends on them.
"""

import math

from .biweight import NORMAL_MAD, mean_loss, measure_by_shape, median_distance, weigh
from .buffers import Doubles
from .fitting import clear, factorize
from .jit import inlined, inner, kernel
from .roots import find_root
from .selection import median, ranked
from .simd import LANES, count, first, full, load, square_root, store, total, where
from .weighting import Columns, Space, fit_weighted, measure_all

_MOST_ROUNDS = 120
_SETTLED_SCALE = 1e-5  # a relative change
_SETTLED_WEIGHTS = 1e-3  # a change, as a share of the largest weight
_BISQUARE_TUNING = 1.56
_SOLVED_SCALE, _MOST_SCALE_STEPS = 1e-4, 200
_BLENDS = 10
_MOST_WIDENINGS = 40  # of the bracket of Rocke's scale, each by a factor of ten


@inner
def _start(data: Columns, space: Space) -> None:
    p = len(data.values)
    clear(space.fit)
    for j in range(p):
        space.fit[p + 1, j] = 1.0
    measure_all(data, space)


@inner
def _bisquare_precision(n: int, space: Space) -> float:
    """1 / (1.56·s)², for the scale s at which the mean loss is a half."""
    precision = (NORMAL_MAD / _BISQUARE_TUNING / median_distance(n, space)) ** 2
    for _ in range(_MOST_SCALE_STEPS):
        squared_step = 2.0 * mean_loss(space.distances, n, precision)[0]
        precision /= squared_step
        if not abs(math.sqrt(squared_step) - 1.0) > _SOLVED_SCALE:
            break
    return precision


@kernel
def iterate_bisquare(data: Columns, space: Space) -> tuple[int, float]:
    """The bisquare S-estimate: in turn, solve for the scale s at which the mean loss is 1/2, and refit the shape.

    The loss and the weights are those of `biweight`, with c = 1.56. Also returns (c·s)², the squared distance under the
    last fit from which a row has no weight.
    """
    _start(data, space)
    precision, rounds = _bisquare_precision(data.n, space), 0
    while rounds < _MOST_ROUNDS:
        weigh(space.distances, data.n, precision, space.roots)
        if fit_weighted(data, space):
            return 0, 0.0
        measure_by_shape(data, space)
        previous, precision, rounds = precision, _bisquare_precision(data.n, space), rounds + 1
        if abs(math.sqrt(previous / precision) - 1.0) <= _SETTLED_SCALE:
            break
    return rounds, 1.0 / precision


@inlined
def _in_band(distances: Doubles, row: int, scale: float, width: float) -> Doubles:
    """The place of each squared distance in the band scale·(1 ± width), from -1 to 1."""
    place = load(distances, row, LANES) * (1.0 / (scale * width)) - 1.0 / width
    return where(place < 1.0, where(place > -1.0, place, -1.0), 1.0)


@inner
def _excess_loss(scale: float, unit: float, distances: Doubles, n: int, width: float, wanted: float) -> float:
    losses = full(0.0, LANES)
    for row in range(0, n, LANES):
        place = _in_band(distances, row, scale / unit, width)
        losses += where(first(n - row, LANES), 0.5 + place * (0.75 - 0.25 * place * place), 0.0)
    return total(losses) / n - wanted


@inner
def _rocke_scale(data: Columns, width: float, unit: float, space: Space) -> float:
    """The scale of the distances in `space`. The root finder's absolute tolerance applies to `unit` times it."""
    n = data.n
    arguments = (unit, space.distances, n, width, (1.0 - len(data.values) / n) / 2)
    middle = unit * median(space.distances, n, None, space.spare)
    low, high = middle / 100, middle * 10
    for _ in range(_MOST_WIDENINGS):
        if _excess_loss(low, *arguments) < 0.0:
            low /= 10
        elif _excess_loss(high, *arguments) > 0.0:
            high *= 10
        else:
            return find_root(_excess_loss, low, high, arguments) / unit
    return 0.0


@inner
def _measure_blend(data: Columns, old: Doubles, new: Doubles, share: float, space: Space) -> None:
    """Fit the blend of two means and shapes, measure the rows by it, and leave it in `space.moments`."""
    p, blend = len(data.values), space.moments
    clear(blend)
    blend[p, p] = 2.0  # as the moments of two rows about their mean, whose covariance then has the divisor 1
    for i in range(p):
        for j in range(i + 1):
            blend[i, j] = (1.0 - share) * old[i, j] + share * new[i, j]
    factorize(blend, data.floors, space.remainder, space.fit)
    for j in range(p):
        space.fit[p, j] = blend[p, j] = (1.0 - share) * old[p, j] + share * new[p, j]
    size = math.exp(measure_by_shape(data, space) / p)
    for i in range(p):
        for j in range(i + 1):
            blend[i, j] /= size


@inner
def _weigh_band(n: int, scale: float, width: float, space: Space) -> int:
    """Write the roots of Rocke's weights, and return how many rows have weight."""
    in_band = 0
    for row in range(0, n, LANES):
        place = _in_band(space.distances, row, scale, width)
        root = where(first(n - row, LANES), square_root(1.0 - place * place), 0.0)
        store(space.roots, row, root)
        in_band += count(root > 0.0)
    return in_band


@inner
def _keep_scatter(moments: Doubles, divisor: float, out: Doubles) -> None:
    """The weighted rows' mean, and their sums of squares and products over the divisor."""
    p = len(out) - 1
    for i in range(p):
        out[p, i] = moments[p, i] / moments[p, p]
        for j in range(i + 1):
            out[i, j] = (moments[i, j] - out[p, i] * moments[p, j]) / divisor


@inlined
def _copy_shape(source: Doubles, target: Doubles) -> None:
    for i in range(len(target)):
        for j in range(len(target) - 1):
            target[i, j] = source[i, j]


@kernel
def iterate_rocke(
    data: Columns, width: float, unit: float, old: Doubles, new: Doubles, space: Space
) -> tuple[int, float]:
    """Rocke's S-estimate: in turn, solve for the scale s of the squared distances d², and refit. Also returns s.

    With v = (d² / s - 1) / `width`, clipped to [-1, 1], a row has the loss 1/2 + v(3 - v²) / 4 and the weight 1 - v².
    The scale makes the mean loss (1 - p / n) / 2.

    Parameters
    ----------
    unit
        The root finder's absolute tolerance applies to `unit` times s.
    old, new : (p + 1, p)
        Each holds a shape's lower triangle, then a mean. `old` must hold the start, and `new` is scratch space.
    """
    _start(data, space)
    p, scale, rounds = len(data.values), _rocke_scale(data, width, unit, space), 0
    while rounds < _MOST_ROUNDS:
        previous, rounds, in_band = scale, rounds + 1, _weigh_band(data.n, scale, width, space)
        is_singular = fit_weighted(data, space)
        if not scale > 0.0 or (is_singular and 2 * in_band > data.n):
            return 0, 0.0
        if not in_band:  # the loss is then flat, and the last fit stands
            _copy_shape(old, new)
        elif is_singular:  # it has no shape, so rrcov takes the sum of squares under the weights 3(1 - v²) / (4·width)
            _keep_scatter(space.moments, 4.0 * width / (3.0 * unit), new)
        else:
            freedom = max(space.moments[p, p] - 1.0, 1.0)
            _keep_scatter(space.moments, freedom * math.exp(measure_by_shape(data, space) / p), new)
            scale = _rocke_scale(data, width, unit, space)
        if previous - scale > _SETTLED_SCALE * previous:
            _copy_shape(new, old)
            continue
        # The weights are not monotone, so a full step need not lower the scale. A shorter one may.
        scale, best_share = previous, 0.0
        for step in range(1, _BLENDS + 1 - is_singular):
            _measure_blend(data, old, new, step / _BLENDS, space)
            blended = _rocke_scale(data, width, unit, space)
            if blended < scale:
                scale, best_share = blended, step / _BLENDS
        _measure_blend(data, old, new, best_share, space)
        _copy_shape(space.moments, old)
        if previous - scale <= _SETTLED_SCALE * previous:
            break
    return rounds, scale


@kernel
def iterate_translated_biweight(
    data: Columns, inner_radius: float, outer_radius: float, h: int, quantile: float, space: Space
) -> tuple[int, float]:
    """The constrained M-estimate. Also returns what the last fit's covariance must be multiplied by.

    Each round scales the squared distances d² so that the h-th smallest is `quantile`. A row then has the weight
    w = (1 - t²)², where t = (d - `inner_radius`) / (`outer_radius` - `inner_radius`), clipped to [0, 1]. The estimate
    of scatter is p·Σw(x - μ)(x - μ)' / Σwd².
    """
    n, p, roots = data.n, len(data.values), space.roots
    _start(data, space)
    for row in range(0, n, LANES):
        store(roots, row, where(first(n - row, LANES), 1.0, 0.0))
    rounds, change, largest, weighted_distances = 0, 1.0, 0.0, 0.0
    while rounds < _MOST_ROUNDS and change > _SETTLED_WEIGHTS * largest:
        factor = quantile / ranked(space.distances, n, None, h - 1, space.spare)[0]
        change = largest = weighted_distances = 0.0
        for row in range(n):
            distance = math.sqrt(space.distances[row] * factor)
            root = 1.0 if distance <= inner_radius else 0.0
            if inner_radius < distance < outer_radius:
                root = 1.0 - ((distance - inner_radius) / (outer_radius - inner_radius)) ** 2
            if root > 0.0:
                weighted_distances += (root * distance) ** 2
            change, largest = max(change, abs(root**2 - roots[row] ** 2)), max(largest, root**2)
            roots[row] = root
        if fit_weighted(data, space):
            return 0, 0.0
        measure_all(data, space)
        rounds += 1
    return rounds, p * max(space.moments[p, p] - 1.0, 1.0) / weighted_distances
