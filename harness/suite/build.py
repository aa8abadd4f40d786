"""Making cases, and choosing among them."""

import fnmatch
from collections.abc import Iterable, Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from harness.methods.catalogue import ESTIMATORS, inner_estimator
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from r_bridge import RSession

Options = dict[str, Any]


def make_case(reference: str, data: Dataset, options: Options | None = None, seed: int = 1, **more: Any) -> Case:
    """A case with the id estimator/reference/data/options, and /seed where the seed matters."""
    estimator, entry = next((e, r) for e in ESTIMATORS.values() for r in e.references if r.name == reference)
    options = entry.options | (options or {})
    parts = [estimator.name, reference, data.name, ",".join(_words(options)) or "default"]
    name, inner_options = inner_estimator(estimator.name, options)
    if ESTIMATORS[name].is_seeded and not isinstance(inner_options.get("nsamp"), str):
        parts.append(f"seed={seed}")
    return Case("/".join(parts), estimator.name, reference, data, options, seed, **more)


def _words(options: Mapping[str, Any]) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _words(value)
        else:
            yield name if isinstance(value, list) else f"{name}={value}"


def gaussian(r: RSession, n: int, p: int, seed: int = 1) -> np.ndarray:
    """set.seed(seed); matrix(rnorm(n * p), n)"""
    return r.call("gaussian_matrix", n=n, p=p, seed=seed).values["X"]


def select(cases: Iterable[Case], estimators: Sequence[str], patterns: Sequence[str], options: Options) -> list[Case]:
    """The cases of these estimators that have these options, and whose id is a pattern or contains one."""
    chosen = [
        case
        for case in cases
        if (not estimators or case.estimator in estimators)
        and all(case.options.get(name) == value for name, value in options.items())
    ]
    if not patterns:
        return chosen
    ids = [case.id for case in chosen]
    wanted: set[str] = set()
    for pattern in patterns:
        found = [pattern] if pattern in ids else fnmatch.filter(ids, f"*{pattern}*")
        if not found:
            raise UsageError(f"No chosen case fits --case {pattern}. `robconform validate --list` shows the ids.")
        wanted.update(found)
    return [case for case in chosen if case.id in wanted]
