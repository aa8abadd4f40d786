"""Someone else's implementation as a side: a function f(X, seed), or a scikit-learn covariance class."""

import atexit
import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable, Collection, Mapping
from dataclasses import dataclass, fields
from pathlib import Path
from typing import Any

import numpy as np

from harness.execution.runner import TaskFailure, Worker
from harness.methods import method_of_candidate
from harness.model.case import Case
from harness.model.errors import UsageError
from harness.model.fields import Fields
from harness.model.method import Method
from harness.model.outcome import Outcome, Side, attempt
from py_estimators import Estimate, PCAResult

IMPORT_LIMIT = 120.0
SKLEARN_ATTRIBUTES = {
    "location_": "center",
    "covariance_": "covariance",
    "dist_": "distances",
    "raw_location_": "raw_center",
    "raw_support_": "subset",
    "support_": "weights",
}
RESULT_KEYS = {field.name for result in (Estimate, PCAResult) for field in fields(result)}

_worker = Worker()
atexit.register(_worker.stop)


@dataclass(frozen=True)
class Candidate(Side):
    """A "MODULE:NAME" runs in a process of its own, so a hang or a crash costs one case. A callable runs in this one.

    A case's options go to the parameters of the same name. If one has no such parameter, the case is not run,
    unless the option is among those `built_in`.
    """

    target: str | Callable[..., Any]
    built_in: Collection[str] = ()
    time_limit: float | None = None  # by default the case's, but at least a minute

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else getattr(self.target, "__name__", repr(self.target))

    @property
    def method(self) -> Method:
        """The method that its name is known to stand for, and otherwise the default one."""
        return method_of_candidate(self.name.rpartition(":")[2])

    def check(self) -> None:
        """Raise UsageError unless it can be imported and called."""
        if not isinstance(self.target, str) and not callable(self.target):
            raise UsageError(f"The candidate must be a function or a class, and {self.name} is neither.")
        if isinstance(self.target, str):
            _worker.submit(_check_import, self.target)
            if failure := _worker.result(IMPORT_LIMIT):
                raise UsageError(
                    f"The candidate {self.target} could not be loaded: {failure.message}\n"
                    "Give MODULE:NAME, where MODULE is installed or is a file in the current folder (without .py)."
                )

    def run(self, case: Case) -> Outcome:
        if not isinstance(self.target, str):
            return self._run_here(case)
        if _worker.child is None:
            self.check()  # importing is not part of a case's time
        _worker.submit(self._run_here, case)
        result = _worker.result(self.time_limit or max(case.time_limit, 60))
        return Outcome(None, "error", result.message) if isinstance(result, TaskFailure) else result

    def _run_here(self, case: Case) -> Outcome:
        target = _load(self.target) if isinstance(self.target, str) else self.target
        parameters = inspect.signature(target).parameters
        options = dict(case.method.python_options(case.options))
        if not any(parameter.kind is parameter.VAR_KEYWORD for parameter in parameters.values()):
            if lacking := [name for name in options if name not in parameters and name not in self.built_in]:
                return Outcome(None, "unsupported", f"The candidate cannot be given {', '.join(lacking)}.")
            options = {name: value for name, value in options.items() if name in parameters}

        options |= {name: case.seed for name in ("seed", "random_state") if name in parameters}
        X = case.data.values.copy()  # it may write to its input
        arguments = [f"{name}={value!r}" for name, value in options.items()]
        name = self.name.rpartition(":")[2]
        if inspect.isclass(target):
            call = f"{name}({', '.join(arguments)}).fit(X)"
            return attempt(lambda: _read(_fitted_fields(target(**options), X), case), call)
        second = list(parameters.values())[1:2]
        by_position = [case.seed for p in second if p.name not in options and _is_required(p)]
        call = f"{name}({', '.join(['X', *map(str, by_position), *arguments])})"
        return attempt(lambda: _read(target(X, *by_position, **options), case), call)


def _read(result: Any, case: Case) -> Fields:
    """The fields of a result. A misspelt one is an error: it would go unchecked, and the others could pass."""
    schema = case.method.schema
    if isinstance(result, Mapping) and (stray := [key for key in result if key not in {*schema, *RESULT_KEYS}]):
        raise TypeError(f"there is no field {stray[0]!r}. Leave it out, or name it as one of {', '.join(schema)}")
    return case.method.read(result, case)


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind <= parameter.VAR_POSITIONAL


def _fitted_fields(model: Any, X: np.ndarray) -> dict[str, Any]:
    """raw_covariance_ is left out: scikit-learn's has no consistency factor, so it is another quantity than R's."""
    model.fit(X)
    fields = {name: getattr(model, attribute, None) for attribute, name in SKLEARN_ATTRIBUTES.items()}
    return fields | {"h": None if fields["subset"] is None else np.count_nonzero(fields["subset"])}


@functools.cache
def _load(target: str) -> Callable[..., Any]:
    if ":" not in target:
        raise ValueError("its name has no colon")
    sys.path.insert(0, str(Path.cwd()))
    loaded = pkgutil.resolve_name(target)
    if not callable(loaded):
        raise TypeError("it is not a function or a class")
    return loaded


def _check_import(target: str) -> None:
    _load(target)
