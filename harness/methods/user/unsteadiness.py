"""How far a user's R function moves when the data change in their last bit. No port can be closer to it than that."""

from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.model.case import Dataset
from harness.model.differences import field_error
from harness.model.fields import Fields
from harness.model.outcome import Outcome
from harness.model.tolerances import ROUNDING
from harness.model.trial import Trial

NUDGES = 6
MARGIN = 16  # a port rounds at every step, and a nudge only once
NARROW = 100  # a match is narrow within this factor of its tolerance
STEADY = 1e-8  # the largest movement that can widen a tolerance
NOISE = 1e-5  # an answer that every nudge moves this far is rounding error
NOISE_OF_PORT = 1000  # times R's, around zero: R sums in extended precision
ZERO = 1e-12  # of the largest number in a case: no entry above this is a rounded zero
TYPED_DIGITS = 12  # a value with no more significant digits is taken to be exact

Mask = Callable[[np.ndarray], np.ndarray]  # which entries of an array may be nudged
Reader = Callable[[Outcome], Fields]  # the fields of one of R's outcomes, under the trial's names


def with_rounded_zeros_alike(trial: Trial, read: Reader) -> Trial:
    """The trial with R's value for each of the candidate's entries where both are zero but for rounding.

    An entry of R's is such a zero if nudging the data moves it by about its own size. A tiny p-value stays put.
    """
    found, expected = dict(trial.candidate_fields), trial.reference_fields
    names = [each.name for each in trial.failing if found[each.name].shape == expected[each.name].shape]
    names = [name for name in names if _is_tiny(expected[name], trial).any()]
    answers = list(_nudged_answers(trial, read, _is_nonzero)) if names else []
    for name in names:
        others = [answer[name] for answer in answers if np.shape(answer.get(name, "")) == expected[name].shape]
        with np.errstate(invalid="ignore"):
            noise = np.abs(np.array([expected[name], *others], dtype=float) - expected[name]).max(axis=0)
        allowed = np.maximum(NOISE_OF_PORT * noise, ROUNDING * np.median(_sizes(trial.case.data.call.numbers())))
        is_zero = (np.abs(expected[name]) <= MARGIN * noise) & (np.abs(found[name]) <= allowed)
        found[name] = np.where(is_zero & _is_tiny(found[name], trial), expected[name], found[name])
    return replace(trial, candidate_outcome=replace(trial.candidate_outcome, fields=found))


def _sizes(arrays: Iterable[np.ndarray]) -> np.ndarray:
    """The sizes of all their finite entries but the zeros; or a single zero if there is none."""
    sizes = np.abs(np.concatenate([[0.0], *(each.ravel() for each in arrays if each.dtype.kind == "f")]))
    sizes = sizes[np.isfinite(sizes) & (sizes > 0)]
    return sizes if len(sizes) else np.zeros(1)


def _is_tiny(values: np.ndarray, trial: Trial) -> np.ndarray:
    if values.dtype.kind != "f":
        return np.zeros(values.shape, bool)
    return np.abs(values) <= ZERO * _sizes([*trial.case.data.call.numbers(), *trial.reference_fields.values()]).max()


def wider_tolerances(trial: Trial, read: Reader) -> dict[str, float]:
    """A tolerance for each field that differs, if R's own small movement accounts for every one of them."""
    if not trial.failing or any(each.field.is_discrete or each.error > MARGIN * STEADY for each in trial.failing):
        return {}
    names = [each.name for each in trial.failing]
    largest = np.zeros(len(names))
    for movement in _movements(trial, names, read, _is_nonzero):
        largest = np.maximum(largest, np.where(movement <= STEADY, movement, 0))  # a larger one is a broken tie
        if all(each.error <= MARGIN * moved for each, moved in zip(trial.failing, largest, strict=True)):
            return dict(zip(names, (MARGIN * largest).tolist(), strict=True))
    return {}


def ask_in_advance(trial: Trial) -> None:
    """Where a match is narrow, put the nudged data to R, so that a recording serves other machines too."""
    is_narrow = any(each.error > each.tolerance.value / NARROW for each in trial.differences)
    if is_narrow or any(_is_tiny(values, trial).any() for values in trial.reference_fields.values()):
        list(_nudged_answers(trial, lambda outcome: {}, _is_nonzero))


