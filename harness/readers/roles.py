"""Tell the columns of numbers that are no measurements, by their names and their values together.

Ratings and counts are whole numbers too, so whole numbers alone never leave a column out.
"""

import re
from collections.abc import Callable

import numpy as np

IDENTIFIER, COUNTER, DATES, YEARS, CLASS_CODES = "an identifier", "a counter", "dates or times", "years", "class codes"
FEWEST_TELLING = 10  # rows: in fewer, a run or a pair of values may be chance
_MOST_CLASSES = 20
_TIES_EXPECTED = 10  # with so many, there are none by a chance of one in 20,000

# The patterns match a name's words in lower case, with one space between them.
_THING = (
    "(subject|subj|patient|participant|respondent|person|customer|client|user|student|employee|passenger|household|hh"
    "|sample|specimen|case|record|obs|observation|row|serial|seq|sequence|account|invoice|order|station|site|lab|plot"
    "|animal|batch|lot|run|trial|item|product|phone)"
)
_IDENTIFIER = (
    rf"(.* )?(id|uid|identifier)( \d+)?|id .*|id(no|nr|num|number|code)|(p|pt|pat|resp|cust|emp|fam|rec|study) ?id"
    rf"|recno|mrn|{_THING}( code)? ?(id|no|nr|num|number|code|#)"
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
    words = words_of(name)
    if _ANY_RULE.fullmatch(words) and not re.fullmatch(_AMOUNT, words):
        known = values[np.isfinite(values)].astype(float)
        for role, pattern, fits in _RULES:
            if len(known) and re.fullmatch(pattern, words) and fits(known):
                return role
    if values[0] in (0, 1) and _rises_by_one(values):  # the rows' own numbers, under any name
        return COUNTER
    return None


def is_named_as_label(name: str) -> bool:
    """Whether the name is that of identifiers or dates, among which numbers and words may mix."""
    return bool(re.fullmatch(f"{_IDENTIFIER}|{_DATE}", words_of(name)))


def _rises_by_one(values: np.ndarray) -> bool:
    return len(values) >= FEWEST_TELLING and values[1] == values[0] + 1 and bool((values[1:] == values[:-1] + 1).all())


def hint_in_values(column: np.ndarray) -> str | None:
    """What the values suggest of a column whose name gives nothing away.

    A rank, a count or a salary can look the same, so a hint leaves no column out.
    """
    values = column[np.isfinite(column)].astype(float)
    if len(values) < FEWEST_TELLING:
        return None
    lowest, highest = values.min(), values.max()
    if lowest < highest and ((values == lowest) | (values == highest)).all():
        return "with only two values"
    if lowest == highest or not _whole(values):
        return None
    steps = np.diff(values)
    if (steps == 1).all():
        return "that rise by one a row"
    if _look_like_dates(values):
        return "whose values look like dates"
    if _never_tied(values):
        return "of whole numbers that never repeat, like identifiers or ranks"
    if values[0] in (0, 1) and np.isin(steps, (0, 1)).all() and values[-1] >= FEWEST_TELLING:
        return "that number consecutive groups of rows"
    return None


def _look_like_dates(values: np.ndarray) -> bool:
    """A stricter test than `_dates`, for a column whose name does not speak of time."""
    if (values % 10 == 0).mean() > 0.5:  # prices and salaries
        return False
    month, day = values // 100 % 100, values % 100
    are_digits = _within(values, 1900_01_01, 2100_12_31) and _within(month, 1, 12) and _within(day, 1, 31)
    are_day_counts = _within(values, 36_526, 49_309)  # a spreadsheet's, from 2000 to 2034
    are_unix_times = (np.diff(values) >= 0).all() and any(_within(values / unit, 1e9, 2e9) for unit in (1, 1e3))
    return bool(are_digits or are_day_counts or are_unix_times)


def _never_tied(values: np.ndarray) -> bool:
    """Whether whole numbers are all different, though so close together that measurements would have ties.

    n values spread evenly over r numbers have about n²/2r tied pairs, and any other distribution has more.
    """
    count, possible = len(values), np.ptp(values) + 1
    is_crowded = possible == count or count**2 / (2 * possible) > _TIES_EXPECTED
    return bool(is_crowded and len(np.unique(values)) == count)


def words_of(name: str) -> str:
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
