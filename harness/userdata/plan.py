"""From the estimators and options that a user names to the cases to run."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from harness.methods import all_methods, method_named
from harness.methods.mrcd import WIDEST_IN_R
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.method import Gives, Method, Options

_NOT_OPTIONS = ("seed", "subset")


def usual_estimators(X: np.ndarray) -> list[str]:
    """The estimators to run on these data when the user names none."""
    n, p = X.shape
    usual = [name for name, method in all_methods().items() if ("wide" if p >= n else "tall") in method.usual_on]
    # R cannot check so wide an MRCD, and the simulation behind its flags would take many minutes.
    return [name for name in usual if name != "mrcd" or p <= WIDEST_IN_R]


def plan_cases(
    data: Dataset, estimators: Sequence[str], options: Mapping[str, Any], seed: int, time_limit: float
) -> list[Case]:
    """One case an estimator. An option is "mcd.alpha", or "alpha" if only one of the estimators has it."""
    methods = list(dict.fromkeys(map(method_named, estimators)))
    for method in methods:
        if method.gives is Gives.OTHER:
            raise UsageError(f"{method.name} is computed not from data but from other results, so a file has none.")
    inside = {method: inner[0] for method in methods if (inner := method.inner(_addressed_to(method, options)))}
    given: dict[Method, Options] = {method: {} for method in [*methods, *inside.values()]}
    for key, value in options.items():
        owner, option = _owner(key, list(given))
        given[owner][option] = value
    cases = []
    for method in methods:
        own = {**method.usual_options, **given[method]}
        if method in inside and given[inside[method]]:
            own = method.with_options(own, given[inside[method]])
        cases.append(Case(method.name, method, method.reference_for(own), data, own, seed, time_limit))
    return cases


def options_of(case: Case) -> Options:
    """The options from which `plan_cases` makes this case when it is the only one."""
    own = {f"{case.id}.{name}": value for name, value in case.options.items() if not isinstance(value, dict)}
    if inner := case.method.inner(case.options):
        own |= {f"{inner[0].name}.{name}": value for name, value in inner[1].items()}
    return own


def _addressed_to(method: Method, options: Mapping[str, Any]) -> Options:
    return {key.removeprefix(f"{method.name}."): value for key, value in options.items()}


def _keywords(method: Method) -> list[str]:
    return [option for option in method.parameters if option not in _NOT_OPTIONS]


def _owner(key: str, methods: list[Method]) -> tuple[Method, str]:
    prefix, _, option = key.rpartition(".")
    asked = [method_named(prefix)] if prefix else methods
    owners = [method for method in asked if method in methods and option in _keywords(method)]
    if len(owners) > 1:
        raise UsageError(f"Say whose option {option} is: {' or '.join(f'{each.name}.{option}' for each in owners)}.")
    if not owners:
        known = "; ".join(f"{method.name}: {', '.join(_keywords(method)) or 'none'}" for method in methods)
        raise UsageError(f"The chosen estimators have no option {key!r}. Their options are {known}.")
    return owners[0], option
