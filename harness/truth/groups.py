"""The checks of discriminant rules and of tests, whose data have groups."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np

from harness.model.guarantees import LevelGuarantees, RuleGuarantees
from harness.truth.checks import REMOTE, Check, Measure, Subject, around, at_least
from harness.truth.populations import Normal

FAMILIES = ("error", "size", "power")  # with which the names of these checks begin
_POPULATION = Normal.correlated(3)
_LEVEL, _LEVEL_SLACK = 0.05, 0.01  # the slack allows for a test's approximate distribution
_POWER = 0.9
_MOST_EXCESS_ERROR = 0.025
_SITUATIONS = {
    "clean": "",
    "outliers": ", a fifth of them outliers",
    "dummies": ", a fifth of them outliers, with two dummies among the columns",
    "small-group": ", a fifth of them outliers, beside a group of four",
}


def checks_of_groups(promised: RuleGuarantees | LevelGuarantees) -> Iterator[Check]:
    """All the checks of these guarantees."""
    if isinstance(promised, RuleGuarantees):
        for name, words in _SITUATIONS.items():
            claim = f"The error rate beyond the least possible one, from two groups of 100 rows{words}"
            yield Check(f"error/{name}", claim, partial(_excess_error, promised.is_quadratic, name))
        return
    for method, size in promised.sizes.items():
        for share in (0.0, 0.1) if method == "mcd" else (0.0,):
            name, words = (f"{method}-outliers", ", a tenth of them outliers") if share else (method, "")
            claim = f"The share of true hypotheses that {method!r} rejects at 5%, from 90 rows{words}"
            yield Check(f"size/{name}", claim, partial(_size, promised.groups, method, share, size))
            claim = f"The share of plainly false hypotheses that {method!r} rejects at 5%, from 90 rows{words}"
            yield Check(f"power/{name}", claim, partial(_power, promised.groups, method, share))


def _classes(
    rng: np.random.Generator, sizes: list[int], is_quadratic: bool, has_dummies: bool
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Rows, their groups, and the logarithm of each row's true density in each group, but for a constant."""
    groups, count = np.repeat(np.arange(len(sizes)), sizes), len(sizes)
    centers = np.array([[0, 0, 0], [3, 0, 0], [0, 5, 0]])[:count]
    spreads, rates = np.array([1, 2 if is_quadratic else 1, 1])[:count], np.array([0.2, 0.6, 0.2])[:count]
    white = centers[groups] + spreads[groups, None] * rng.standard_normal((len(groups), 3))
    densities = -np.square(white[:, None] - centers).sum(axis=2) / spreads**2 / 2 - 3 * np.log(spreads)
    dummies = rng.random((len(groups), 2 * has_dummies)) < rates[groups, None]
    densities += np.log(np.where(dummies[:, :, None], rates, 1 - rates)).sum(axis=1)
    return np.column_stack([white @ _POPULATION.root, dummies]), groups, densities


def _excess_error(is_quadratic: bool, situation: str, subject: Subject, rng: np.random.Generator) -> Measure:
    assert subject.result
    sizes, excesses = [100, 100, *[4] * (situation == "small-group")], []
    for _ in range(20):
        X, groups, _ = _classes(rng, sizes, is_quadratic, situation == "dummies")
        if situation != "clean":  # far beyond the other group, where they turn a classical rule round
            X[:20, :3] += REMOTE * _POPULATION.root[0]
            X[100:120, :3] -= REMOTE * _POPULATION.root[0]
        new, actual, densities = _classes(rng, [10 * size for size in sizes], is_quadratic, situation == "dummies")
        best = (densities + np.log(sizes)).argmax(axis=1)
        excesses.append(np.mean(subject.result(X, groups=groups).predict(new) != actual) - np.mean(best != actual))
    return Measure(float(np.mean(excesses)), high=_MOST_EXCESS_ERROR)


def _rejections(
    groups: int, method: str, share: float, shift: float, count: int, subject: Subject, rng: np.random.Generator
) -> list[bool]:
    """The first group is shifted by that many standard deviations, and has all the outliers."""
    assert subject.result
    n, rejections = 90, []
    keywords: dict[str, Any] = {"method": method} | ({"groups": np.arange(n) // (n // groups)} if groups > 1 else {})
    for _ in range(count):
        X = _POPULATION.with_outliers(rng, n, int(share * n), "shifted", REMOTE)
        X[: n // groups] += shift * _POPULATION.root[0]
        if groups > 1 and method == "mcd" and "null" not in keywords:
            keywords["null"] = subject.result(X, n_simulations=800, **keywords).null
        rejections.append(subject.result(X, **keywords).p_value < _LEVEL)
    return rejections


def _size(groups: int, method: str, share: float, size: float, subject: Subject, rng: np.random.Generator) -> Measure:
    return around(np.array(_rejections(groups, method, share, 0.0, 800, subject, rng), float), size, _LEVEL_SLACK)


def _power(groups: int, method: str, share: float, subject: Subject, rng: np.random.Generator) -> Measure:
    shift = 0.55 if groups == 1 else 1.4
    return at_least(_rejections(groups, method, share, shift, 60, subject, rng), _POWER)
