"""The checks of a method's guarantees. Each fits seeded samples, and has bounds from its Monte Carlo error."""

import math
from collections.abc import Callable, Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from scipy.special import bdtrc

from harness.model.fields import Fields
from harness.model.guarantees import Guarantees
from harness.truth.populations import GROUPS, Normal
from py_estimators import outlier_test

STANDARD_ERRORS = 4.0  # a sound method then fails one check in 16,000
_FALSE_ALARM = 1e-4  # the same, for a count
_CALIBRATION_ERROR = 0.0015  # the standard error of the simulation behind `outlier_test`

_SIZES = ((100, 2), (100, 5), (200, 10), (200, 20), (300, 50))
_SHARES = (0.1, 0.25, 0.4)
NEAR, REMOTE = 10, 30  # standard deviations
_RESISTED_IF_REMOTE = 0.99  # the least share of the samples
_LARGEST_GROUP = 0.45
_EXPLODED = 10  # times the true variance


class Subject(NamedTuple):
    """The method under test: its answer to a table, and for one of ours the result itself, given any keywords."""

    answer: Callable[[np.ndarray], Fields]
    result: Callable[..., Any] | None = None


class Measure(NamedTuple):
    """A measured value, and the range in which the guarantee puts it."""

    value: float
    low: float = -math.inf
    high: float = math.inf


class Check(NamedTuple):
    """`name` is its place under truth/, and `claim` says in words what is measured."""

    name: str
    claim: str
    measure: Callable[[Subject, np.random.Generator], Measure]


def checks_for(promised: Guarantees, is_ours: bool) -> Iterator[Check]:
    """All the checks of these guarantees."""
    for p in (2, 10):
        claim = f"The variance of normal data, as a share of the true one, at 2,000 by {p}"
        yield Check(f"consistency/p={p}", claim, partial(_variance, promised, p))
    yield Check(
        "efficiency", "The efficiency beside the classical estimate, at 500 by 5", partial(_efficiency, promised)
    )
    yield Check("equivariance", f"The change in the fit under {promised.follows}", partial(_equivariance, promised))
    for kind in GROUPS if promised.breakdown else ():
        for distance in (NEAR, REMOTE) if promised.finds_groups else (REMOTE,) * (kind == "radial"):
            claim = f"The share of samples in which it resists {kind} outliers {distance} standard deviations out"
            yield Check(f"resistance/{kind}-{distance}", claim, partial(_resistance, promised, kind, distance))
    if promised.breakdown:
        claim = "The share of samples in which it resists as many outliers as it can, 1,000 standard deviations out"
        yield Check("resistance/breakdown", claim, partial(_breakdown, promised))
    for kind in promised.takes_columns:
        claim = f"The share of regular rows that {kind} columns add to its flags, while it flags each outlier"
        yield Check(f"columns/{kind}", claim, partial(_added_flags, promised, kind))
    for rows in ("fitted", "new") if promised.is_calibrated and is_ours else ():
        claim = f"The share of regular {rows} rows that outlier_test flags at a level of 0.025, at 100 by 5"
        yield Check(f"level/{rows}", claim, partial(_level, rows == "new"))


def around(values: list[float] | np.ndarray, expected: float, slack: float = 0.0) -> Measure:
    """The mean of independent values, which must be `expected` but for its standard error and the slack."""
    margin = slack + STANDARD_ERRORS * float(np.std(values, ddof=1)) / math.sqrt(len(values))
    return Measure(float(np.mean(values)), expected - margin, expected + margin)


def at_least(successes: list[bool], rate: float) -> Measure:
    """The share of successes, which must not be lower than chance makes it at this rate."""
    count = len(successes)
    allowed = next(failures for failures in range(count + 1) if bdtrc(failures, count, 1 - rate) < _FALSE_ALARM)
    return Measure(float(np.mean(successes)), 1 - allowed / count - 1e-12)


def _variance(promised: Guarantees, p: int, subject: Subject, rng: np.random.Generator) -> Measure:
    population, ratios = Normal.correlated(p), []
    for _ in range(12):
        answer = subject.answer(population.sample(rng, 2000))
        if "covariance" in answer:
            ratios.append(np.trace(np.linalg.solve(population.covariance, answer["covariance"])) / p)
        else:
            ratios.append(answer["eigenvalues"][0] / np.linalg.eigvalsh(population.covariance)[-1])
    return around(ratios, promised.variance(p) if promised.variance else 1.0, promised.bias)


def _efficiency(promised: Guarantees, subject: Subject, rng: np.random.Generator) -> Measure:
    """The ratio of mean squared errors: of the correlations, or of the direction of the first component."""
    population, errors = Normal(np.diag([3.0, 1.5, 1.2, 1.0, 1.0])), []
    for _ in range(100):
        X = population.sample(rng, 500)
        answer, classical = subject.answer(X), np.cov(X.T)
        if "covariance" in answer:
            errors.append([_squared_correlations(matrix) for matrix in (classical, answer["covariance"])])
        else:
            errors.append(
                [1 - axis[0] ** 2 for axis in (np.linalg.eigh(classical)[1][:, -1], answer["components"][:, 0])]
            )
    means = np.mean(errors, axis=0)
    relative_error = np.std(np.divide(errors, means) @ [1, -1], ddof=1) / math.sqrt(len(errors))  # by the delta method
    return Measure(means[0] / means[1], promised.efficiency * math.exp(-STANDARD_ERRORS * relative_error))


