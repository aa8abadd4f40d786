"""A method's spec: all that the harness knows of it. Generic code asks the spec, and never the method's name."""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from enum import Enum, auto
from typing import Any

import numpy as np

import py_estimators
from harness.model import implied as rules
from harness.model.case import Case, Dataset, Options
from harness.model.equivalents import Equivalent
from harness.model.exact_fits import hyperplane_fields, within_hyperplanes
from harness.model.fields import STREAM, Field, Fields, Schema, schema_with, to_fields
from harness.model.known import KnownDifference
from harness.model.records import Explanation
from harness.model.replay import Stages
from harness.model.rounding import ROUNDING_DECIDES
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance
from harness.model.trial import Trial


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
    """The base of the specs in `harness.methods`, which set these attributes and override what differs.

    Attributes
    ----------
    name
        Of its function in py_estimators.
    other_names
        Of other libraries' functions and classes for it.
    references
        The first is the default.
    main_fields
        What an answer must offer, at the least.
    fields
        Those that the standard schema lacks, or describes otherwise.
    is_robust
        Whether its answer must withstand far outliers.
    is_scale_equivariant
        Whether each column may have its own unit. If not, the answer follows only a unit common to all.
    takes_wide_data
        Whether it makes sense with more columns than rows.
    widest_table
        The most columns of an R data set on which the suite tries it, to spare R's time.
    is_default
        Whether a candidate is taken to be this method when nothing says which it is.
    usual_on
        The data on which `compare` runs it unasked: "tall", "wide" or both.
    usual_options
        The options that `compare` gives it unasked.
    adapter_options
        Options that mean something only to its adapters.
    reasons
        The reason for each tolerance of its own, by key.
    remarks
        Sentences that qualify each of its verdicts, such as a user's choices.
    reference_is_definition
        Whether R's answer is right by definition, a NaN or an indefinite matrix included.
    """

    name: str
    title: str
    other_names: tuple[str, ...] = ()
    references: tuple[Reference, ...]
    gives = Gives.SCATTER
    main_fields: tuple[str, ...] = ("center", "covariance")
    fields: tuple[Field, ...] = ()
    is_robust = True
    is_scale_equivariant = True
    takes_wide_data = False
    widest_table: float = 25
    is_default = False
    usual_on: tuple[str, ...] = ()
    usual_options: Mapping[str, Any] = {}
    adapter_options: tuple[str, ...] = ()
    reasons: Mapping[str, str] = {}
    known_differences: tuple[KnownDifference, ...] = ()
    remarks: tuple[str, ...] = ()
    reference_is_definition = False

    def __getstate__(self) -> dict[str, Any]:
        """A spec travels to a worker with each case, without what can be worked out there."""
        return {name: value for name, value in vars(self).items() if name not in ("schema", "parameters")}

    # Calling it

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

    def is_random(self, options: Options) -> bool:
        """Whether its answer depends on the seed."""
        return "seed" in self.parameters and not isinstance(options.get("nsamp"), str)

    def is_affine_equivariant(self, options: Options) -> bool:
        """Whether its answer follows any linear map of the columns, seed for seed."""
        return False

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

    def read(self, result: Any, case: Case) -> Fields:
        """The fields of a Python result, with what it makes of a few of the rows when they are given as new ones."""
        fields = to_fields(result, self.schema)
        new = case.data.values[rules.probed_rows(case.data.values)]
        if isinstance(result, py_estimators.Estimate) and result.metric is not None:
            fields["new_distances"] = result.mahalanobis(new)
            fields["new_contributions"] = result.contributions(new)
            fields |= hyperplane_fields(result.exact_fit)
        if isinstance(result, py_estimators.PCAResult):
            projected = to_fields(result.project(new))
            fields |= {f"new_{name}": value for name, value in projected.items() if f"new_{name}" in self.schema}
        return fields

    # Its cases

    def reference(self, name: str) -> Reference:
        """The reference of this name."""
        return {reference.name: reference for reference in self.references}[name]

    def reference_for(self, options: Options) -> Reference:
        """The default reference, unless another is made for these options."""
        suited = (each for each in self.references if each.options and each.options.items() <= options.items())
        return next(suited, self.references[0])

    def case(
        self, data: Dataset, options: Options | None = None, seed: int = 1, reference: str = "", **more: Any
    ) -> Case:
        """A case with the id method/reference/data/options, and /seed where the seed matters."""
        chosen = self.reference(reference) if reference else self.references[0]
        options = chosen.options | (options or {})
        parts = [self.name, chosen.name, data.name, ",".join(_words(options)) or "default"]
        if self.is_random(options):
            parts.append(f"seed={seed}")
        return Case("/".join(parts), self, chosen, data, options, seed, **more)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        """Its cases in the suite, beyond those that its references list."""
        yield from ()

    # A method with another estimator inside it

    def inner(self, options: Options) -> tuple[Method, Options] | None:
        """The estimator inside it, and that one's options."""
        return None

    def with_options(self, options: Options, more: Options) -> Options:
        """The options with more for the estimator that does the fitting."""
        return options | more

    def given_inner(self, case: Case, estimate: Fields) -> Case:
        """The case in which the reference starts from this answer of the estimator inside."""
        raise NotImplementedError

    def inner_case(self, case: Case) -> Case | None:
        """The case of the estimator inside it."""
        if inner := self.inner(case.options):
            method, options = inner
            return replace(case, method=method, reference=method.references[0], options=options)
        return None

    # Judging it

    def aligned(self, trial: Trial) -> Trial:
        """The trial as it is to be judged, for a method whose fields are known only from the answers."""
        return trial

    def objection(self, trial: Trial) -> str | None:
        """Why the candidate offers too little. Any must give the main result, and ours all that R does."""
        offered = trial.candidate_fields
        if lacking := [name for name in self.main_fields if name not in offered]:
            return f"The candidate does not give {' or '.join(lacking)}, the main result of this method."
        lacking = [name for name in trial.reference_fields if name not in offered and name != STREAM]
        if lacking and trial.candidate.is_ours:
            return f"Our answer lacks {', '.join(lacking)}, which R gives."
        return None

    def tolerance(self, case: Case, reference: Fields) -> Tolerance:
        """The least tolerance of its continuous fields, given the reference's answer."""
        return DEFAULT

    def known_differences_for(self, case: Case) -> tuple[KnownDifference, ...]:
        """The known differences to try, in order."""
        return (*self.known_differences, ROUNDING_DECIDES)

    def implied(self, case: Case, fields: Fields) -> Fields:
        """What an answer's fields must be, given the data and its other fields. This checks those that R lacks."""
        found = rules.of_any_answer(case, fields)
        if self.gives is Gives.SCATTER:
            return found | rules.of_scatter(case, fields)
        if self.gives is Gives.COMPONENTS:
            return found | rules.of_components(case, fields)
        return found

    def final_factor(self, case: Case, fields: Fields) -> float | None:
        """What the covariance of the rows of weight 1 is multiplied by, where the other fields tell."""
        return None

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        """Ways to confirm an answer that is not R's, beyond other units, nearer outliers and uncorrelated columns."""
        yield from ()

    def required_equivalent(self, trial: Trial) -> Equivalent | None:
        """What our answer must follow from, where it shows that these are data on which R is wrong."""
        return within_hyperplanes(trial.case, trial.candidate_fields)

    def why_arbitrary(self, case: Case) -> str | None:
        """A sentence that shows why the definition leaves a continuum of answers on these data, if it does."""
        return None

    def explain(self, trial: Trial) -> Explanation | None:
        """The cause of a mismatch, for a method that has a diagnosis of its own in place of `stages`."""
        return None

    def stages(self, X: np.ndarray, options: Options, seed: int) -> Stages | None:
        """The steps from which the cause of a mismatch is worked out."""
        return None


def _words(options: Options) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _words(value)
        elif isinstance(value, list):
            yield name
        else:
            yield f"{name}={value}"


def _source(function: str, first: str, /, **keywords: Any) -> str:
    def text(value: Any) -> str:
        if isinstance(value, functools.partial):
            name = value.func.__name__
            return _source("partial", name, **value.keywords) if value.keywords else name
        return repr(value.tolist() if isinstance(value, np.ndarray) else value)

    return f"{function}({', '.join([first, *(f'{name}={text(value)}' for name, value in keywords.items())])})"
