"""The estimators and their R references. A new estimator needs its function, its R adapter and an entry here."""

import functools
import inspect
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any

import numpy as np

import py_estimators
from harness.model import tolerances
from harness.model.errors import UsageError
from harness.model.tolerances import Tolerance


@dataclass(frozen=True)
class Reference:
    name: str
    package: str | None  # None: plain R of ours, from the definition
    function: str | None = None  # in the package, where it is not `name`
    options: dict[str, Any] = field(default_factory=dict)  # that make the Python function compute the same thing

    @property
    def adapter(self) -> str:
        """The function of r_bridge/R that calls it."""
        return f"fit_{self.name}"

    @property
    def independent(self) -> bool:
        return self.package is not None

    @property
    def title(self) -> str:
        return f"{self.package}::{self.function or self.name}" if self.package else f"{self.name} in plain R"


@dataclass(frozen=True)
class Estimator:
    name: str  # of its function in py_estimators
    title: str
    references: tuple[Reference, ...]  # the first is the default
    takes_data: bool = True  # if so, the suite runs it on every data set

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(py_estimators, self.name)

    @functools.cached_property
    def is_seeded(self) -> bool:
        return "seed" in inspect.signature(self.function).parameters

    def reference(self, name: str) -> Reference:
        return {reference.name: reference for reference in self.references}[name]

    def fit(self, X: np.ndarray, seed: int, options: Mapping[str, Any]) -> Any:
        return self.function(X, **self.keywords(seed, options))

    def call(self, seed: int, options: Mapping[str, Any]) -> str:
        """The call that `fit` makes, as Python source."""
        return f"{self.name}({', '.join(['X', *_source(self.keywords(seed, options))])})"

    def tolerance(self, options: Mapping[str, Any]) -> Tolerance:
        if self.name == "qn":
            return tolerances.QN
        name, options = inner_estimator(self.name, options)
        return tolerances.BUILT_ON_QN if name == "ogk" and options.get("scale") == "qn" else tolerances.DEFAULT

    def keywords(self, seed: int, options: Mapping[str, Any]) -> dict[str, Any]:
        keywords = dict(options) | ({"seed": seed} if self.is_seeded else {})
        if self.name == "pca":
            name, inner_options = inner_estimator(self.name, options)
            keywords.pop("estimator_options", None)
            inner = ESTIMATORS[name]
            keywords["estimator"] = functools.partial(inner.function, **inner.keywords(seed, inner_options))
        return keywords


def inner_estimator(name: str, options: Mapping[str, Any]) -> tuple[str, Mapping[str, Any]]:
    """The estimator that does the fitting, and its options: for PCA, the one inside it."""
    if name == "pca":
        return options.get("estimator", "mcd"), options.get("estimator_options", {})
    return name, options


def _source(keywords: Mapping[str, Any]) -> list[str]:
    def text(value: Any) -> str:
        if isinstance(value, functools.partial):
            name = value.func.__name__
            return f"partial({', '.join([name, *_source(value.keywords)])})" if value.keywords else name
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)

    return [f"{name}={text(value)}" for name, value in keywords.items()]


ESTIMATORS = {
    estimator.name: estimator
    for estimator in (
        Estimator("mcd", "MCD", (Reference("covMcd", "robustbase"), Reference("CovMcd", "rrcov"))),
        Estimator("ogk", "OGK", (Reference("CovOgk", "rrcov"), Reference("covOGK", "robustbase"))),
        Estimator(
            "olive_hawkins",
            "Olive-Hawkins",
            (Reference("olive_hawkins", None), Reference("rmba", "WRS2", options={"variant": "rmba"})),
        ),
        Estimator("pca", "PCA", (Reference("PcaCov", "rrcov"),)),
        Estimator("pearson", "Pearson", (Reference("pearson", "stats", "cor"),)),
        Estimator("spearman", "Spearman", (Reference("spearman", "stats", "cor"),)),
        Estimator("mad", "MAD", (Reference("mad", "stats"),)),
        Estimator("qn", "Qn", (Reference("Qn", "robustbase"),)),
        Estimator("tau_scale", "τ scale", (Reference("scaleTau2", "robustbase"),)),
        Estimator("varimax", "Varimax", (Reference("varimax", "stats"),), takes_data=False),
        Estimator("psi", "ψ", (Reference("psi", None),), takes_data=False),
    )
}


def estimator_named(name: str) -> Estimator:
    """The entry for a name as a user might type it."""
    key = name.lower().replace("-", "_")
    if key not in ESTIMATORS:
        raise UsageError(f"There is no estimator {name!r}. Choose from: {', '.join(ESTIMATORS)}.")
    return ESTIMATORS[key]
