"""Someone else's implementation as a side: a function f(X, seed), or a scikit-learn covariance class."""

import atexit
import functools
import inspect
import pkgutil
import sys
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np

from harness.case import Case
from harness.errors import UsageError
from harness.outcome import Outcome, attempt
from harness.runner import TaskFailure, Worker

IMPORT_LIMIT = 120.0
SKLEARN_ATTRIBUTES = {
    "location_": "center",
    "covariance_": "covariance",
    "dist_": "distances",
    "raw_location_": "raw_center",
    "raw_support_": "subset",
    "support_": "weights",
}

_worker = Worker()
atexit.register(_worker.stop)


@dataclass(frozen=True)
class Candidate:
    """A "MODULE:NAME" runs in a process of its own, so a hang or a crash costs one case. A callable runs in this one.

    A case's options go to the parameters of the same name. If one has no such parameter, the case is not run.
    """

    target: str | Callable[..., Any]
    fixed: dict[str, Any] = field(default_factory=dict)  # options that it always has, without being told
    time_limit: float | None = None  # by default the case's, but at least a minute

    @property
    def name(self) -> str:
        return self.target if isinstance(self.target, str) else getattr(self.target, "__name__", repr(self.target))

    def check(self) -> None:
        """Raise UsageError unless it can be imported."""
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
        options = {name: value for name, value in case.options.items() if name not in self.fixed}
        lacking = [name for name in options if name not in parameters]
        lacking += [name for name, value in self.fixed.items() if case.options.get(name) != value]
        if lacking or options.get("scale") == "double_qn":
            return Outcome(None, "unsupported", f"The candidate cannot be given {', '.join(lacking or ['scale'])}.")

        options |= {name: case.seed for name in ("seed", "random_state") if name in parameters}
        X = case.data.values.copy()  # it may write to its input
        arguments = [f"{name}={value!r}" for name, value in options.items()]
        name = self.name.rpartition(":")[2]
        if inspect.isclass(target):
            return attempt(lambda: _fitted_fields(target(**options), X), f"{name}({', '.join(arguments)}).fit(X)")
        second = list(parameters.values())[1:2]
        by_position = [case.seed for p in second if p.name not in options and _is_required(p)]
        call = f"{name}({', '.join(['X', *map(str, by_position), *arguments])})"
        return attempt(lambda: target(X, *by_position, **options), call)


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind <= parameter.VAR_POSITIONAL


def _fitted_fields(model: Any, X: np.ndarray) -> dict[str, Any]:
    """raw_covariance_ is left out: scikit-learn's has no consistency factor, so it is another quantity than R's."""
    model.fit(X)
    fields = {name: getattr(model, attribute, None) for attribute, name in SKLEARN_ATTRIBUTES.items()}
    return fields | {"h": None if fields["subset"] is None else np.count_nonzero(fields["subset"])}


@functools.cache
def _load(target: str) -> Callable[..., Any]:
    sys.path.insert(0, str(Path.cwd()))
    loaded = pkgutil.resolve_name(target)
    if not callable(loaded):
        raise TypeError("it is not a function or a class")
    return loaded


def _check_import(target: str) -> None:
    _load(target)
