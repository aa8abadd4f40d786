"""What to say about a table: the refusals, and the notes on what was fitted. Each advised option must work."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import chain

import numpy as np

from harness.readers import roles
from harness.readers.cells import Cells, Column, as_labels, text_from
from harness.readers.layout import LIMIT_LABEL
from harness.readers.notation import (
    BELOW_LIMIT,
    BELOW_UNSTATED_LIMIT,
    DECORATED,
    NOT_DETECTED,
    OTHER_MARK,
    is_number,
    looks_numeric,
)
from harness.readers.numbers import Mark, Words
from harness.readers.options import MOST_ADVISED, ReadOptions, advice, advice_for_list, listed
from py_estimators import InputError

_SUMMARY_LABEL = re.compile(r"(?i)(grand |sub)?totals?:?|sum|mean|average")
_FOOTER_ROWS = 6  # a mean is often followed by a standard deviation, a range and a count
_MOST_CODES = 3  # distinct words that may be advised as missing values
_USUAL_CODES = (-99, -99.9, -99.99, -999, -999.25, -999.9, -999.99, -9999, -99999, 999, 9999, 99999)
_MOST_NAMED = 10  # columns in a note


def stray_words(
    faulty: Mapping[str, Words], cells: Cells, mark: Mark, options: ReadOptions, *, can_drop: bool
) -> InputError:
    """The refusal of words among numbers. It shows the first, and advises only options that settle them all."""
    name, first = next(iter(faulty.items()))
    row = first.rows[0]
    message = f"Column {name!r}, {cells.unit} {cells.places[row]}: {first.cells[row].as_py()[:60]!r} is not a number"
    if others := sum(len(words.rows) for words in faulty.values()) - 1:
        message += f" (nor are {others:,} more cells)"

    shown = (words.distinct()[:MOST_ADVISED].to_pylist() for words in faulty.values())
    distinct = list(dict.fromkeys(chain.from_iterable(shown)))
    rows = np.unique(np.concatenate([words.rows for words in faulty.values()]))
    if any(map(looks_numeric, distinct)):
        message += f", as the decimal mark in use is {mark.character!r}"
    remedies = list(_word_remedies(distinct, mark, options))
    if not any(map(_is_below_limit, distinct)):  # or just the lowest values would be left out
        remedies += _row_remedies(rows, cells.places, options)
    if can_drop and len(faulty) <= MOST_ADVISED:
        remedies.append(f"{advice_for_list('--drop', [*options.drop, *faulty])} leaves out the columns concerned")
    if options.below_limit is None and any(_is_below_limit(word) or re.match(NOT_DETECTED, word) for word in distinct):
        message += f". {advice('--below-limit', 'half')} takes a value below a detection limit as half that limit."
    else:
        message += ". Correct the cell, or write NA if it is missing."
    if remedies:
        message += f" Otherwise {'; '.join(remedies)}."
    return InputError(message)


def _is_below_limit(word: str) -> bool:
    return bool(re.match(BELOW_LIMIT, word) or re.match(BELOW_UNSTATED_LIMIT, word))


def _word_remedies(words: Sequence[str], mark: Mark, options: ReadOptions) -> Iterator[str]:
    other_mark = OTHER_MARK[mark.character]
    if not mark.is_shown and all(is_number(word, other_mark) for word in words):
        yield f"{advice('--decimal', other_mark)} changes the mark"
    # To call "<0.1" missing would drop just the lowest values.
    if len(words) <= _MOST_CODES and not any(re.match(DECORATED, word) or _is_below_limit(word) for word in words):
        yield f"{advice_for_list('--missing', [*options.missing, *words])} takes such cells as missing"


def _row_remedies(rows: np.ndarray, places: np.ndarray, options: ReadOptions) -> Iterator[str]:
    is_footer = rows[0] > 0 and rows[0] + len(rows) == len(places)
    if is_footer:
        yield f"{advice('--last-row', places[rows[0] - 1])} ends the table above it"
    elif len(rows) <= min(MOST_ADVISED, len(places) / 2):
        yield f"{advice_for_list('--skip-rows', [*options.skip_rows, *places[rows]])} leaves out the rows concerned"


def refuse_summary_row(unfitted: Iterable[Column], cells: Cells) -> None:
    """A row of totals, means or detection limits below the table would be fitted as an observation."""
    first = max(1, len(cells.places) - _FOOTER_ROWS)
    found = {}
    for column in unfitted:
        for row, label in enumerate(text_from(column, first), start=first):
            is_summary = _SUMMARY_LABEL.fullmatch(label) or LIMIT_LABEL.fullmatch(label)
            if is_summary and (as_labels(column) == label).sum() == 1:
                found[row] = label
    if found:
        row = min(found)
        raise InputError(
            f"{cells.unit.capitalize()} {cells.places[row]} is labelled {found[row]!r}, so it looks like a summary of "
            f"the others. Give {advice('--last-row', cells.places[row - 1])} to end the table above it, or relabel it "
            "if it is an observation."
        )


def no_complete_row(values: np.ndarray, names: Sequence[str], options: ReadOptions) -> InputError:
    """The refusal, with the emptiest columns whose loss would leave half the rows complete."""
    is_known = np.isfinite(values)
    fullest_first = np.argsort(-is_known.sum(axis=0), kind="stable")
    complete_rows = np.logical_and.accumulate(is_known[:, fullest_first], axis=1).sum(axis=0)
    enough = max(1, min(complete_rows[0], len(values) / 2))
    emptiest = [names[place] for place in fullest_first[complete_rows < enough]][::-1]
    message = f"No row is complete; {emptiest[0]!r} lacks the most values."
    if len(emptiest) < len(names) and len(emptiest) <= MOST_ADVISED:
        message += f" Leave out the emptiest columns with {advice_for_list('--drop', [*options.drop, *emptiest])}."
    return InputError(message)


def nothing_to_fit(source: str, names: Sequence[str], by_role: Sequence[str], options: ReadOptions) -> InputError:
    if by_role:
        return InputError(f"{source} has no numeric column to fit. {how_to_keep(by_role, options)}")
    return InputError(f"{source} has no numeric column to fit. Its columns are {listed(names)}.")


def how_to_keep(names: Sequence[str], options: ReadOptions) -> str:
    keep = advice_for_list("--keep", [*options.keep, *names[:MOST_ADVISED]])
    return f"By their names and values, these columns are no measurements: {listed(names)}. To fit them, give {keep}."


def notes_on_columns(numbers: Mapping[str, np.ndarray], cells: Cells, options: ReadOptions) -> Iterator[str]:
    """Name the fitted columns that may be no measurements."""
    names_by_kind: dict[str, list[str]] = {}
    for name, column in numbers.items():
        if kind := roles.hint_in_values(column):
            names_by_kind.setdefault(kind, []).append(name)
        if name in cells.coded and np.isin(column, list(cells.coded[name])).any():  # not just the missing codes
            names_by_kind.setdefault("whose values have labels in the file", []).append(name)
    for kind, chosen in names_by_kind.items():
        note = f"Fitted columns {kind}: {listed(chosen, _MOST_NAMED)}."
        if len(chosen) < len(numbers) and len(chosen) <= _MOST_NAMED:
            note += f" To leave them out, give {advice_for_list('--drop', [*options.drop, *chosen])}."
        yield note


def notes_on_missing_codes(values: np.ndarray, names: Sequence[str], options: ReadOptions) -> Iterator[str]:
    """Name the usual codes for a missing value, where one lies far from all else in its column."""
    lowest, highest = np.fmin.reduce(values), np.fmax.reduce(values)  # these pass over NaN
    holders = {}
    for code in _USUAL_CODES:
        for place in np.flatnonzero((lowest == code) | (highest == code)).tolist():
            column = values[:, place]
            others = column[(column != code) & np.isfinite(column)]
            if len(others) and (others / code).max() < 0.5:
                holders[code] = names[place]
                break
    if holders:
        code, name = next(iter(holders.items()))
        option = advice_for_list("--missing", [*options.missing, *holders])
        yield f"Column {name!r} holds {code}, which was fitted as a number. If it marks a missing value, give {option}."
