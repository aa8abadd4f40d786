"""The field schema: what each part of an answer is. Errors, tolerances, invariants and tables all follow from it."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from enum import Enum, auto
from typing import Any

import numpy as np

Fields = dict[str, Any]  # an answer: arrays and numbers by their field's name


class Unit(Enum):
    """What a field is measured in. This gives its error measure, and how it moves with the data's units."""

    DISCRETE = auto()  # counts, flags and names: the error is the number of entries that differ
    ROWS = auto()  # a set of row positions: the error is the number of rows that are not shared
    ABSOLUTE = auto()  # free of units and about 1 in size, as a correlation or a weight
    RATIO = auto()  # free of units, with a relative error
    DISTANCE = auto()  # free of units; the error is relative above 1 and absolute below
    LOCATION = auto()  # in each column's unit and origin; measured against its standard deviation
    SPREAD = auto()  # in each column's unit, with a relative error
    SCATTER = auto()  # entry (i, j) is measured against √(Sᵢᵢ·Sⱼⱼ)
    LOG_DETERMINANT = auto()  # of a scatter; measured as a distance
    MEAN_SPREAD = auto()  # moves with the geometric mean of the columns' units, with a relative error
    LENGTH = auto()  # in the unit common to all columns; measured against the largest in its column
    VARIANCE = auto()  # in that unit squared, with a relative error
    SPECTRUM = auto()  # in that unit squared; measured against the largest entry
    UNKNOWN = auto()  # the error is relative, but no entry counts as less than a thousandth of the largest


@dataclass(frozen=True)
class Field:
    """One part of an answer.

    Attributes
    ----------
    axes
        A letter for each axis: "n" for the input's rows, "p" for its columns, "k" for components. None is any shape.
    stage
        The stage of the fit that computes it.
    partner
        For a location, its scatter; for a scatter, its location.
    magnified_by
        What can widen its tolerance: keys of `tolerances.REASONS`.
    up_to_sign
        Whether each component may have either sign. All such fields of one answer must change sign together.
    tolerance
        A value and the key of its reason, in place of the tolerance that would be worked out.
    """

    name: str
    axes: str | None
    unit: Unit
    stage: str
    partner: str = ""
    magnified_by: tuple[str, ...] = ("offset",)
    up_to_sign: bool = False
    tolerance: tuple[float, str] | None = None

    @property
    def is_discrete(self) -> bool:
        return self.unit in (Unit.DISCRETE, Unit.ROWS)

    @property
    def is_per_row(self) -> bool:
        return (self.axes or "").startswith("n")

    def fits(self, value: Any, n: int, p: int) -> bool:
        """Whether a value has this field's shape, for data of n rows and p columns."""
        if self.axes is None:
            return True
        shape, sizes = np.shape(value), {"n": n, "p": p}
        if len(shape) != len(self.axes):
            return False
        return all(sizes.get(axis, size) == size for axis, size in zip(self.axes, shape, strict=True))


Schema = Mapping[str, Field]  # in the order of computing, so that the first field to differ points at the cause

CHECKED_ALONE = "checked against other fields"  # the stage of those that no reference gives
STREAM = "next_uniform"
DEPARTURES = "departures"  # the names of the rules by which a result of ours says that it leaves R's

_INVERSE = ("offset", "conditioning")
_EIGEN = ("offset", "eigenvalue_gap")

