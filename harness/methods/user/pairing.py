"""Lining up two results by name, and describing each field from R's value of it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from harness.methods.user.choices import Choices, field_name
from harness.methods.user.results import BARE, CODE, CODES, LABELS, ROWS, SECONDS, UNREADABLE
from harness.model.fields import STANDARD, Field, Fields, Unit

_MARKS = (LABELS, ROWS, CODES, SECONDS, CODE, UNREADABLE)
_SWITCHES = ("used", "exact_fit")  # fields of these names would change how the others are judged
# The judge reads fields of these names as having their standard shape and meaning.
_TAKEN = (*_SWITCHES, "center", "covariance", "raw_center", "raw_covariance", "eigenvalues")
_ABOUT_ONE = 0.1  # a field with no entry this large is not on the scale that an absolute error presumes


@dataclass(frozen=True)
class Pairing:
    """Two answers under common names.

    Attributes
    ----------
    fields
        A description of each field on either side.
    unreadable, code
        The parts that cannot be compared: those that may hold numbers, and calls, formulas and functions.
    transposed
        The matrices whose rows have, in Python, the labels of R's columns, or the reverse.
    """

    candidate: Fields = field(default_factory=dict)
    reference: Fields = field(default_factory=dict)
    fields: tuple[Field, ...] = ()
    unreadable: tuple[str, ...] = ()
    code: tuple[str, ...] = ()
    transposed: tuple[str, ...] = ()


def paired(candidate: Fields, reference: Fields, choices: Choices, shape: tuple[int, ...]) -> Pairing:
    """Line up the fields of two results for data of this shape. Either may be empty."""
    shape = shape if len(shape) == 2 else (0, 0)  # only a matrix gives its fields a standard shape
    unreadable, code = (_listed(mark, candidate, reference, choices) for mark in (UNREADABLE, CODE))
    found, expected = _labelled(candidate), _renamed(_labelled(reference), choices.python_name)
    expected = _split_like(found, expected, choices.python_name)
    found = _split_like(expected, found, str)
    found, expected = (_renamed(side, field_name) for side in (found, expected))
    transposed = [name for name in expected if name in found and _is_transposed(found[name], expected[name])]
    for name in found.keys() & expected:
        found[name], expected[name] = _lined_up(found[name], expected[name])
    found, expected = ({name: part.values for name, part in side.items()} for side in (found, expected))
    found, expected = _compared(found, expected, choices), _compared(expected, found, choices)
    for side in (found, expected):
        side |= _in_standard_shapes(side, shape)
    for name in found.keys() & expected:
        found[name] = _shaped_like(expected[name], found[name], choices.counts_from_zero(name))
    for group in choices.sign_groups([name for name in expected if name in found]):
        found |= _with_signs_of(expected, found, group)
    for name in found.keys() & expected:
        found[name] = _within(choices.absolute_tolerance_of(name), expected[name], found[name])
    both = found | expected
    described = {name: _described(name, both, choices, shape) for name in both}
    return Pairing(
        {described[name].name: value for name, value in found.items()},
        {described[name].name: value for name, value in expected.items()},
        tuple(described[name] for name in expected | found),
        unreadable,
        code,
        tuple(name for name in transposed if not choices.ignores(name)),
    )


class _Part(NamedTuple):
    """An array with the labels of its last axis and of a matrix's rows, where it has any.

    A factor also has its `codes`, and a time the `seconds` in its unit.
    """

    values: np.ndarray
    labels: Sequence[str] = ()
    rows: Sequence[str] = ()
    codes: np.ndarray | None = None
    seconds: float | None = None


def _labelled(fields: Fields) -> Fields:
    def part(name: str) -> _Part:
        labels, rows = (list(map(str, fields.get(name + mark, ()))) for mark in (LABELS, ROWS))
        return _Part(np.asarray(fields[name]), labels, rows, fields.get(name + CODES), fields.get(name + SECONDS))

    return {name: part(name) for name in fields if not name.endswith(_MARKS)}


def _is_transposed(found: _Part, expected: _Part) -> bool:
    if found.values.ndim != 2 or expected.values.ndim != 2:
        return False
    axes = ((found.rows, expected.labels, expected.rows), (found.labels, expected.rows, expected.labels))
    is_swapped = [bool(own) and set(own) == set(other) != set(same) for own, other, same in axes]
    return any(is_swapped) and set(found.rows) != set(found.labels)


def _lined_up(found: _Part, expected: _Part) -> tuple[_Part, _Part]:
    """Python's entries in the order of R's labels. Intervals, which each language prints its own way, go by number."""
    if found.codes is not None and expected.codes is not None:
        found, expected = found._replace(values=found.codes), expected._replace(values=expected.codes)
    values = found.values
    if found.seconds and expected.seconds:
        values = np.asarray(values * found.seconds / expected.seconds)
    for axis, (own, other) in enumerate(zip(_axes(found), _axes(expected), strict=False)):
        if own and len(own) == len(other) and len(_axes(found)) == len(_axes(expected)):
            values = values.take(_order(own, other), np.flatnonzero(np.array(values.shape) != 1)[axis])
    return found._replace(values=values), expected


def _axes(part: _Part) -> list[Sequence[str]]:
    """The labels along each axis whose length is not 1."""
    labels = [part.rows, part.labels] if part.values.ndim == 2 else [part.labels] * (part.values.ndim == 1)
    return [each for each, length in zip(labels, part.values.shape, strict=False) if length != 1]


def _order(own: Sequence[str], other: Sequence[str]) -> list[int]:
    """Where each of the other's labels is among our own. Entries without a common label keep their order.

    Whole numbers count as labels only if all are in common, since R numbers its rows from 1 and pandas from 0.
    """
    places = {label: at for at, label in enumerate(own)}
    if len(places) < len(own) or len(set(other)) < len(other):
        return list(range(len(own)))
    is_same = places.keys() == set(other)
    common = {label for label in other if label in places and (is_same or not label.isdigit())}
    rest = (at for label, at in places.items() if label not in common)
    return [places[label] if label in common else next(rest) for label in other]


def _listed(mark: str, candidate: Fields, reference: Fields, choices: Choices) -> tuple[str, ...]:
    names = dict.fromkeys(map(str, [*reference.get(mark, ()), *candidate.get(mark, ())]))
    return tuple(name for name in names if not choices.ignores(name))


def _renamed(fields: Fields, rename: Callable[[str], str]) -> Fields:
    """No field is lost: where two would get one name, the later gets a plus sign."""
    renamed: Fields = {}
    for old, value in fields.items():
        name = rename(old)
        while name in renamed:
            name += "+"
        renamed[name] = value
    return renamed


def _split_like(other: Fields, own: Fields, rename: Callable[[str], str]) -> Fields:
    """Split each array that the other side gives in parts: by the labels of its columns, or else by position."""
    split: Fields = {}
    for name, part in own.items():
        prefix = "" if name == BARE else f"{name}/"
        by_label = {rename(prefix + label): at for at, label in enumerate(part.labels)}
        if name in other:
            split[name] = part
        elif by_label.keys() & other and len(by_label) == len(part.labels) and not by_label.keys() & own:
            split |= {key: _Part(np.atleast_1d(part.values)[..., at], part.rows) for key, at in by_label.items()}
        elif part.values.ndim and f"{prefix}1" in other and f"{prefix}1" not in own:
            split |= {f"{prefix}{number}": _Part(np.asarray(each)) for number, each in enumerate(part.values, start=1)}
        else:
            split[name] = part
    return split


def _compared(own: Fields, other: Fields, choices: Choices) -> Fields:
    """Without the ignored fields, and without an empty one that stands for the other side's NULL or None."""
    return {name: v for name, v in own.items() if not choices.ignores(name, own) and (v.size or name in other)}


