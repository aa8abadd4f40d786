"""A method as something to call: its names, its R references, the fields of its answer and how to get them."""

import functools
import inspect
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from enum import Enum, auto
from typing import Any

import numpy as np

import py_estimators
from harness.model.fields import Field, Fields, Schema, schema_with, to_fields
from harness.model.tolerances import DEFAULT, Tolerance

Options = dict[str, Any]  # keywords of a method's function, as plain values


class Gives(Enum):
    """What a method makes of a table of data."""

    SCATTER = auto()  # a covariance or correlation matrix
    COMPONENTS = auto()
    SCALES = auto()  # one for each column
    OTHER = auto()  # its input is not a table of data, so it has only the cases of its own


@dataclass(frozen=True)
class Reference:
    """An R function that computes a method, and the options with which the suite tries it.

    Attributes
    ----------
    name
        Unique among all references. Its adapter in r_bridge/R is `fit_` and this name.
    package
        None for plain R of ours, written from the definition.
    function
        Its name in the package, where that is not `name`.
    also_needs
        Further R packages behind its answer, whose versions are recorded.
    options
        Those that make the Python function compute the same thing.
    on_all_tables
        Option sets for each of R's data sets.
    on_a_few
        Option sets for four small data sets.
    on_hard_data
        Option sets for extreme units, far outliers, exact fits, missing values and ties.
    """

    name: str
    package: str | None
    function: str | None = None
    also_needs: tuple[str, ...] = ()
    options: Options = field(default_factory=dict)
    on_all_tables: Sequence[Options] = ({},)
    on_a_few: Sequence[Options] = ()
    on_hard_data: Sequence[Options] = ({},)

    @property
    def adapter(self) -> str:
        return f"fit_{self.name}"

    @property
    def independent(self) -> bool:
        return self.package is not None

    @property
    def title(self) -> str:
        return f"{self.package}::{self.function or self.name}" if self.package else f"{self.name} in plain R"


class Method:
    """How to call a method and read its answer. Generic code asks this, and never the method's name.

    Attributes
    ----------
    name
        Of its function in py_estimators.
    references
        The first is the default.
    fields
        Those that the standard schema lacks, or describes otherwise.
    is_robust
        Whether its answer must withstand far outliers.
    takes_wide_data
        Whether it makes sense with more columns than rows.
    adapter_options
        Options that mean something only to its adapters.
    reasons
        The reason for each tolerance of its own, by key.
    """

    name: str
    title: str
    references: tuple[Reference, ...]
    gives = Gives.SCATTER
    fields: tuple[Field, ...] = ()
    is_robust = True
    takes_wide_data = False
    adapter_options: tuple[str, ...] = ()
    reasons: Mapping[str, str] = {}

    def __getstate__(self) -> dict[str, Any]:
        """A method travels to a worker with each case, without what can be worked out there."""
        return {name: value for name, value in vars(self).items() if name not in ("schema", "parameters")}

    @property
    def function(self) -> Callable[..., Any]:
        return getattr(py_estimators, self.name)

    @functools.cached_property
    def parameters(self) -> list[str]:
        """The names of its function's parameters, after the data."""
        return list(inspect.signature(self.function).parameters)[1:]

    @functools.cached_property
    def schema(self) -> Schema:
        return schema_with(self.fields)

    def reference(self, name: str) -> Reference:
        """The reference of this name."""
        return {reference.name: reference for reference in self.references}[name]

    def reference_for(self, options: Options) -> Reference:
        """The default reference, unless another is made for these options."""
        suited = (each for each in self.references if each.options and each.options.items() <= options.items())
        return next(suited, self.references[0])

    def is_random(self, options: Options) -> bool:
        """Whether its answer depends on the seed."""
        return "seed" in self.parameters and not isinstance(options.get("nsamp"), str)

    def inner(self, options: Options) -> "tuple[Method, Options] | None":
        """The estimator inside it, and that one's options."""
        return None

    def with_options(self, options: Options, more: Options) -> Options:
        """The options with more for the estimator that does the fitting."""
        return options | more

    def python_options(self, options: Options) -> Options:
        """A case's options as a Python function takes them."""
        return {name: value for name, value in options.items() if name not in self.adapter_options}

    def keywords(self, seed: Any, options: Options) -> dict[str, Any]:
        """The keywords of our function."""
        return self.python_options(options) | ({"seed": seed} if "seed" in self.parameters else {})

    def fit(self, X: Any, seed: Any, options: Options) -> Any:
        """The result of our function."""
        return self.function(X, **self.keywords(seed, options))

    def call(self, seed: int, options: Options) -> str:
        """The call that `fit` makes, as Python source."""
        return _source(self.name, "X", **self.keywords(seed, options))

    def read(self, result: Any, X: np.ndarray) -> Fields:
        """The fields of a Python result for the data X."""
        return to_fields(result, self.schema)

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        """The least tolerance of its continuous fields, given the reference's answer."""
        return DEFAULT


def _source(function: str, first: str, /, **keywords: Any) -> str:
    def text(value: Any) -> str:
        if isinstance(value, functools.partial):
            name = value.func.__name__
            return _source("partial", name, **value.keywords) if value.keywords else name
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)

    return f"{function}({', '.join([first, *(f'{name}={text(value)}' for name, value in keywords.items())])})"
