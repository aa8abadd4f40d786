"""Tell the columns of numbers that are no measurements, by their names and their values together.

Ratings and counts are whole numbers too, so whole numbers alone never leave a column out.
"""

import re
from collections.abc import Callable

import numpy as np

IDENTIFIER, COUNTER, DATES, YEARS, CLASS_CODES = "an identifier", "a counter", "dates or times", "years", "class codes"
FEWEST_TELLING = 10  # rows: in fewer, a run or a pair of values may be chance
_MOST_CLASSES = 20

# The patterns match a name's words in lower case, with one space between them.
_THING = (
    "(subject|subj|patient|participant|respondent|person|customer|client|user|student|employee|passenger|household|hh"
    "|sample|specimen|case|record|obs|observation|row|serial|seq|sequence|account|invoice|order|station|site|lab|plot"
    "|animal|batch|lot|run|trial|item|product|phone)"
)
_IDENTIFIER = (
    rf"(.* )?(id|uid|identifier)( \d+)?|id .*|{_THING}( code)? ?(id|no|nr|num|number|code|#)"
    r"|subject|subj|patient|participant|respondent|sample|specimen|seqn|(zip|post|postal) ?code|zip|fips"
)
_COUNTER = rf"{_THING}|no|nr|num|number|#|index|idx|rank|(s|sl|sr) no|unnamed 0|row ?names?"
_DATE = r"(.* )?(date|datetime|timestamp)"
_ABOUT_TIME = r"(.* )?(time|day|dob|epoch)|(date|datetime|timestamp) .*"
_CALENDAR = r"(julian |study )?day|day ?of ?(the )?(week|month|year)|weekday|doy|week|month|mnth|quarter|season|hour"
_YEAR = r"(model |calendar |fiscal )?(year|yr)"
_CLASS = (
    r"(.* )?(class|label|group|category|type|species|cultivar|variety|cluster|code|sex|gender|treatment|region)"
    r"|target|site|station|batch|block|pclass"
)
_AMOUNT = r"(.* )?(per|to|since|until|count|total|mean|average)( .*)?|(n|no|nr|num|number|#) .+"  # "sales to date"


def role_of(name: str, values: np.ndarray) -> str | None:
    """What the column is, or None for a variable."""
    words = _words(name)
    if _ANY_RULE.fullmatch(words) and not re.fullmatch(_AMOUNT, words):
        known = values[np.isfinite(values)].astype(float)
        for role, pattern, fits in _RULES:
            if len(known) and re.fullmatch(pattern, words) and fits(known):
                return role
    if values[0] in (0, 1) and rises_by_one(values):  # the rows' own numbers, under any name
        return COUNTER
    return None


def is_named_as_label(name: str) -> bool:
    """Whether the name is that of identifiers or dates, among which numbers and words may mix."""
    return bool(re.fullmatch(f"{_IDENTIFIER}|{_DATE}", _words(name)))


def rises_by_one(values: np.ndarray) -> bool:
    return len(values) >= FEWEST_TELLING and values[1] == values[0] + 1 and bool((values[1:] == values[:-1] + 1).all())


def _words(name: str) -> str:
    spaced = re.sub(r"(?<=[a-z])(?=[A-Z])", " ", name)  # CustomerId
    return " ".join(re.findall(r"[^\W_]+|#", spaced.lower()))


def _whole(values: np.ndarray) -> bool:
    return bool((values == np.floor(values)).all())


def _rising(values: np.ndarray) -> bool:
    return _whole(values) and bool((np.diff(values) > 0).all())


def _within(values: np.ndarray, low: float, high: float) -> bool:
    return bool(low <= values.min() and values.max() <= high)


def _dates(values: np.ndarray) -> bool:
    """Whether they are a spreadsheet's day counts, dates such as 20240131, or Unix times in any unit."""
    day_counts = _within(values, 25_569, 55_000)  # 1970 to 2050
    digits = _whole(values) and _within(values, 1800_01_01, 2200_12_31)
    unix_times = any(_within(values / unit, 6e8, 2.5e9) for unit in (1, 1e3, 1e6, 1e9))
    return day_counts or digits or unix_times


def _evenly_spaced(values: np.ndarray) -> bool:
    steps = np.diff(values)
    return len(values) >= FEWEST_TELLING and steps[0] > 0 and np.allclose(steps, steps[0], atol=0)


def _years(values: np.ndarray) -> bool:
    return _whole(values) and _within(values, 1700, 2200)


def _few_codes(values: np.ndarray) -> bool:
    return _whole(values) and len(np.unique(values)) <= min(_MOST_CLASSES, len(values) / 2)


_RULES: tuple[tuple[str, str, Callable[[np.ndarray], bool]], ...] = (
    (IDENTIFIER, _IDENTIFIER, _whole),
    (COUNTER, _COUNTER, _rising),
    (DATES, _DATE, lambda values: True),
    (DATES, _ABOUT_TIME, _dates),
    (DATES, _CALENDAR, _whole),
    (DATES, "time|t", _evenly_spaced),
    (YEARS, _YEAR, _whole),
    (YEARS, r"(.* )?(year|yr)( .*)?", _years),
    (CLASS_CODES, _CLASS, _few_codes),
)
_ANY_RULE = re.compile("|".join(pattern for _, pattern, _ in _RULES))