def _squared_correlations(covariance: np.ndarray) -> float:
    return float(np.square(np.triu(covariance, 1)).dot(1 / covariance.diagonal()) @ (1 / covariance.diagonal()))


def _equivariance(promised: Guarantees, subject: Subject, rng: np.random.Generator) -> Measure:
    """The largest change in a row's distance, relative to the distance or to 1."""
    changes = []
    for n, p in ((60, 2), (150, 6), (700, 4)):
        X = Normal.correlated(p).with_outliers(rng, n, n // 10, "shifted", REMOTE)
        maps = {
            "any linear map": np.linalg.qr(rng.standard_normal((p, p)))[0] * rng.uniform(2, 9, p),
            "each column's unit": np.diag(10.0 ** rng.uniform(-3, 3, p)),
            "a common unit": 37.0 * np.eye(p),
        }
        before, after = (_distances(subject.answer(rows), rows) for rows in (X, X @ maps[promised.follows] + 100))
        changes.append(np.max(np.abs(after - before) / np.maximum(before, 1)))
    return Measure(float(np.max(changes)), high=1e-5)


def _distances(answer: Fields, X: np.ndarray) -> np.ndarray:
    if "covariance" not in answer:
        return answer["score_distances"]
    offsets = X - answer["center"]
    return (np.linalg.solve(answer["covariance"], offsets.T).T * offsets).sum(axis=1)


def _resists(answer: Fields, population: Normal, count: int) -> bool:
    """Whether it flags nine tenths of the first rows, and neither its centre nor its spread has been carried off."""
    variance = answer["eigenvalues"][0] if "eigenvalues" in answer else np.linalg.eigvalsh(answer["covariance"])[-1]
    is_bounded = variance < _EXPLODED * np.linalg.eigvalsh(population.covariance)[-1]
    return bool(answer["outliers"][:count].mean() >= 0.9 and population.distance(answer["center"]) < 1 and is_bounded)


def _largest_share(promised: Guarantees, kind: str) -> float:
    return promised.breakdown if kind == "radial" else _LARGEST_GROUP


def _resistance(promised: Guarantees, kind: str, distance: int, subject: Subject, rng: np.random.Generator) -> Measure:
    outcomes = []
    for n, p in _SIZES:
        population = Normal.correlated(p)
        for share in (share for share in _SHARES if share <= _largest_share(promised, kind)):
            X = population.with_outliers(rng, n, int(share * n), kind, distance)
            outcomes.append(_resists(subject.answer(X), population, int(share * n)))
    return at_least(outcomes, promised.finds_groups if distance == NEAR else _RESISTED_IF_REMOTE)


def _breakdown(promised: Guarantees, subject: Subject, rng: np.random.Generator) -> Measure:
    outcomes = []
    for n, p in ((200, 2), (400, 5), (1000, 10)):
        population = Normal.correlated(p)
        for kind in GROUPS if promised.finds_groups else ("radial",):
            count = int(_largest_share(promised, kind) * n)
            X = population.with_outliers(rng, n, count, kind, 1000)
            outcomes.append(_resists(subject.answer(X), population, count))
    return Measure(float(np.mean(outcomes)), 1.0)


def _dummies(rng: np.random.Generator, X: np.ndarray, violations: np.ndarray) -> np.ndarray:
    return rng.random((len(X), 5)) < [0.5, 0.3, 0.3, 0.1, 0.03]


def _zero_inflated(rng: np.random.Generator, X: np.ndarray, violations: np.ndarray) -> np.ndarray:
    return rng.gamma(4, size=(len(X), 2)) * (rng.random((len(X), 2)) < 0.35)


def _total(rng: np.random.Generator, X: np.ndarray, violations: np.ndarray) -> np.ndarray:
    violations[-len(X) // 20 :] = True
    return (X.sum(axis=1) + violations * rng.uniform(2, 4, len(X)))[:, None]


_LEFT_OUT = {"dummy": _dummies, "zero-inflated": _zero_inflated, "total": _total}


def _added_flags(promised: Guarantees, kind: str, subject: Subject, rng: np.random.Generator) -> Measure:
    """A missed outlier or violation counts as if every regular row were flagged."""
    population, n, added = Normal.correlated(3), 400, []
    for share in (0.0, 0.0, 0.08, 0.08, min(0.35, promised.breakdown)):
        X, is_wrong = population.with_outliers(rng, n, int(share * n), "shifted", 1000), np.arange(n) < int(share * n)
        violations = np.zeros(n, bool)
        flags = subject.answer(np.column_stack([X, _LEFT_OUT[kind](rng, X, violations)]))["outliers"]
        is_wrong |= violations
        alone = subject.answer(X)["outliers"]
        added.append(flags[~is_wrong].mean() - alone[~is_wrong].mean() if flags[is_wrong].all() else 1.0)
    return Measure(float(np.max(added)), high=STANDARD_ERRORS * math.sqrt(2 * 0.025 / n))


def _level(of_new_rows: bool, subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    population, shares = Normal.correlated(5), []
    for _ in range(150):
        fit = subject.result(population.sample(rng, 100))
        shares.append(outlier_test(fit, population.sample(rng, 100) if of_new_rows else None).outliers.mean())
    return around(shares, 0.025, 2 * _CALIBRATION_ERROR)
