"""Equivalent problems: where R's answer to a case is in doubt, its answer to one of these settles what is right."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np

from harness.evidence.implied import SINGULAR_RCOND, reciprocal_condition, rows_of_estimate, triangular_root
from harness.model.case import Case, Dataset, Twin
from harness.model.fields import STREAM, Field, Fields, Unit
from harness.model.trial import Trial

NEAR_SINGULAR_RCOND = 1e-3  # a reciprocal condition number below this costs R half its digits


@dataclass(frozen=True)
class Equivalent:
    """Another way to the answer of a case.

    Attributes
    ----------
    claim
        What the answer then follows from, in words.
    case
        The other problem, which is judged in turn. None if `lift` needs no answer, as in exact arithmetic.
    lift
        From the fields of that problem's answer to those of this one's.
    defect
        The kind of R's fault, if its own answer does not follow.
    is_binding
        Whether a right answer must follow. If not, this can only confirm one.
    is_rounding
        Whether it differs from the case only in how much rounding can do, so that R is not to blame for failing.
    premise
        The case of an estimate of ours that `case` hands to R. It must pass first, and its verdict carries over.
    """

    claim: str
    case: Case | None
    lift: Callable[[Fields], Fields] = dict
    defect: str = "contradicts its own answer to an equivalent problem"
    is_binding: bool = False
    is_rounding: bool = False
    premise: Case | None = None


@dataclass(frozen=True)
class Departure:
    """A rule by which our default leaves R's answer. The judge itself checks that `as_r=True` gives R's.

    Attributes
    ----------
    rule
        Its name, as in a result's `departures`. If a result has those, only the rules that it lists are tried.
    text
        What the rule does, going on from "By default we".
    equivalents
        The problems from one of which our answer must follow, such as R's own call on fewer rows or columns. It yields
        none where the rule does not apply.
    objection
        Why the rule should not have been applied in this trial, if so.
    """

    rule: str
    text: str
    equivalents: Callable[[Trial], Iterable[Equivalent]]
    objection: Callable[[Trial], str | None] = lambda trial: None


def of_twin(case: Case, twin: Twin, answer: Fields) -> Equivalent:
    """A twin as an equivalent problem. The rows that it moves keep the distances of `answer`."""
    options = case.options if twin.options is None else twin.options
    other = replace(case, data=twin.data, options=options, twin=None, witness_of=None)
    claim = f"R's answer to a twin problem: {twin.property}"
    return Equivalent(claim, other, partial(_from_twin, case, twin, answer), is_binding=twin.is_exact)


def _from_twin(case: Case, twin: Twin, answer: Fields, fields: Fields) -> Fields:
    X = case.data.values
    scale, shift = np.broadcast_to(twin.scale, X.shape[1]), np.asarray(twin.shift)
    length = abs(scale[0])
    is_standardized = bool(case.options.get("standardize"))  # then components have no unit, and `scale` has it
    expected = {}
    with np.errstate(all="ignore"):
        in_place = np.isclose((X - shift) / scale, twin.data.values, rtol=1e-12, atol=0).all(axis=1)
        for name, value in fields.items():
            field = case.method.schema[name]
            if name == "scale" and field.unit is Unit.SPREAD:
                expected[name] = value * np.abs(scale) if is_standardized else value
                continue
            expected[name] = _moved(field, value, scale, shift, 1.0 if is_standardized else length)
            if field.is_per_row and not field.is_discrete and np.shape(answer.get(name, ())) == np.shape(value):
                expected[name] = np.where(in_place, expected[name].T, answer[name].T).T
    return expected


def _moved(field: Field, value: Any, scale: np.ndarray, shift: np.ndarray, length: float) -> Any:
    """A field's value once the data are multiplied by `scale` and moved by `shift`."""
    match field.unit:
        case Unit.LOCATION:
            return value * scale + shift
        case Unit.SPREAD:
            return value * np.abs(scale)
        case Unit.SCATTER:
            return value * scale * scale[:, None]
        case Unit.LOG_DETERMINANT:
            return value + 2 * np.log(np.abs(scale)).sum()
        case Unit.MEAN_SPREAD:
            return value * np.exp(np.log(np.abs(scale)).mean())
        case Unit.LENGTH:
            return value * length
        case Unit.VARIANCE | Unit.SPECTRUM:
            return value * length**2
    return value


def without_collinearity(case: Case, answer: Fields) -> Iterator[Equivalent]:
    """The data after a linear map that makes the rows of the estimate round. Any such map is as valid as another."""
    X, rows = case.data.values, rows_of_estimate(case, answer)
    if answer.get("exact_fit") or len(rows) <= X.shape[1]:
        return
    with np.errstate(all="ignore"):
        root, origin = triangular_root(rows), rows.mean(axis=0)
    if SINGULAR_RCOND < reciprocal_condition(root) < NEAR_SINGULAR_RCOND:
        round_data = Dataset(f"{case.data.name}/round", np.linalg.solve(root.T, (X - origin).T).T)
        yield Equivalent(
            "R's answer once a linear map has made the columns uncorrelated",
            replace(case, data=round_data, witness_of=None),
            partial(_mapped_back, case, root, origin),
            is_rounding=True,
        )


def _uncorrelated(trial: Trial) -> Iterator[Equivalent]:
    return without_collinearity(trial.case, trial.candidate_fields)


NEAR_SINGULAR = Departure("near_singular", "fit nearly collinear columns as residuals", _uncorrelated)


def _mapped_back(case: Case, root: np.ndarray, origin: np.ndarray, fields: Fields) -> Fields:
    log_determinant = 2 * np.log(np.abs(root.diagonal())).sum()
    moves = {
        Unit.LOCATION: lambda center: origin + center @ root,
        Unit.SCATTER: lambda scatter: root.T @ scatter @ root,
        Unit.LOG_DETERMINANT: lambda value: value + log_determinant,
        Unit.MEAN_SPREAD: lambda value: value * np.exp(log_determinant / (2 * len(root))),
    }
    schema = case.method.schema
    mapped = {name: moves.get(schema[name].unit, np.asarray)(value) for name, value in fields.items() if name != STREAM}
    return {name: value for name, value in mapped.items() if schema[name].axes != "pp" or schema[name].unit in moves}
