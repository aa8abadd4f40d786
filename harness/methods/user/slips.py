"""The usual slips in porting R to Python. One is named only if allowing for it removes a field's whole error."""

from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from harness.methods.user.pairing import column_signs, is_text
from harness.model.calls import Call
from harness.model.differences import Difference, field_error
from harness.model.fields import Unit
from harness.model.records import CaseRecord, Cause, Explanation
from harness.model.trial import Trial

CONSTANT_FACTOR, MISSING_FIELD = "constant_factor", "missing_field"
LEFT_OVER = 1e-4  # of a field's error: what rounding may leave of it once a slip is allowed for
LEAST_FITTED = 1e-5  # a smaller error is rounding, which some factor or shift may fit by chance

REMEDIES = {
    "transpose": "Transpose {}.",
    "fill_order": 'Reshape {} with order="F".',
    "mask": "Return the positions in {}, counted from 1.",
    "index_base": "Add 1 to {0}, or pass --from-zero {0}.",
    "sign": "Change the sign of {0} or, if it is arbitrary, pass --any-sign {0}.",
    "square": "Return {} on R's scale, squared or not.",
    CONSTANT_FACTOR: "Look for a constant in {} that only one side has, such as the 1.4826 in R's mad.",
    "constant_shift": "Look for a term in {} that only one side adds.",
    "order": "Return {} in R's order.",
}


class Slip(NamedTuple):
    """A slip, and the candidate's value once it is allowed for. `text` goes on from the field's name."""

    code: str
    text: str
    mended: np.ndarray
    is_fitted: bool = False  # it has a free number, which would fit any single value
    remedy: str = ""  # in place of its code's


def name_slips(trial: Trial) -> Explanation:
    """The slip behind each field that differs."""
    causes, left, ratios = [], [], {}
    for difference in trial.failing:
        with np.errstate(all="ignore"):
            cause, error = _slip_in(difference, trial)
        causes += [cause] if cause else []
        left.append(error)
        found, expected = trial.candidate_fields[difference.name], trial.reference_fields[difference.name]
        if (
            not cause
            and found.size == expected.size == 1
            and LEAST_FITTED < error < np.inf
            and expected.dtype.kind == "f"
        ):
            ratios[difference.name] = found.item() / expected.item() if expected.item() else np.nan
    return Explanation(
        first_stage=trial.failing[0].name,
        causes=tuple(causes),
        explained=len(causes) == len(trial.failing),
        error_before=_largest([difference.error for difference in trial.failing]),
        error_after=_largest(left),
        notes=tuple(_notes(trial, {cause.stage for cause in causes})),
        ratios=ratios,
    ).restated()


def name_constant_factors(records: Sequence[CaseRecord]) -> None:
    """Any one number is some multiple of R's. It is a cause once most cases, on different data, have the same."""
    by_field: dict[str, dict[str, list[CaseRecord]]] = defaultdict(lambda: defaultdict(list))
    for record in records:
        for name, ratio in record.cause.ratios.items() if record.cause else ():
            by_field[name][f"{ratio:.6g}"].append(record)
    for name, by_ratio in by_field.items():
        factor, having = max(by_ratio.items(), key=lambda item: len(item[1]))
        is_shared = len({each.data.sha256 for each in having}) > 1 and 2 * len(having) > sum(
            map(len, by_ratio.values())
        )
        for record in having if is_shared and factor not in ("0", "1", "nan") else ():
            assert record.cause
            cause = _cause(name, Slip(CONSTANT_FACTOR, f"is R's times {factor}", np.empty(0)))
            causes = (cause, *record.cause.causes)
            explained = {each.stage for each in causes} >= set(record.failing)
            left = abs(record.cause.ratios[name] / float(factor) - 1) if explained else record.cause.error_after
            notes = tuple(note for note in record.cause.notes if not note.startswith(f"The field {name} "))
            record.cause = record.cause.restated(causes=causes, explained=explained, error_after=left, notes=notes)


def _cause(name: str, slip: Slip, is_guess: bool = False) -> Cause:
    remedy = (slip.remedy or REMEDIES[slip.code]).format(name)
    return Cause(code=slip.code, stage=name, text=f"The field {name} {slip.text}.", remedy=remedy, is_guess=is_guess)


def _largest(errors: list[float]) -> float | None:
    return max(errors) if np.isfinite(errors).all() else None


def _notes(trial: Trial, explained: set[str]) -> Iterator[str]:
    for difference in [each for each in trial.failing if each.name not in explained][:3]:
        name = difference.name
        found, expected = trial.candidate_fields[name], trial.reference_fields[name]
        if found.shape != expected.shape:
            yield f"The field {name} has the shape {found.shape}; in R, {expected.shape}."
        else:
            yield f"The field {difference}: {_worst_entry(found, expected, difference.field.unit)}."


def _worst_entry(found: np.ndarray, expected: np.ndarray, unit: Unit) -> str:
    found, expected = np.atleast_1d(found, expected)
    gaps = (found != expected) * 1.0
    if not is_text(expected):
        with np.errstate(all="ignore"):
            size = expected if unit is Unit.RATIO else 1
            gaps *= np.nan_to_num(np.abs(found.astype(float) - expected) / size, nan=1e300)
        gaps[np.isnan(found) & np.isnan(expected)] = 0
    at = np.unravel_index(gaps.argmax(), gaps.shape)
    where = f"at {list(map(int, at))}, " if gaps.size > 1 else ""
    return f"{where}Python has {found[at].item()!r:.40} and R has {expected[at].item()!r:.40}"


