"""Which display formats of Stata, SAS and SPSS declare a column of numbers to be dates or times."""

import re
from typing import NamedTuple

import numpy as np


class Scale(NamedTuple):
    """A stored number counts `step`s from the `origin`. Without an origin it is a time of day, a week or the like."""

    origin: str | None = None
    step: np.timedelta64 = np.timedelta64(1, "s")

    def as_text(self, numbers: np.ndarray) -> np.ndarray:
        """The dates in ISO form, and None for a missing one. NumPy's dates reach far enough for a mistyped year."""
        is_known = np.abs(numbers) < 2**53
        moments = np.datetime64(self.origin) + np.where(is_known, numbers, 0).astype(np.int64) * self.step
        return np.where(is_known, np.datetime_as_string(moments).astype(object), np.array(None))


_DAYS_FROM_1960 = Scale("1960-01-01", np.timedelta64(1, "D"))
_NO_DATE = Scale()

# The first pattern that matches the format's name gives the scale.
_FORMATS = {
    "stata": {
        r"%-?(td|d).*": _DAYS_FROM_1960,
        r"%-?tc.*": Scale("1960-01-01", np.timedelta64(1, "ms")),
        r"%-?tm.*": Scale("1960-01", np.timedelta64(1, "M")),
        r"%-?tq.*": Scale("1960-01", np.timedelta64(3, "M")),
        r"%-?t[whygb].*": _NO_DATE,
    },
    "sas": {
        r"DATETIME|DATEAMPM|MDYAMPM|DT(DATE|MONYY|WKDATX|YEAR|YYQC)|(E|B|IS)8601(D[NTXZ]|LX)|NLDATM\w*|EURDFDT": Scale(
            "1960-01-01"
        ),
        r"DATE|DAY|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|DOWNAME|JULDAY|JULIAN|PDJUL[GI]|MON(NAME|TH|YY)"
        r"|QTRR?|WEEK(DATE|DATX|DAY|[UVW])|WORDDAT[EX]|YEAR|YYMON|YYWEEK[UVW]|(E|B|IS)8601DA|NLDATE\w*|EURDF\w+"
        r"|NENGO|MINGUO|HDATE|HEBDATE": _DAYS_FROM_1960,
        r"TIME|TIMEAMPM|TOD|HHMM|HOUR|MMSS|(E|B|IS)8601(T[MXZ]|LZ)|NLTIM\w+": _NO_DATE,
    },
    "spss": {
        r"[AEJS]?DATE|DATETIME|YMDHMS|QYR|MOYR|WKYR": Scale("1582-10-14"),
        r"[DM]?TIME|WKDAY|MONTH": _NO_DATE,
    },
}
_WIDTH = r"\d*(\.\d*)?"


def scale_of(program: str, display_format: str) -> Scale | None:
    """None if the format is that of ordinary numbers."""
    for pattern, scale in _FORMATS[program].items():
        if re.fullmatch(f"(?i)({pattern}){_WIDTH}", display_format):
            return scale
    return None
