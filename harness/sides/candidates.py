"""Someone else's implementation as a side: a function f(X, seed), or a scikit-learn covariance class."""

import atexit
import inspect
from collections.abc import Collection, Mapping
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from harness.execution.runner import TaskFailure, Worker
from harness.methods import method_of_candidate
from harness.methods.spec import Spec
from harness.methods.user import UserPair
from harness.methods.user.python_function import Invocation, Target, is_refusal, library_versions, load, name_of
from harness.model.calls import python_name
from harness.model.case import Case
from harness.model.errors import UsageError
from harness.model.fields import Fields
from harness.model.outcome import Outcome, Side, attempt, is_value_error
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

    target: Target
    built_in: Collection[str] = ()
    time_limit: float | None = None  # by default the case's, but at least a minute

    @property
    def name(self) -> str:
        return name_of(self.target)

    @property
    def method(self) -> Spec:
        """The method that its name is known to stand for, and otherwise the default one."""
        return method_of_candidate(self.name.rpartition(":")[2])

    def versions(self) -> dict[str, str]:
        if not isinstance(self.target, str):
            return library_versions(self.target)
        _worker.submit(library_versions, self.target)
        found = _worker.result(IMPORT_LIMIT)
        return {} if isinstance(found, TaskFailure) else found

    def check(self) -> None:
        """Raise UsageError unless it can be imported and called."""
        if not isinstance(self.target, str) and not callable(self.target):
            raise UsageError(f"The candidate must be a function or a class, and {self.name} is neither.")
        if isinstance(self.target, str):
            _worker.stop()  # it may hold an earlier version of the module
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
        call = Invocation(self.target, case.data.call, case.method.python_options(case.options), case.seed)
        built_in = {python_name(name) for name in self.built_in}
        if lacking := [name for name in call.options_not_taken if name not in built_in]:
            return Outcome(None, "unsupported", f"The candidate cannot be given {', '.join(lacking)}.")
        outcome = attempt(
            lambda: _read(call(), case, inspect.isclass(call.function)),
            call.source,
            is_refusal if isinstance(case.method, UserPair) else is_value_error,
        )
        return replace(outcome, unused_options=call.names_not_known)


def _read(result: Any, case: Case, is_fitted_class: bool) -> Fields:
    """The fields of a result. A misspelt one is an error: it would go unchecked, and the others could pass."""
    method = case.method
    if isinstance(method, UserPair):  # any name may be a field
        return method.read(result, case.data.values)
    if is_fitted_class:
        result = _fitted_fields(result)
    known = {*method.schema, *RESULT_KEYS}
    if isinstance(result, Mapping) and (stray := [key for key in result if key not in known]):
        raise TypeError(
            f"there is no field {stray[0]!r}. Leave it out, or name it as one of {', '.join(method.schema)}"
        )
    return method.read(result, case.data.values)


def _fitted_fields(model: Any) -> dict[str, Any]:
    """raw_covariance_ is left out: scikit-learn's has no consistency factor, so it is another quantity than R's."""
    fields = {name: getattr(model, attribute, None) for attribute, name in SKLEARN_ATTRIBUTES.items()}
    return fields | {"h": None if fields["subset"] is None else np.count_nonzero(fields["subset"])}


def _check_import(target: str) -> None:
    load(target)
