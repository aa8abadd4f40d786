"""How numbers and missing values are written. The patterns serve both `re` and Arrow."""

import re

_SPREADSHEET_ERRORS = ("#n/a", "#null!", "#div/0!", "#value!", "#num!", "#ref!", "#name?")
MISSING = ("", "na", "n/a", "<na>", "nan", "null", "none", ".", "?", *_SPREADSHEET_ERRORS)  # in lower case
OTHER_MARK = {".": ",", ",": "."}

EITHER_MARK = r"^[-+]?[1-9]\d{0,2}[.,]\d{3}$"  # 1.234 is one and a bit, or a thousand and more
_BYTE = r"(25[0-5]|2[0-4]\d|1?\d?\d)"
NETWORK_ADDRESS = rf"^{_BYTE}(\.{_BYTE}){{3}}$"  # 192.168.100.200 is no number with thousands marks

_SIGNS = r"[-+(<>≤≥~' ]*[$€£¥]? ?[-+]?"
_DIGITS = r"(\d*[.,]?\d+|\d{1,3}([.,' ]\d{3})+([.,]\d+)?)([eE][-+]?\d+)?"
_UNIT = r" ?(%|[$€£¥]|\)|-)?"
DECORATED = f"^{_SIGNS}{_DIGITS}{_UNIT}$"  # 12%, $5, (3), <0.1

LIMIT_SIGN = r"([<>]=?|[≤≥]) *"
BELOW_LIMIT = rf"^(<=?|≤) *{_DIGITS}$"
ABOVE_LIMIT = rf"^(>=?|≥) *{_DIGITS}$"
BELOW_UNSTATED_LIMIT = (
    r"(?i)^((<|below) *(l?lo[dqr]|m?dl|[lm]d|lld|rl)|b\.?d\.?(l\.?)?|b[lq][qld]|lo[dq]|not detected)$"
)
NOT_DETECTED = r"(?i)^n\.?d\.?$"  # or "not determined", so that it may be missing instead


def plain(mark: str) -> str:
    return rf"(?i)^[-+]?((\d+[{mark}]?\d*|[{mark}]\d+)(e[-+]?\d+)?|inf|infinity)$"


def thousands_mark(mark: str) -> str:
    return f"[{OTHER_MARK[mark]} '’]"


def grouped(mark: str) -> str:
    return rf"^[-+]?[1-9]\d{{0,2}}({thousands_mark(mark)}\d{{3}})+([{mark}]\d*)?$"


_NUMBER = {mark: re.compile(f"{plain(mark)}|{grouped(mark)}", re.ASCII) for mark in OTHER_MARK}
_LONGEST_NUMBER = 400  # characters


def is_number(cell: str, mark: str) -> bool:
    if len(cell) > _LONGEST_NUMBER:
        return False
    cell = cell.strip().replace("−", "-").replace("\u00a0", " ").replace("\u202f", " ")
    return bool(_NUMBER[mark].match(cell))


def looks_numeric(cell: str) -> bool:
    """Whether a cell is a number under either decimal mark."""
    return is_number(cell, ".") or is_number(cell, ",")


def is_missing(cell: str) -> bool:
    return cell.strip().lower() in MISSING