STANDARD: Schema = {
    field.name: field
    for field in (
        Field("used", "n", Unit.DISCRETE, "used"),
        Field("h", "", Unit.DISCRETE, "h"),
        Field("exact_fit", "", Unit.DISCRETE, "exact_fit"),
        Field(DEPARTURES, None, Unit.DISCRETE, CHECKED_ALONE),
        Field("tied_columns", None, Unit.ROWS, CHECKED_ALONE),
        Field("set_aside", None, Unit.ROWS, CHECKED_ALONE),
        Field("subset", None, Unit.ROWS, "subset"),
        Field("objective", "", Unit.LOG_DETERMINANT, "raw estimate", magnified_by=_INVERSE),
        Field("raw_center", "p", Unit.LOCATION, "raw estimate", "raw_covariance"),
        Field("raw_consistency", "", Unit.RATIO, "factors"),
        Field("raw_small_sample", "", Unit.RATIO, "factors", magnified_by=()),
        Field("raw_covariance", "pp", Unit.SCATTER, "raw estimate", "raw_center"),
        Field("raw_distances", "n", Unit.DISTANCE, "raw estimate", magnified_by=_INVERSE),
        Field("weights", "n", Unit.DISCRETE, "weights"),
        Field("consistency", "", Unit.RATIO, "factors", magnified_by=()),
        Field("small_sample", "", Unit.RATIO, "factors", magnified_by=()),
        Field("center", "p", Unit.LOCATION, "final estimate", "covariance"),
        Field("covariance", "pp", Unit.SCATTER, "final estimate", "center"),
        Field("correlation", "pp", Unit.ABSOLUTE, "final estimate"),
        Field("distances", "n", Unit.DISTANCE, "final estimate", magnified_by=_INVERSE),
        Field("cutoff", "", Unit.RATIO, "final estimate"),
        Field("scale", "p", Unit.SPREAD, "components"),
        Field("all_eigenvalues", None, Unit.SPECTRUM, "components"),
        Field("k", "", Unit.DISCRETE, "components"),
        Field("eigenvalues", "k", Unit.VARIANCE, "components", magnified_by=_EIGEN),
        Field("explained_variance_ratio", "k", Unit.ABSOLUTE, "components"),
        Field("components", "pk", Unit.ABSOLUTE, "components", magnified_by=_EIGEN),
        Field("loadings", "pk", Unit.LENGTH, "components", magnified_by=_EIGEN),
        Field("scores", "nk", Unit.LENGTH, "scores", magnified_by=_EIGEN),
        Field("rotation_matrix", "kk", Unit.ABSOLUTE, "components", magnified_by=_EIGEN),
        Field("rotated_scores", "nk", Unit.DISTANCE, "scores", magnified_by=_EIGEN),
        Field("score_distances", "n", Unit.DISTANCE, "scores", magnified_by=_EIGEN),
        Field("score_cutoff", "", Unit.RATIO, "scores", magnified_by=_EIGEN),
        Field("orthogonal_distances", "n", Unit.LENGTH, "scores", magnified_by=_EIGEN),
        Field("orthogonal_cutoff", "", Unit.LENGTH, "scores", magnified_by=_EIGEN),
        Field("outliers", "n", Unit.DISCRETE, "flags"),
        Field(STREAM, "", Unit.DISCRETE, "random stream"),  # the draw that follows the fit
        Field("same_with_threads", "", Unit.DISCRETE, CHECKED_ALONE),
        Field("refitted", "", Unit.DISCRETE, CHECKED_ALONE),  # within the hyperplanes of an exact fit
        Field("hyperplane_rows", None, Unit.ROWS, CHECKED_ALONE),
        Field("redundant_columns", None, Unit.ROWS, CHECKED_ALONE),
        Field("normals", None, Unit.ABSOLUTE, CHECKED_ALONE),
        Field("offsets", None, Unit.UNKNOWN, CHECKED_ALONE),
        Field("resolution", "", Unit.LENGTH, CHECKED_ALONE),
        Field("new_distances", None, Unit.DISTANCE, CHECKED_ALONE, magnified_by=_INVERSE),
        Field("new_contributions", None, Unit.DISTANCE, CHECKED_ALONE, magnified_by=_INVERSE),
        Field("new_scores", None, Unit.LENGTH, CHECKED_ALONE),
        Field("new_score_distances", None, Unit.DISTANCE, CHECKED_ALONE),
        Field("new_orthogonal_distances", None, Unit.LENGTH, CHECKED_ALONE),
        Field("new_outliers", None, Unit.DISCRETE, CHECKED_ALONE),
    )
}
FACTORS = tuple(name for name, field in STANDARD.items() if field.stage == "factors")
SIGNED = ("components", "loadings", "scores")
UP_TO_SIGN = tuple(replace(STANDARD[name], up_to_sign=True) for name in SIGNED)


def variances_of(scatter: np.ndarray) -> np.ndarray:
    """The diagonal of a scatter matrix, or of each group's."""
    return np.diagonal(scatter, axis1=-2, axis2=-1)


def schema_with(own: Iterable[Field]) -> Schema:
    """The standard schema with a method's own fields. Each replaces its namesake, or comes last in its stage."""
    fields = list(STANDARD.values())
    for field in own:
        names = [each.name for each in fields]
        if field.name in names:
            fields[names.index(field.name)] = field
        else:
            ends = [place + 1 for place, each in enumerate(fields) if each.stage == field.stage]
            fields.insert(max(ends, default=len(fields)), field)
    return {field.name: field for field in fields}


def to_fields(result: Any, schema: Schema = STANDARD) -> Fields:
    """The fields that a result offers: an object with them as attributes, a mapping, or a bare `value`."""
    if isinstance(result, np.ndarray | float):
        return {"value": result}
    if isinstance(result, Mapping):
        found = {name: result.get(name) for name in schema}
        factors = result.get("factors")
    else:
        found = {name: getattr(result, name, None) for name in schema}
        factors = getattr(result, "factors", None)
        if hasattr(result, "exact_fit"):
            found["exact_fit"] = result.exact_fit is not None
    if factors is not None:
        found |= {name: getattr(factors, name) for name in FACTORS}
    return {name: _plain(schema[name], value) for name, value in found.items() if value is not None}


def _plain(field: Field, value: Any) -> Any:
    if field.name == "exact_fit":
        return bool(value)
    if field.name == DEPARTURES:
        return np.array([getattr(departure, "rule", departure) for departure in value], dtype=str)
    if field.is_discrete and isinstance(value, str):
        return value
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the field {field.name} is not numeric")
    if field.unit is Unit.ROWS and array.ndim == 1:
        return np.flatnonzero(array) if array.dtype == bool else np.sort(array)
    return array if array.ndim else array.item()