def is_rounding_noise(trial: Trial, read: Reader) -> bool:
    """Whether R's answer is itself made of rounding error, as on a singular matrix, wherever the candidate differs.

    Tied and typed values stay as they are, so a port that treats a tie or a threshold otherwise is not let off.
    A far outlier may move even if it is typed, since any sum with it rounds the other values. But if R then moves far,
    the value may be a code that R looks for, such as 999999999 for a missing one.
    """
    return _moves_with(_is_computed, trial, read) or _moves_with(_is_far, trial, read, at_most=NOISE)


def _moves_with(may_move: Mask, trial: Trial, read: Reader, at_most: float = np.inf) -> bool:
    if not any(may_move(values).any() for values in trial.case.data.call.numbers()):
        return False
    if trial.failing:
        names = [each.name for each in trial.failing]
        errors = np.array([each.error for each in trial.failing])
    else:  # the candidate refuses
        names, errors = list(trial.reference_fields), None
    largest = np.zeros(len(names))
    for number, movement in enumerate(_movements(trial, names, read, may_move), start=1):
        largest = np.maximum(largest, movement)
        if largest.max(initial=0) > at_most:
            return False
        if number == NUDGES // 2 and largest.max(initial=0) <= STEADY:
            return False
    if errors is None:
        return bool(largest.max(initial=0) > NOISE)
    is_continuous = np.array([not each.field.is_discrete for each in trial.failing])
    is_covered = (errors <= MARGIN * largest) | (largest > 1 / MARGIN)
    return bool(is_covered.all() and (largest[is_continuous] > STEADY).any())


def _is_nonzero(X: np.ndarray) -> np.ndarray:
    return X != 0


def _is_computed(X: np.ndarray) -> np.ndarray:
    """The cells whose value has all its digits, and occurs once in its column."""
    with np.errstate(all="ignore"):
        scaled = X * 10.0 ** (TYPED_DIGITS - 1 - np.floor(np.log10(np.abs(X))))
        is_long = np.abs(scaled - np.round(scaled)) > 1e-3
    return is_long & _is_untied(X)


def _is_far(X: np.ndarray) -> np.ndarray:
    """The cells that occur once in their column, and whose last bit is not negligible beside its typical value."""
    with np.errstate(all="ignore"):
        is_far = [np.spacing(np.abs(column)) > STEADY * np.median(_sizes([column])) for column in _columns(X)]
    return np.transpose(is_far).astype(bool).reshape(X.shape) & _is_nonzero(X) & _is_untied(X)


def _columns(X: np.ndarray) -> Iterable[np.ndarray]:
    return X.reshape(len(X), -1).T if X.size else ()


def _is_untied(X: np.ndarray) -> np.ndarray:
    counts = [np.unique(column, return_inverse=True, return_counts=True)[1:] for column in _columns(X)]
    return np.transpose([count[place] == 1 for place, count in counts]).astype(bool).reshape(X.shape)


def _movements(trial: Trial, names: list[str], read: Reader, may_move: Mask) -> Iterator[np.ndarray]:
    """How far these fields of R's answer move, for each nudged copy of the data. A refusal is an infinite movement."""
    schema, reference = trial.case.method.schema, trial.reference_fields
    for answer in _nudged_answers(trial, read, may_move):
        yield np.array([field_error(schema[name], answer, reference) if name in answer else np.inf for name in names])


def _nudged_answers(trial: Trial, read: Reader, may_move: Mask) -> Iterator[Fields]:
    case = trial.case
    for number in range(NUDGES):
        nudged = case.data.call.map_numbers(partial(_nudged, may_move, np.random.RandomState(number)))
        outcome = trial.reference.run(replace(case, data=Dataset.of(case.data.name, nudged)))
        if outcome.failure not in (None, "refused"):
            return
        yield read(outcome)


def _nudged(may_move: Mask, stream: np.random.RandomState, X: np.ndarray) -> np.ndarray:
    """Recordings hold R's answers to these, so the draws come from the stream that NumPy keeps fixed."""
    with np.errstate(invalid="ignore"):
        return np.where(may_move(X) & np.isfinite(X), X + stream.randint(-1, 2, X.shape) * np.spacing(X), X)
