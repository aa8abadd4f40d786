"""The suite: every method on R's data sets, on hard input and on its own cases, and choosing among them."""

import fnmatch
from collections.abc import Iterable, Iterator, Sequence
from typing import TypeVar

import numpy as np

from harness.methods import all_methods
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.method import Gives, Options
from harness.model.samples import Samples
from harness.study.scenarios import paper_scenarios
from harness.suite.hard import hard_cases
from harness.truth.run import TruthCase
from r_bridge import RSession

Identified = TypeVar("Identified", Case, TruthCase)


def all_cases(r: RSession, estimators: Sequence[str] = ()) -> list[Case]:
    """The cases of these methods, or of all. The hard ones come first, so that R's hangs overlap with other work."""
    samples = Samples(r, paper_scenarios())
    methods = [method for name, method in all_methods().items() if name in estimators or not estimators]
    of_data = [method for method in methods if method.gives is not Gives.OTHER]
    cases = [case for method in of_data for case in hard_cases(method, samples)]
    cases += [case for method in of_data for case in _ordinary_cases(method, samples)]
    cases += [case for method in methods for case in method.own_cases(samples)]
    return list({case.id: case for case in cases}.values())


def _ordinary_cases(method: Spec, samples: Samples) -> Iterator[Case]:
    tables = [data for data in samples.tables.values() if data.values.shape[1] <= method.widest_table]
    if method.gives is Gives.SCALES:  # R would leave out each column's own missing values, and we whole rows
        tables = [Dataset(data.name, data.values[np.isfinite(data.values).all(axis=1)]) for data in tables]
    for reference in method.references:
        for sets, choices in ((tables, reference.on_all_tables), (samples.few, reference.on_a_few)):
            yield from (method.case(data, options, reference=reference.name) for data in sets for options in choices)


def select(cases: Iterable[Case], estimators: Sequence[str], patterns: Sequence[str], options: Options) -> list[Case]:
    """The cases of these estimators that have these options, and whose id is a pattern or contains one."""
    chosen = [
        case
        for case in cases
        if (not estimators or case.method.name in estimators)
        and all(case.options.get(name) == value for name, value in options.items())
    ]
    return with_ids(chosen, patterns) if patterns else chosen


def with_ids(cases: list[Identified], patterns: Sequence[str]) -> list[Identified]:
    """The cases whose id is one of the patterns or contains one."""
    ids = [case.id for case in cases]
    wanted: set[str] = set()
    for pattern in patterns:
        found = [pattern] if pattern in ids else fnmatch.filter(ids, f"*{pattern}*")
        if not found:
            raise UsageError(f"No chosen case fits --case {pattern}. `robconform validate --list` shows the ids.")
        wanted.update(found)
    return [case for case in cases if case.id in wanted]