def _in_standard_shapes(fields: Fields, shape: tuple[int, ...]) -> Fields:
    """Known fields that have their shape but for axes of length 1, as any has for a single column."""
    sizes = dict(zip("np", shape, strict=True))
    reshaped = {}
    for name in fields.keys() & STANDARD:
        axes = STANDARD[name].axes
        if axes is not None and set(axes) <= sizes.keys():
            wanted = [sizes[axis] for axis in axes]
            if list(fields[name].squeeze().shape) == [size for size in wanted if size != 1]:
                reshaped[name] = fields[name].reshape(wanted)
    return reshaped


def _shaped_like(expected: np.ndarray, found: np.ndarray, counts_from_zero: bool) -> np.ndarray:
    """R has no scalars, and its products leave axes of length 1, so such axes mean nothing."""
    if found.squeeze().shape == expected.squeeze().shape or found.size == expected.size == 0:
        found = found.reshape(expected.shape)
    if is_text(expected):
        return found.astype(str)
    if is_text(found):
        return np.full(found.shape, np.inf)  # text in the place of numbers is as far off as can be
    if expected.dtype.kind == "f" or counts_from_zero:
        return np.asarray(found.astype(float) + counts_from_zero)
    return found


def _within(tolerance: float | None, expected: np.ndarray, found: np.ndarray) -> np.ndarray:
    """With R's value for each entry that is within an absolute tolerance of it."""
    if tolerance is None or found.shape != expected.shape or expected.dtype.kind != "f":
        return found
    with np.errstate(invalid="ignore"):
        return np.where(np.abs(found - expected) <= tolerance, expected, found)


