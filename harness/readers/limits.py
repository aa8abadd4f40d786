"""Cells such as <0.05 that give a detection limit in place of a value, and what `--below-limit` makes of them."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from harness.readers import notation
from harness.readers.numbers import Mark, Reading, Words, matches, read_numbers
from harness.readers.options import ReadOptions, advice_for_list, listed

_MOST_NAMED = 10  # columns in a note


@dataclass(frozen=True)
class Censoring:
    """How many of a column's cells were `below` or `above` a limit, and how many `measured`.

    `is_guessed` says that some gave no limit, so that the smallest measured value stood for it.
    """

    below: int
    above: int
    measured: int
    is_guessed: bool


def replace_censored(
    column: Words, stated_limit: str | None, mark: Mark, options: ReadOptions
) -> tuple[Reading, Censoring | None]:
    """Read a column with words in it again, with a number for each cell that is beyond a limit.

    `stated_limit` is the column's cell in a row of detection limits. It serves the cells that give none, such as "ND".
    """
    cells = column.cells
    is_unstated = matches(cells, notation.BELOW_UNSTATED_LIMIT) | matches(cells, notation.NOT_DETECTED)
    is_below = matches(cells, notation.BELOW_LIMIT) | is_unstated
    is_above = matches(cells, notation.ABOVE_LIMIT)
    if not (is_below.any() or is_above.any()):
        return column, None
    # Given one scalar in place of this array, Arrow 17 garbles the text of a sliced column.
    stated = pa.repeat(pa.scalar(_limit_in(stated_limit, mark), pa.string()), len(cells))
    limits = pc.if_else(is_unstated, stated, cells)
    (reading,) = read_numbers([pc.replace_substring_regex(limits, f"^{notation.LIMIT_SIGN}", "")], mark, options)
    if isinstance(reading, Words):  # other words remain, and are to be shown as they were written
        return Words(cells, reading.rows), None
    if not isinstance(reading, np.ndarray):
        return reading, None

    measured = reading[~is_below & ~is_above & np.isfinite(reading)]
    is_guessed = is_below & np.isnan(reading)
    values = np.where(is_guessed, measured[measured > 0].min(initial=np.inf), reading)
    values[is_below] *= options.share_of_limit
    return values, Censoring(int(is_below.sum()), int(is_above.sum()), len(measured), bool(is_guessed.any()))


def _limit_in(cell: str | None, mark: Mark) -> str | None:
    limit = (cell or "").strip().lstrip("<≤= ")
    return limit if notation.is_number(limit, mark.character) else None


def notes_on_limits(censored: Mapping[str, Censoring], options: ReadOptions) -> Iterator[str]:
    """What was done to the fitted columns."""
    if below := {name: found.below for name, found in censored.items() if found.below}:
        yield f"Values below a detection limit were taken as {options.below_limit_in_words}: {with_counts(below)}."
    guessed = [name for name, found in censored.items() if found.is_guessed]
    if guessed and options.share_of_limit > 0:
        yield f"Where a cell gives no limit, the smallest measured value stood for it: {listed(guessed, _MOST_NAMED)}."
    if above := {name: found.above for name, found in censored.items() if found.above}:
        yield f"Values above an upper limit were taken as that limit: {with_counts(above)}."
    if mostly := [name for name, found in censored.items() if found.below + found.above > found.measured]:
        drop = advice_for_list("--drop", [*options.drop, *mostly[:_MOST_NAMED]])
        yield (
            f"Most values are beyond a limit in {listed(mostly, _MOST_NAMED)}, so a fit says little about them. "
            f"To leave them out, give {drop}."
        )


def with_counts(counts: Mapping[str, int]) -> str:
    """As in "14 in 'Au', 2 in 'Pt'", with the largest counts first."""
    largest = sorted(counts, key=lambda name: -counts[name])[:_MOST_NAMED]
    rest = sum(counts.values()) - sum(counts[name] for name in largest)
    return ", ".join(f"{counts[name]:,} in {name!r}" for name in largest) + (f" and {rest:,} elsewhere" if rest else "")