def _slip_in(difference: Difference, trial: Trial) -> tuple[Cause | None, float]:
    """The first slip that mends a field, and the error that is then left."""
    name = difference.name
    found, expected = trial.candidate_fields[name], trial.reference_fields[name]
    is_discrete = difference.field.is_discrete
    allowed = max(difference.tolerance.value, 0 if is_discrete else min(difference.error, 1) * LEFT_OVER)
    can_be_fitted = len(np.unique(expected)) > 1 and difference.error > LEAST_FITTED
    call = trial.case.data.call
    for slip in chain(_slips_of_gaps(found, expected, call), _slips(found, expected, _sample_sizes(call), is_discrete)):
        error = field_error(difference.field, {name: slip.mended}, trial.reference_fields)
        if error <= allowed and (can_be_fitted or not slip.is_fitted):
            return _cause(name, slip, is_guess=expected.size == 1 and is_discrete), error  # any count can be off by one
    return None, difference.error


def _slips_of_gaps(found: np.ndarray, expected: np.ndarray, call: Call) -> Iterator[Slip]:
    has_gaps = any(np.isnan(values).any() for values in call.numbers())
    if has_gaps and found.shape == expected.shape and expected.dtype.kind == "f":
        text, remedy = "has a number where a missing value makes R's NA", "Let a missing value make {} NaN."
        yield Slip("missing_values", text, np.where(np.isnan(expected), np.nan, found), remedy=remedy)
        text, remedy = "is NaN where R answers despite a missing value", "Treat missing values in {} as R does."
        yield Slip("missing_values", text, np.where(np.isnan(found), expected, found), remedy=remedy)


def _sample_sizes(call: Call) -> list[int]:
    """What n may be: the length of an array, or its number of complete rows."""
    sizes = [len(array) for array in call.arrays()]
    sizes += [int((~np.isnan(X.reshape(len(X), -1)).any(axis=1)).sum()) for X in call.numbers() if X.size]
    return [n for n in dict.fromkeys(sizes) if n > 1]


def _slips(found: np.ndarray, expected: np.ndarray, sizes: list[int], is_discrete: bool) -> Iterator[Slip]:
    """The most particular come first."""
    if found.ndim > 1:
        yield Slip("transpose", "is transposed", found.T)
    if found.size == expected.size and expected.ndim > 1:
        by_rows = "is filled by rows, where R fills a matrix by columns"
        yield Slip("fill_order", by_rows, found.reshape(expected.shape, order="F"))
        yield Slip("fill_order", by_rows, found.ravel().reshape(expected.shape, order="F"))
    if found.ndim > 1 and expected.ndim == 1:
        yield Slip("fill_order", "is a matrix, where R gives its entries by columns", found.ravel(order="F"))
    if found.dtype == bool and found.ndim == 1 and expected.dtype.kind == "i":
        yield Slip("mask", "is a mask, where R gives positions", np.flatnonzero(found) + 1)
    if found.shape != expected.shape or not found.size:
        return
    if not is_text(expected):
        found = found.astype(float)
        if np.array_equal(found, np.round(found)):
            yield Slip("index_base", "counts from 0, where R counts from 1", found + 1)
        yield from () if is_discrete else _slips_of_size(found, expected, sizes)
    yield from _slips_of_order(found, expected)


def _slips_of_size(found: np.ndarray, expected: np.ndarray, sizes: list[int]) -> Iterator[Slip]:
    yield Slip("sign", "has the opposite sign", -found)
    if found.ndim == 2:
        yield Slip("sign", "has the opposite sign in some columns", found * column_signs(found, expected))
    for factor in ((n / (n - 1)) ** power for n in sizes for power in (1, 0.5)):
        remedy = "Divide by n − 1 in {}, as R's var and sd do: in NumPy, pass ddof=1."
        yield Slip("divisor", "has the divisor n where R has n − 1", found * factor, remedy=remedy)
        text = "has the divisor n − 1 where R has n, or is divided by a spread that has n where R has n − 1"
        remedy = "If {} is a spread, divide by n (ddof=0). If it is divided by one, give that one n − 1 (ddof=1)."
        yield Slip("divisor", text, found / factor, remedy=remedy)
    yield Slip("square", "is the square of R's", np.sqrt(found))
    yield Slip("square", "is the square root of R's", found**2)
    largest = np.nan_to_num(np.abs(expected), posinf=0).argmax()
    ratio, gap = found.flat[largest] / expected.flat[largest], found.flat[largest] - expected.flat[largest]
    yield Slip(CONSTANT_FACTOR, f"is R's times {ratio:.6g}", found / ratio, is_fitted=True)
    yield Slip("constant_shift", f"is R's plus {gap:.10g}", found - gap, is_fitted=True)


def _slips_of_order(found: np.ndarray, expected: np.ndarray) -> Iterator[Slip]:
    if found.ndim == 1:
        yield Slip("order", "is in the reverse order", found[::-1])
        yield Slip("order", "has R's values in another order", _in_order_of(expected, found, np.argsort))
    if found.ndim == 2:
        yield Slip("order", "has its columns in the reverse order", found[:, ::-1])
        yield Slip("order", "has R's rows in another order", _in_order_of(expected, found, _order_of_rows))
        yield Slip("order", "has R's columns in another order", _in_order_of(expected.T, found.T, _order_of_rows).T)
    if found.ndim == 2 and found.dtype.kind == "f":
        reverse = found[:, ::-1]
        text = "has its columns in the reverse order, some with the opposite sign"
        yield Slip("order", text, reverse * column_signs(reverse, expected))


def _order_of_rows(matrix: np.ndarray) -> np.ndarray:
    return np.lexsort(matrix.T)


def _in_order_of(expected: np.ndarray, found: np.ndarray, order: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    return found[order(found)][np.argsort(order(expected))]
