"""The options that every PCA method shares."""

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core import departures
from py_estimators.core.errors import InputError, check_choice, check_integer, check_number
from py_estimators.core.euclidean import lengths
from py_estimators.core.inputs import Sample, as_new_rows
from py_estimators.core.scales import positive_scales
from py_estimators.core.standardized import Standardized
from py_estimators.decomposition.eigen import Rule, count_components
from py_estimators.decomposition.rotation import ROTATIONS
from py_estimators.kernels.buffers import Doubles

Standardize = bool | str | ArrayLike

DEFAULT_K = "default"  # R's, but few components on wide data


class Options(NamedTuple):
    """Checked, and as plain values. If `k` is still `DEFAULT_K`, the data are wide and are yet to decide it."""

    k: Rule
    standardize: bool | str | list[float]
    rotation: str | None
    quantile: float
    rules: departures.Rules

    def keywords(self) -> dict[str, Any]:
        """As a result records them."""
        keywords = self._asdict()
        keywords["as_r"] = departures.as_option(keywords.pop("rules"))
        return keywords

    def robust_scale(self) -> tuple[Standardize, tuple[departures.Departure, ...]]:
        """What `standardize` means where R takes the standard deviation, which one bad cell inflates."""
        if self.standardize is True and departures.Rule.ROBUST_SCALE in self.rules:
            text = "the columns are divided by their MADs, where R takes their standard deviations"
            return "mad", (departures.Departure(departures.Rule.ROBUST_SCALE, text),)
        return self.standardize, ()


def checked_options(
    sample: Sample,
    k: Rule,
    standardize: Standardize,
    rotation: str | None,
    quantile: float,
    as_r: bool,
    usual_k: Rule = None,
) -> Options:
    """`usual_k` is what the default k means in R, and for data that are not wide."""
    check_choice("rotation", rotation, ROTATIONS)
    quantile = check_number("quantile", quantile, 0.5, 1, ends=False)
    (n, p), rules = sample.values.shape, departures.rules_for(as_r)
    if not (isinstance(k, str) and k == DEFAULT_K):
        k = _checked_k(k, p)
    elif p < n or departures.Rule.FEW_COMPONENTS not in rules:
        k = usual_k
    return Options(k, _checked_scale(standardize, sample), rotation, quantile, rules)


def _checked_k(k: Rule, p: int) -> Rule:
    if isinstance(k, str | float | np.floating | None):
        count_components(np.ones(1), k)
        return float(k) if isinstance(k, np.floating) else k
    return check_integer("k", k, 1, p)


def _checked_scale(standardize: Standardize, sample: Sample) -> bool | str | list[float]:
    if isinstance(standardize, bool | np.bool_):
        return bool(standardize)
    if isinstance(standardize, str):
        check_choice("standardize, if a name,", standardize, ("sd", "mad", "qn"))
        return standardize
    p = sample.values.shape[1]
    if np.shape(standardize) == (p,):
        divisors = as_new_rows(standardize, p, sample.columns).values
        if divisors.size and (divisors > 0).all():
            return divisors[0].tolist()
    raise InputError(
        f"standardize must be True, False, 'sd', 'mad', 'qn', or a positive number for each of {p} columns"
    )


def column_scales(sample: Sample, standardize: Standardize) -> Doubles:
    """What to divide the columns by. True means their standard deviations, and a constant column keeps a scale of 1."""
    n, p = sample.values.shape
    if standardize is False:
        return np.ones(p)
    if isinstance(standardize, list):
        return np.array(standardize)
    if standardize in (True, "sd"):
        offsets = sample.values - sample.values[0]
        scales = lengths((offsets - (offsets / n).sum(axis=0)).T / np.sqrt(n - 1))
    else:
        data = Standardized.robustly(sample.values, n // 2 + 1)
        scales = positive_scales(str(standardize), data.by_column, n) * data.unit
    return np.where((sample.values == sample.values[0]).all(axis=0), 1.0, scales)
