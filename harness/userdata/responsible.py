"""Which columns make a row stand out: a few by name or, along a spectrum, a band of them."""

from collections.abc import Sequence

import numpy as np

from harness.reporting.results import Band, Contribution, Profile
from harness.userdata.decisions import short_label

_COLUMNS_NAMED = 3
_SHARE_NAMED = 0.7  # columns are named until they make up this much of a row's distance
FAR = 4  # standard deviations, which chance seldom gives to any of a few hundred columns
_NARROWEST_BAND = 5  # columns
_SHARE_IN_BAND = 2 / 3  # of the columns in which a row is far out
_ROWS_DRAWN, _POINTS_DRAWN = 6, 600
_FURTHEST_DRAWN = 1000  # standard deviations


def largest(parts: np.ndarray, departures: np.ndarray, names: tuple[str, ...]) -> list[Contribution]:
    """The columns with the largest shares of what adds to one row's distance."""
    if np.isinf(parts).any():
        shares: dict[int, float | None] = dict.fromkeys(np.flatnonzero(np.isinf(parts))[: 2 * _COLUMNS_NAMED].tolist())
    else:
        adding = parts.clip(min=0)
        shares, so_far, all_shares = {}, 0.0, adding / (adding.sum() or 1)
        for column in np.argsort(-all_shares)[:_COLUMNS_NAMED].tolist():
            if so_far < _SHARE_NAMED and all_shares[column]:
                shares[column] = _short(all_shares[column])
            so_far += all_shares[column]
    is_high = departures > 0
    return [Contribution(column=short_label(names[j]), share=share, is_high=is_high[j]) for j, share in shares.items()]


def band_of(is_far: np.ndarray, names: tuple[str, ...]) -> Band | None:
    """The run in which the far columns most outnumber the others, if it has most of them."""
    surplus = np.concatenate([[0], np.cumsum(np.where(is_far, 1, -1))])
    stop = int(np.argmax(surplus - np.minimum.accumulate(surplus)))
    start = int(np.flatnonzero(surplus[: stop + 1] == surplus[: stop + 1].min())[-1])
    if np.count_nonzero(is_far[start:stop]) < max(_NARROWEST_BAND, _SHARE_IN_BAND * np.count_nonzero(is_far)):
        return None
    return Band(first=start + 1, last=stop, names=(short_label(names[start]), short_label(names[stop - 1])))


def profile_of(departures: np.ndarray, labels: Sequence[object], names: tuple[str, ...]) -> Profile:
    """The first few rows' departures, and the band in which most of the rows are far out."""
    step = -(-len(names) // _POINTS_DRAWN)
    drawn = np.nan_to_num(departures[:_ROWS_DRAWN]).clip(-_FURTHEST_DRAWN, _FURTHEST_DRAWN)
    runs = [[row[start : start + step] for start in range(0, len(row), step)] for row in drawn]
    return Profile(
        step=step,
        far=FAR,
        labels=[short_label(label) for label in labels[:_ROWS_DRAWN]],
        departures=[[_short(run[np.abs(run).argmax()]) for run in row] for row in runs],
        band=band_of((np.abs(departures) > FAR).mean(axis=0) > 0.5, names),
    )


def _short(number: float) -> float:
    return float(f"{number:.3g}")
