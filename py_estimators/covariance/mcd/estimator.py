"""The minimum covariance determinant estimator: its options, and the stages after the search."""

import math
from typing import Any

import numpy as np

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.inputs import MAX_ROWS, Sample, as_sample
from py_estimators.core.quantiles import OUTLIER_LEVEL, chi2_quantile
from py_estimators.core.scatter import Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.mcd.deterministic import best_from, best_window, robust_starts
from py_estimators.covariance.mcd.factors import consistency_factor, small_sample_factors, subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS, fast_mcd

CONVENTIONS = ("robustbase-0.99", "robustbase-0.95")
_LARGEST_SEED = 2**31 - 1
_LARGEST_SMALL_SAMPLE_FACTOR = 10


def mcd(
    X: Any,
    *,
    alpha: float = 0.5,
    nsamp: int | str = 500,
    seed: int = 1,
    correction: bool = True,
    convention: str = "robustbase-0.99",
    reweight: bool = True,
    group_size: int = 300,
    max_groups: int = 5,
    scale: str | None = None,
    start: Any = None,
    subset: Any = None,
) -> Estimate:
    """The MCD estimate, as `set.seed(seed); robustbase::covMcd(X)`.

    alpha: from 0.5 to 1, about the share of rows in the subset.
    nsamp: the number of random starts, "exact" for every subset of p + 1 rows, or "deterministic".
    correction: whether to apply the small-sample factors.
    convention: "robustbase-0.95" takes the final consistency factor from the share of rows kept, as R did before 0.99.
    reweight: False makes the raw estimate the final one.
    group_size, max_groups: from 2·group_size rows on, starts are tried in random groups of about that size.
    scale: "qn" or "tau" for the deterministic starts; by default Qn below 1,000 rows and τ from there on.
    start: positions of rows to concentrate from instead of searching, or several such lists.
    subset: positions of the h rows to take as the search's answer.
    """
    alpha = check_number("alpha", alpha, 0.5, 1)
    if isinstance(nsamp, str):
        check_choice("nsamp, if not a number,", nsamp, ("exact", "deterministic"))
    else:
        nsamp = check_integer("nsamp", nsamp, 1, MAX_STARTS)
    seed = check_integer("seed", seed, -_LARGEST_SEED, _LARGEST_SEED)
    check_flag("correction", correction)
    check_choice("convention", convention, CONVENTIONS)
    check_flag("reweight", reweight)
    group_size = check_integer("group_size", group_size, 2, MAX_ROWS)
    max_groups = check_integer("max_groups", max_groups, 2, MAX_ROWS)
    check_choice("scale", scale, (None, "qn", "tau"))
    if scale is not None and nsamp != "deterministic":
        raise InputError('scale applies only to nsamp="deterministic"')
    if start is not None and subset is not None:
        raise InputError("give either start or subset, not both")
    sample = as_sample(X)
    n, p = sample.values.shape
    sample.require_rows(p + 2, "The MCD")
    h = subset_size(n, p, alpha)
    data = Standardized.robustly(sample.values, h)

    method, searched = "MCD", False
    if subset is not None:
        chosen = sample.chosen("subset", subset)
        if len(subset) != h:
            raise InputError(f"subset must have h = {h} rows, not {len(subset)}")
    elif h == n:
        chosen = np.ones(n, bool)
    elif data.tied_column is not None:
        chosen = data.columns[data.tied_column] == 0.0
    elif p == 1:
        chosen = best_window(data, h)
    elif start is not None:
        chosen = best_from(data, _given_starts(sample, start), h)
    elif nsamp == "deterministic":
        starts = robust_starts(data, h, scale or ("qn" if n < 1000 else "tau"))
        method, chosen = "Deterministic MCD", best_from(data, starts, h)
    else:
        searched, chosen = True, fast_mcd(data, h, nsamp, seed, group_size, max_groups)

    notes: list[str] = []
    raw_small, small = small_sample_factors(n, p, alpha) if correction else (1.0, 1.0)
    raw_factors = consistency_factor(p, h / n), _if_sound("raw", raw_small, notes)
    raw_factor = math.prod(raw_factors) * ((h - 1) / h if p == 1 and h < n else 1.0)  # R's divisor is h for one column
    raw = Scatter.of_rows(data, chosen)
    if raw.hyperplane is not None:
        chosen = raw.hyperplane.holds(data)
        hyperplane, raw = raw.hyperplane, Scatter.of_rows(data, chosen)
        raw.hyperplane, raw.log_determinant = hyperplane, -np.inf
    raw_distances = raw.distances(raw_factor)
    # As in R, a search that its step limit cut short reports the subset that would have come next.
    best = data.nearest(raw_distances, h) if searched or raw.hyperplane is not None else chosen
    cutoff = chi2_quantile(p)

    final, factor, distances, factors = raw, raw_factor, raw_distances, (1.0, 1.0)
    kept = chosen if raw.hyperplane is not None else raw_distances < cutoff
    if reweight and raw.hyperplane is None:
        final = Scatter.of_rows(data, kept)
        if final.size < n:
            share = final.size / n if h == n or convention == "robustbase-0.95" else OUTLIER_LEVEL
            factors = consistency_factor(p, share), _if_sound("reweighted", small, notes)
        factor = math.prod(factors)
        distances = final.distances(factor)
        notes += [f"before reweighting, {note}" for note in raw.notes]
        if final.hyperplane is not None:
            notes.append("the raw estimate is regular, but the rows that it keeps lie on one hyperplane")
    elif searched and raw.hyperplane is None:  # R's raw FAST-MCD flags rows against their own median distance
        cutoff *= data.ranked(raw_distances, n // 2 - 1)[0] / chi2_quantile(p, 0.5)
    return as_estimate(
        sample,
        final,
        factor,
        distances,
        raw=Raw(raw.mean, raw.covariance, raw_factor, raw_distances),
        weights=kept,
        cutoff=cutoff,
        outliers=None if raw.hyperplane is None else ~kept,
        method=method,
        estimator="mcd",
        options={
            "alpha": alpha,
            "nsamp": nsamp,
            "seed": seed,
            "correction": bool(correction),
            "convention": convention,
            "reweight": bool(reweight),
            "group_size": group_size,
            "max_groups": max_groups,
            "scale": scale,
        },
        h=h,
        subset=sample.positions(best),
        objective=raw.log_determinant + 2 * float(np.log(data.unit).sum()),
        factors=Factors(*raw_factors, *factors),
        notes=tuple(notes),
    )


def _given_starts(sample: Sample, start: Any) -> list[Booleans]:
    several, p = np.iterable(start) and any(map(np.iterable, start)), sample.values.shape[1]
    starts = [sample.chosen("start", rows) for rows in (start if several else [start])]
    if (fewest := min(map(np.count_nonzero, starts))) <= p:
        raise InputError(f"start needs at least {p + 1} rows for p = {p} columns, not {fewest}")
    return starts


def _if_sound(stage: str, factor: float, notes: list[str]) -> float:
    """The small-sample factor, or 1 and a note where its curve has broken down."""
    if 0 < factor <= _LARGEST_SMALL_SAMPLE_FACTOR:
        return factor
    notes.append(f"the {stage} small-sample factor ({factor:.4g}) is not applied: there are too few rows for it")
    return 1.0
