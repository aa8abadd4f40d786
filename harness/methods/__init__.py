"""One spec for each method. A module or folder here that has `SPECS` is found by itself."""

import functools
import importlib
import pkgutil
from types import ModuleType
from typing import Any

from harness.evidence.known import LIMIT_OF_PLAIN_R, ROUNDING_IN_R, KnownDifference
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError
from harness.model.method import Options
from harness.model.tolerances import REASONS


def _modules() -> list[ModuleType]:
    return [importlib.import_module(found.name) for found in pkgutil.iter_modules(__path__, f"{__name__}.")]


@functools.cache
def all_methods() -> dict[str, Spec]:
    """Every spec by its name: estimators of scatter first, then of components, then the rest."""
    specs = [spec for module in _modules() for spec in getattr(module, "SPECS", ())]
    specs.sort(key=lambda spec: (spec.gives.value, not spec.is_default, not spec.usual_on, not spec.is_robust))
    return {spec.name: spec for spec in specs}


def method_named(name: str) -> Spec:
    """The spec for a name as a user might type it."""
    key = name.lower().replace("-", "_")
    if key not in all_methods():
        raise UsageError(f"There is no estimator {name!r}. Choose from: {', '.join(all_methods())}.")
    return all_methods()[key]


def method_of_candidate(name: str) -> Spec:
    """The method that a function or class of this name is known to compute, and otherwise the default one."""
    methods = all_methods().values()
    default = next(method for method in methods if method.is_default)
    return next((method for method in methods if name in (method.name, *method.other_names)), default)


def make_case(reference: str, data: Dataset, options: Options | None = None, seed: int = 1, **more: Any) -> Case:
    """A case of the method that has the reference of this name."""
    (method,) = (m for m in all_methods().values() if any(each.name == reference for each in m.references))
    return method.case(data, options, seed, reference, **more)


def r_packages() -> list[str]:
    """The R packages behind the references, apart from those that are part of R."""
    references = (reference for method in all_methods().values() for reference in method.references)
    names = dict.fromkeys(name for reference in references for name in (reference.package, *reference.also_needs))
    return [name for name in names if name and name not in ("base", "stats")]


def known_differences() -> dict[str, KnownDifference]:
    """Every known difference, by its code."""
    own = [known for method in all_methods().values() for known in method.known_differences]
    return {known.code: known for known in (*own, ROUNDING_IN_R, LIMIT_OF_PLAIN_R)}


def departures() -> dict[str, str]:
    """What each of our rules for leaving R's answer does, by its name."""
    return {departure.rule: departure.text for method in all_methods().values() for departure in method.departures}


def tolerance_reasons() -> dict[str, str]:
    """The reason for every tolerance, by its key."""
    tables = [method.reasons for method in all_methods().values()]
    tables += [getattr(module, "REASONS", {}) for module in _modules()]
    return REASONS | {key: reason for table in tables for key, reason in table.items()}
