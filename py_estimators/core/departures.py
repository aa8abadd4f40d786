"""The rules by which a default leaves R's answer, and the record of one that did."""

from dataclasses import dataclass
from enum import StrEnum

from py_estimators.core.errors import check_choice, check_flag


class Rule(StrEnum):
    """A rule that corrects R. The manual's table of departures has a row for each."""

    TIED_COLUMNS = "tied_columns"
    RELATIONS = "relations"
    GROUP = "group"
    NEAR_SINGULAR = "near_singular"
    UNIT_FREE_SEARCH = "unit_free_search"
    MM_BREAKDOWN = "mm_breakdown"
    DIRECTION_LIMIT = "direction_limit"
    GROUPED_COLUMNS = "grouped_columns"
    POOLED_GROUPS = "pooled_groups"
    COVERING_DISTANCE = "covering_distance"
    CONSISTENCY = "consistency"
    WHOLE_SUBSET = "whole_subset"
    UNIT_FREE_SCALE = "unit_free_scale"
    CALIBRATED_FLAGS = "calibrated_flags"
    FEW_COMPONENTS = "few_components"
    SCORE_VARIANCES = "score_variances"
    ROBUST_SCALE = "robust_scale"
    FINISHED_ROTATION = "finished_rotation"


Rules = frozenset[Rule]

_ALL_RULES: Rules = frozenset(Rule)


def rules_for(as_r: object) -> Rules:
    """The rules in force. This is the one place where a public function's `as_r` is read.

    It is a flag for all the rules, or a list of the names of those to do without.
    """
    if not isinstance(as_r, list | tuple):
        check_flag("as_r", as_r)
        return frozenset() if as_r else _ALL_RULES
    for name in as_r:
        check_choice("each name in as_r", name, [rule.value for rule in Rule])
    return _ALL_RULES.difference(as_r)


def as_option(rules: Rules) -> bool | list[str]:
    """The `as_r` that gives these rules, for a result's options."""
    if rules is _ALL_RULES or not rules:
        return not rules
    return sorted(map(str, _ALL_RULES - rules))


@dataclass(frozen=True, slots=True)
class Departure:
    """One way in which a result is not R's. With ``as_r=True`` there is none.

    Attributes
    ----------
    rule : str
        The rule's name, such as ``"tied_columns"`` or ``"group"``.
    text : str
        What was done to these data, for people to read.

    Examples
    --------
    >>> from py_estimators import cov_rob
    >>> [departure.rule for departure in cov_rob([1.0, 2.0, 4.0, 5.0, 7.0, 99.0]).departures]
    ['consistency']
    """

    rule: str
    text: str

    def __post_init__(self) -> None:
        object.__setattr__(self, "rule", str(self.rule))

    def __str__(self) -> str:
        return f"Departs from R: {self.text}"
