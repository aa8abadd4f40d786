"""Parts of a whole, such as shares, oxides or counts of species, in which only the ratios carry information.

`--compositional` fits their centred log-ratios (Aitchison, The Statistical Analysis of Compositional Data, 1986).
"""

from collections.abc import Iterator, Sequence

import numpy as np

from harness.readers.limits import with_counts
from harness.readers.options import MOST_ADVISED, ReadOptions, advice, advice_for_list, listed
from py_estimators import InputError

_FEWEST_PARTS = 3  # for a suggestion; two parts are just one proportion
_FEWEST_ROWS = 6
_USUAL_WHOLES = (100, 1)
_NEAR_WHOLE = 0.02  # chemical analyses add up to between 98 and 102 per cent
_STEADY_TOTAL = 0.25  # of the spread that the total of unrelated parts would have
_EXACT_TOTAL = 0.002  # of the total, which allows for rounding
_SAMPLED_ROWS = 1000
_WIDEST_SEARCHED = 100  # columns


def centred_log_ratios(
    parts: np.ndarray, names: Sequence[str], options: ReadOptions
) -> tuple[np.ndarray, tuple[str, ...], list[str]]:
    """Each part's logarithm less the mean of its row's. Returns them, their names, and notes on what was done."""
    if len(names) < 2:
        raise InputError("--compositional needs at least two parts of a whole.")
    if negative := [names[place] for place in np.flatnonzero((parts < 0).any(axis=0)).tolist()]:
        raise InputError(
            f"{negative[0]!r} has negative values, so it is no part of a whole. With --compositional, choose only the "
            "parts, or give --missing if the value is a code."
        )
    notes = []
    if zeros := {name: int(count) for name, count in zip(names, (parts == 0).sum(axis=0), strict=True) if count}:
        parts = _without_zeros(parts, zeros, options)
        notes.append(
            f"Zeros were taken as {options.below_limit_in_words}, with each part's smallest positive value as its "
            f"limit: {with_counts(zeros)}."
        )
    logs = np.log(parts)
    notes.append(
        f"The {len(names):,} parts were replaced by their centred log-ratios: clr(x) is log(x) less the mean logarithm "
        "of the row's parts. These add up to zero in each row, so an exact fit of all the rows is to be expected."
    )
    return logs - logs.mean(axis=1, keepdims=True), tuple(f"clr({name})" for name in names), notes


def _without_zeros(parts: np.ndarray, zeros: dict[str, int], options: ReadOptions) -> np.ndarray:
    """A zero may be an amount too small to detect or a part that is absent, and only the user knows which."""
    if not options.share_of_limit > 0:
        raise InputError(
            f"A zero has no log-ratio, and the parts have zeros: {with_counts(zeros)}. If they are amounts too small "
            f"to detect, {advice('--below-limit', 0.65)} takes each as that share of its part's smallest positive "
            "value. If a part is truly absent, leave it out or add it to another."
        )
    smallest = parts.min(axis=0, where=parts > 0, initial=np.inf)
    return np.where(parts > 0, parts, options.share_of_limit * smallest)


def suggestion(values: np.ndarray, names: Sequence[str], *, can_choose: bool) -> Iterator[str]:
    """Point to --compositional if all the columns, or a run of them, add up to the same total in every row.

    A run is looked for only if --columns `can_choose` it, which it cannot after transposing.
    """
    if len(values) < _FEWEST_ROWS:
        return
    values = values[:: len(values) // _SAMPLED_ROWS + 1]
    for run in [*(_runs_near_a_whole(values) if can_choose else ()), slice(None)]:
        parts = values[:, run]
        if _add_up(parts):
            options = "`--compositional`"
            if parts.shape[1] < len(names):
                options = f"`--compositional {advice_for_list('--columns', names[run]).lstrip('`')}"
            yield (
                f"{listed(names[run], 10)} add up to about {np.median(parts.sum(axis=1)):.3g} in each row. "
                f"If they are parts of a whole, {options} fits their log-ratios."
            )
            return


def _runs_near_a_whole(values: np.ndarray) -> list[slice]:
    """The runs of columns whose means add up to a usual whole, the nearest first."""
    if values.shape[1] > _WIDEST_SEARCHED:
        return []
    running = np.concatenate([[0], values.mean(axis=0).cumsum()])
    totals = running - running[:, None]  # entry (i, j) is the total of columns i to j - 1
    misses = np.min([abs(totals / whole - 1) for whole in _USUAL_WHOLES], axis=0)
    runs = [slice(start, stop) for start, stop in np.argwhere(misses < _NEAR_WHOLE) if stop - start <= MOST_ADVISED]
    return sorted(runs, key=lambda run: misses[run.start, run.stop])


def _add_up(parts: np.ndarray) -> bool:
    """Whether the total is steady although the parts are not. Dummies and rankings do not count."""
    if parts.shape[1] < _FEWEST_PARTS or (parts < 0).any():
        return False
    is_dummy = np.isin(parts, (0, 1)).all(axis=0) & parts.any(axis=0)
    is_ranking = (np.sort(parts, axis=1) == np.sort(parts[0])).all()
    if is_dummy.any() or is_ranking:
        return False
    totals = parts.sum(axis=1)
    total = np.median(totals)
    spread = np.quantile(abs(totals - total), 0.9)
    is_usual = any(abs(total / whole - 1) < _NEAR_WHOLE for whole in _USUAL_WHOLES)
    unrelated = np.sqrt((np.quantile(abs(parts - np.median(parts, axis=0)), 0.9, axis=0) ** 2).sum())
    return bool(spread < _STEADY_TOTAL * unrelated and spread < total * (_NEAR_WHOLE if is_usual else _EXACT_TOTAL))
