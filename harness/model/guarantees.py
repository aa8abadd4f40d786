"""What a method guarantees on data whose truth is known. The cases under `truth/` hold it to that."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, field
from typing import Any, Literal


@dataclass(frozen=True)
class Guarantees:
    """A spec's promises, at its default options.

    Attributes
    ----------
    variance
        From p, the factor by which its definition makes the variances of a large normal sample too small, if any.
    bias
        How far from that a variance from 2,000 rows may be on average, as a share.
    efficiency
        At least that of its correlations, or of its first component, beside the classical ones at 500 by 5.
    breakdown
        The largest share of scattered outliers that it withstands; 0 if it is not robust.
    finds_groups
        The share of samples in which it withstands a group that is only ten standard deviations out, however tight.
        Unless that is 0, it also withstands a remote group of 45% of the rows.
    takes_columns
        The kinds of further column that leave its flags and its breakdown point as they are.
    follows
        The changes of the data, besides shifts, that its estimate follows.
    is_calibrated
        Whether `outlier_test` keeps its level by a simulation or exactly. Every PCA is held to a looser one.
    bears_findings
        Whether `find_outliers` and the fit of incomplete rows rest on it, and are checked under its name.
    covers_with
        The shares of outliers, of 0 and 0.1, at which the coverage of `bootstrap_loadings` is checked for a PCA.
    options
        Those with which it is checked, where its default search is too long for the thousands of fits.
    """

    variance: Callable[[int], float] | None = None
    bias: float = 0.02
    efficiency: float = 0.0
    breakdown: float = 0.45
    finds_groups: float = 0.93
    takes_columns: tuple[str, ...] = ("dummy", "zero-inflated", "total")
    follows: Literal["any linear map", "each column's unit", "a common unit"] = "any linear map"
    is_calibrated: bool = True
    bears_findings: bool = False
    covers_with: tuple[float, ...] = ()
    options: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class RuleGuarantees:
    """A discriminant rule's promise: its error rate is near the least possible one, with outliers too.

    Attributes
    ----------
    is_quadratic
        Whether that holds for groups of unequal covariance.
    """

    is_quadratic: bool


@dataclass(frozen=True)
class LevelGuarantees:
    """A test's promise: each of its methods has its stated size and has power, and "mcd" does so with outliers too.

    Attributes
    ----------
    groups
        How many samples it compares: 1 or 3.
    sizes
        For each method, the share of true hypotheses that it rejects at the 5% level, from 90 rows.
    """

    groups: int
    sizes: Mapping[str, float]
