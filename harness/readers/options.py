"""What a file may leave open, and how a message advises an option."""

import re
import shlex
from collections.abc import Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from py_estimators import InputError

MOST_ADVISED = 30  # values in one advised option

# What --below-limit can put in place of a value below a detection limit: its share of the limit, and that in words.
_SUBSTITUTES = {
    "half": (0.5, "half the limit"),
    "sqrt2": (0.5**0.5, "the limit divided by √2"),
    "limit": (1.0, "the limit"),
    "zero": (0.0, "zero"),
    "missing": (np.nan, "missing"),
}


@dataclass(frozen=True, kw_only=True)
class ReadOptions:
    """Rows count from 1, as an editor or a spreadsheet shows them. One value may stand for a list of one.

    `by` names a column of groups, which is not fitted.

    `keep_incomplete` keeps the rows that have a missing or infinite value. It does not apply to a transposed table,
    where a gap costs a variable and no sample, nor to log-ratios, each of which needs every part.
    """

    sheet: str | None = None
    separator: str | None = None
    decimal: str | None = None
    encoding: str = "utf-8"
    header_row: int | None = None
    last_row: int | None = None
    skip_rows: Sequence[int] = ()
    missing: Sequence[str | float] = ()
    keep: Sequence[str] = ()
    drop: Sequence[str] = ()
    by: str | None = None
    below_limit: str | float | None = None
    transpose: bool = False
    compositional: bool = False
    keep_incomplete: bool = False

    def __post_init__(self) -> None:
        for name in ("skip_rows", "missing", "keep", "drop"):
            value = getattr(self, name)
            object.__setattr__(self, name, (value,) if np.isscalar(value) else tuple(value))
        if self.decimal not in (None, ".", ","):
            raise InputError(f"--decimal must be '.' or ',', not {self.decimal!r}.")
        if self.by is not None and self.transpose:
            raise InputError("--by names a column of groups, which a transposed table does not have.")
        self._substitute()  # which refuses an unknown rule
        for row in self.skip_rows:
            if not isinstance(row, int | np.integer) or row < 1:
                raise InputError(f"--skip-rows takes row numbers from 1 on, not {row!r}.")

    @property
    def share_of_limit(self) -> float:
        """What a value below a detection limit becomes, as a share of that limit; NaN if it gets no number."""
        return self._substitute()[0]

    @property
    def below_limit_in_words(self) -> str:
        return self._substitute()[1]

    def _substitute(self) -> tuple[float, str]:
        rule = "missing" if self.below_limit is None else str(self.below_limit).strip().lower()
        if rule in _SUBSTITUTES:
            return _SUBSTITUTES[rule]
        if re.fullmatch(r"0?\.\d+|[01](\.0*)?", rule):
            return float(rule), f"{rule} times the limit"
        raise InputError(
            f"--below-limit takes {', '.join(_SUBSTITUTES)}, or a share of the limit from 0 to 1 such as 0.65; "
            f"not {self.below_limit!r}."
        )

    def includes(self, places: np.ndarray) -> np.ndarray:
        """Which of the rows with these numbers are to be read."""
        return (places <= (self.last_row or np.inf)) & ~np.isin(places, self.skip_rows)


def advice(option: str, value: object) -> str:
    """An option as it would be typed in a shell."""
    return f"`{option} {shlex.quote(str(value))}`"


def advice_for_list(option: str, values: Iterable[object]) -> str:
    """The same for a list, in which a value that holds a comma or a quote goes in double quotes."""
    items = []
    for text in map(str, values):
        needs_quotes = not text or "," in text or '"' in text
        items.append('"' + text.replace('"', '""') + '"' if needs_quotes else text)
    return advice(option, ",".join(items))


def listed(names: Sequence[str], most: int = MOST_ADVISED) -> str:
    more = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(map(repr, names[:most])) + more
