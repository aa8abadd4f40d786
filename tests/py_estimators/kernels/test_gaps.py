"""The search for a gap, which R does not have, against its definition in plain NumPy."""

import numpy as np
import pytest

from py_estimators.core import group
from py_estimators.core.standardized import Standardized
from py_estimators.kernels.gaps import room_for_searches, search_gaps, trim, widest_gap
from py_estimators.kernels.weighting import Columns, weighting_space


def plain_gap(values, h, fewest, least_variance=0.0):
    ordered, n = np.sort(values), len(values)
    first = np.argmin(ordered[h - 1 :] - ordered[: n - h + 1])
    middle = (ordered[first] + ordered[first + h - 1]) / 2
    distances, gaps = np.sort(np.abs(values - middle)), []
    for k in range(h, n - fewest + 1):
        last, beyond = distances[k - 1], distances[k + (n - k) // 10]
        spread = max(np.mean(distances[:k] ** 2), least_variance) ** 0.5
        gaps.append(((beyond - last) / spread, middle, (last + beyond) / 2))
    return max(gaps)


def plain_trim(X, h):
    """The kept rows, the centred rows, the sums of products, and each row's leverage."""
    kept = np.ones(len(X), bool)
    while True:
        centred = X - X[kept].mean(axis=0)
        scatter = centred[kept].T @ centred[kept]
        leverages = np.sum(centred @ np.linalg.inv(scatter) * centred, axis=1)
        within = kept & (leverages * (kept.sum() - 1) <= 2 * X.shape[1] + 25)
        if not h <= within.sum() < kept.sum():
            return kept, centred, scatter, leverages
        kept = within


def plain_round(projections, is_two_sided, kept, centred):
    """Cut in two by the within-part sum of squares, and regress. Gives R², the new direction and the targets."""
    values = np.abs(projections) if is_two_sided else projections
    ordered = np.sort(values[kept])
    sizes, sums = np.arange(1, len(ordered)), ordered.cumsum()
    cut = ordered[np.argmax(sums[:-1] ** 2 / sizes + (sums[-1] - sums[:-1]) ** 2 / sizes[::-1])]
    targets = (values > cut) * (np.sign(projections) if is_two_sided else 1.0)
    targets = (targets - targets[kept].mean()) * kept
    direction, residual = np.linalg.lstsq(centred[kept], targets[kept])[:2]
    return 1 - residual[0] / (targets @ targets), direction, targets


def plain_search(X, h, fewest):
    kept, centred, scatter, leverages = plain_trim(X, h)
    spreads = np.sqrt(scatter.diagonal())
    axes = np.linalg.eigh(scatter / spreads / spreads[:, None])[1] * spreads[:, None]
    rows = leverages.argsort()[((np.arange(8) + 0.5) * kept.sum() / 8).astype(int)]
    starts, found = np.linalg.solve(scatter, np.column_stack([axes, scatter, centred[rows].T])).T, []
    for is_two_sided in (False, True):
        rounds = [plain_round(centred @ start, is_two_sided, kept, centred) for start in starts]
        for _, direction, _ in sorted(rounds, key=lambda each: -each[0])[:4]:
            targets = 0.0
            for _ in range(3):
                projections = centred @ direction - targets * leverages
                _, direction, targets = plain_round(projections, is_two_sided, kept, centred)
            gap, middle, reach = plain_gap(centred @ direction, h, fewest)
            found.append((gap, np.abs(centred @ direction - middle) > reach))
    return max(found, key=lambda each: each[0])


@pytest.mark.parametrize("least_variance", [1e-200, 2.0])
def test_the_widest_gap_is_that_of_its_definition(least_variance):
    rng = np.random.default_rng(0)
    for n in [*range(12, 60), 300]:
        values, h, fewest = rng.standard_t(2, n) + rng.uniform(-9, 9) * (rng.random(n) < 0.3), n // 2 + 1, 1 + n % 5
        found = widest_gap(np.sort(values), h, fewest, least_variance, np.empty(n))
        assert found == pytest.approx(plain_gap(values, h, fewest, least_variance))


@pytest.mark.parametrize("seed", range(24))
def test_the_search_is_that_of_its_definition(seed):
    rng, n, p = np.random.default_rng(seed), 90 + 7 * seed, 2 + seed % 7
    X = rng.standard_t(4, (n, p)) @ rng.normal(size=(p, p)) + seed % 4 * (rng.random((n, 1)) < 0.3)
    h, fewest = (n + p + 1) // 2, 5
    data, space, room = Standardized.robustly(X, h), weighting_space(n, p), room_for_searches(n, p)
    correlation, direction, is_beyond = np.empty((p, p)), np.empty(p), np.empty(n, bool)
    trim(data.by_column, np.arange(n), Columns(room.columns, n, data.floors), h, space, correlation)
    np.testing.assert_allclose(correlation, np.corrcoef(X[plain_trim(X, h)[0]].T)[::-1, ::-1], atol=1e-9)
    axes = np.ascontiguousarray(np.linalg.eigh(correlation)[1])
    gap = search_gaps(n, h, fewest, axes, space, room, direction, is_beyond)
    expected, beyond = plain_search(X, h, fewest)
    assert gap == pytest.approx(expected) == plain_gap(direction @ data.columns, h, fewest)[0]
    assert np.array_equal(is_beyond, beyond)


def found(n, size, gap):
    """What is found in one column, whose last `size` values lie so many standard deviations beyond the others."""
    body = np.sin(np.linspace(-1.4, 1.4, n - size)) ** 3
    edge = body.max() + gap * body.std() / np.sqrt((n - 2) / n)
    X = np.r_[body, edge + 1e-3 * np.sqrt(np.arange(size))][:, None]
    result = group.find_group(Standardized.robustly(X, n // 2 + 1), n // 2 + 1)
    return result and (int(result.outliers[-size:].sum()), result.is_remote, int(result.population.sum()))


@pytest.mark.parametrize(
    ("n", "size", "gap", "expected"),
    [
        (100, 20, 4.5, None),
        (100, 20, 5.5, (20, False, 0)),
        (100, 20, 13, (20, False, 0)),
        (100, 20, 15.5, (20, True, 0)),
        (35, 7, 7, (7, False, 0)),
        (34, 7, 7, None),
        (34, 7, 18, (7, True, 0)),
        (60, 5, 9, (5, False, 0)),
        (60, 4, 9, None),
        (200, 10, 9, (10, False, 0)),
        (200, 8, 9, None),
        (100, 42, 9, (42, False, 0)),
        (100, 43, 9, (0, True, 43)),
        (100, 43, 18, (43, True, 0)),
        (3000, 300, 4.5, None),
        (3000, 300, 5.5, (300, False, 0)),
    ],
)
def test_a_group_needs_the_stated_size_and_gap(n, size, gap, expected):
    assert found(n, size, gap) == expected


def test_the_step_of_a_lattice_is_the_median_one():
    columns = np.array([[0, 0, 0, 2, 2, 2, 4, 4, 4, 9], [1] * 10, range(10), [0, 0, 1, 1, 2, 2, 3, 3, 4, 5]], float)
    assert group.lattice_steps(columns).tolist() == [2, 0, 0, 0]


@pytest.mark.parametrize(("n", "count"), [(64, 8), (1000, 160), (333, 50)])
def test_a_sample_is_evenly_spaced_in_rank_of_distance(n, count):
    data = Standardized.robustly(np.random.default_rng(0).normal(size=(n, 1)), n // 2 + 1)
    ranks = ((np.arange(count) + 0.5) * n / count).astype(int)
    distances = np.abs(data.columns[0])
    np.testing.assert_allclose(distances[group.spread_evenly(data, count)], np.sort(distances)[ranks])