def is_text(values: np.ndarray) -> bool:
    return values.dtype.kind == "U"


def _with_signs_of(expected: Fields, found: Fields, group: list[str]) -> Fields:
    """The group's fields with each column pointing R's way. The first field decides for all."""
    usable = [n for n in group if found[n].shape == expected[n].shape and found[n].dtype.kind == "f"]
    if not usable:
        return {}
    signs = column_signs(found[usable[0]], expected[usable[0]])
    return {name: found[name] * signs for name in usable if not signs.ndim or found[name].shape[-1:] == signs.shape}


def column_signs(found: np.ndarray, expected: np.ndarray) -> np.ndarray:
    """For each column, or for the whole of a vector, the sign that makes `found` point the way of `expected`."""
    found, expected = np.atleast_1d(found, expected)
    if not expected.size:
        return np.asarray(1.0)
    largest = np.nan_to_num(np.abs(expected)).argmax(axis=0, keepdims=True)
    products = np.sign(np.take_along_axis(found, largest, 0)) * np.sign(np.take_along_axis(expected, largest, 0))
    return np.where(products[0] < 0, -1.0, 1.0)


def _described(name: str, fields: Fields, choices: Choices, shape: tuple[int, ...]) -> Field:
    values = fields[name]
    known = None if name in _SWITCHES or is_text(values) else STANDARD.get(name)
    if known and known.axes is not None and known.fits(values, *shape):
        described = Field(name, known.axes, _unit_of(known, fields, shape), name, known.partner, magnified_by=())
    else:
        name = f"result/{name}" if name in _TAKEN else name
        described = Field(name, None, _general_unit(values), name, magnified_by=())
    tolerance = choices.tolerance_of(name.removeprefix("result/"))
    return described if tolerance is None else replace(described, tolerance=(tolerance, "chosen"))


def _unit_of(known: Field, fields: Fields, shape: tuple[int, ...]) -> Unit:
    """A known field's own measure, where R's value looks like what that measure is made for."""
    values = fields[known.name]
    general = _general_unit(values)
    if general is Unit.DISCRETE or not np.isfinite(values).all():
        return general
    if known.unit is Unit.SCATTER:
        return known.unit
    if known.unit is Unit.LOCATION:
        scatter = np.asarray(fields.get(known.partner, ()))
        has_scatter = scatter.shape == (shape[1], shape[1]) and not is_text(scatter) and np.isfinite(scatter).all()
        return known.unit if has_scatter else general
    is_absolute = known.unit in (Unit.ABSOLUTE, Unit.DISTANCE, Unit.LOG_DETERMINANT)
    return known.unit if is_absolute and np.abs(values).max(initial=0) >= _ABOUT_ONE else general


def _general_unit(values: np.ndarray) -> Unit:
    """Positive entries, as scales and p-values, count however small. Among others, a tiny one may be a rounded zero."""
    if values.dtype.kind != "f":
        return Unit.DISCRETE
    return Unit.RATIO if ((values > 0) & np.isfinite(values)).all() else Unit.UNKNOWN
