"""Stages that several estimators share, in plain NumPy, with a switch for each known way to differ."""

import numpy as np
from scipy.linalg import pinvh, solve_triangular
from scipy.special import chdtri

from harness.evidence.formulas import consistency_factor
from harness.evidence.replay import Convention, Recipe, State, Step
from py_estimators.covariance.mcd.factors import small_sample_factors

_LEVELS = {level: f"χ²(p, {level})" for level in (0.975, 0.95, 0.99, 0.9, 0.995, 0.999, 0.8)}
_APPLIED = {True: "applied", False: "not applied"}
_MEDIAN = "median(d²)/χ²(p, 0.5)"

RAW_DIVISOR = Convention("raw_divisor", "The raw covariance's divisor", {1: "h − 1", 0: "h"})
RAW_CONSISTENCY = Convention(
    "raw_consistency", "The raw consistency factor", {"share": "c(h/n)", None: "not applied", "median": _MEDIAN}
)
RAW_SMALL_SAMPLE = Convention("raw_small_sample", "The raw small-sample factor", _APPLIED)
RAW_REPORT = Convention("raw_report", "The reported raw covariance", {True: "with its factors", False: "without them"})
REWEIGHTING = Convention("reweighting", "Reweighting", _APPLIED)
REWEIGHTING_CUTOFF = Convention("reweighting_cutoff", "The reweighting cut-off", _LEVELS)
CUTOFF_SCALING = Convention("cutoff_scaling", f"Scaling of the reweighting cut-off by {_MEDIAN}", _APPLIED)
DIVISOR = Convention("divisor", "The covariance's divisor, for m rows,", {1: "m − 1", 0: "m"})
CONSISTENCY = Convention(
    "consistency",
    "The consistency factor",
    {
        "fixed": "c(0.975) if any row is rejected",
        None: "not applied",
        "level": "c(the cut-off's level)",
        "share": "c(m/n) (as before robustbase 0.99-0)",
        "median": _MEDIAN,
    },
    codes={"share": "older_consistency_factor"},
)
SMALL_SAMPLE = Convention("small_sample", "The small-sample factor", _APPLIED)
INVERSE = Convention(
    "pseudo_inverse",
    "Inversion of the covariance",
    {"exact": "accurate in any units", "pseudo": "by a pseudo-inverse, which loses digits on columns in unlike units"},
)
SQUARED = Convention("squared_distances", "Squaring of the distances", _APPLIED)
OUTLIER_CUTOFF = Convention("outlier_cutoff", "The cut-off for flags", _LEVELS)
FLAG_SOURCE = Convention(
    "flag_source",
    "Flagging",
    {"final": "by the final distances", "raw": "by the weights", "median": "against the median distance"},
)


def moments(rows: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Mean and covariance, with divisor m − 1."""
    return rows.mean(axis=0), np.atleast_2d(np.cov(rows, rowvar=False))


def squared_distances(X: np.ndarray, center: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    whitened = solve_triangular(np.linalg.cholesky(covariance), (X - center).T, lower=True, check_finite=False)
    return np.einsum("ij,ij->j", whitened, whitened)


def _quantile(state: State, level: float) -> float:
    return float(chdtri(state["X"].shape[1], 1 - level))


def unscaled_fit(state: State, center: np.ndarray, scatter: np.ndarray) -> State:
    """A fit before its factors. Each factor only rescales its distances, so they are computed once."""
    distances = squared_distances(state["X"], center, scatter)
    median = np.median(distances) / _quantile(state, 0.5)
    return {"location": center, "scatter": scatter, "unscaled": distances, "median": median}


def _small_sample(state: State, which: int) -> float:
    factor = small_sample_factors(*state["X"].shape, state["alpha"])[which]
    return factor if 0 < factor <= 10 else 1.0


def correlation_of(covariance: np.ndarray) -> np.ndarray:
    deviations = np.sqrt(np.diag(covariance))
    return covariance / deviations / deviations[:, None]


def raw_factors(state: State, recipe: Recipe) -> State:
    """The raw estimate, from a fit before its factors."""
    (n, p), h = state["X"].shape, state["h"]
    divisor = (h - 1) / (h - recipe["raw_divisor"])
    by_rule = {"share": consistency_factor(p, h / n), None: 1.0, "median": state["median"] / divisor}
    consistency = by_rule[recipe["raw_consistency"]]
    small_sample = _small_sample(state, 0) if recipe["raw_small_sample"] else 1.0
    factor = divisor * consistency * small_sample
    # The objective need not follow the raw covariance's divisor: in one column, R's does not.
    objectives = (np.linalg.slogdet(state["scatter"] * scaling)[1] for scaling in (1, divisor))
    return {
        "objective": min(objectives, key=lambda value: abs(value - state["side"].get("objective", 0))),
        "raw_consistency": consistency,
        "raw_small_sample": small_sample,
        "raw_covariance": state["scatter"] * (factor if recipe["raw_report"] else divisor),
        "raw_distances": state["unscaled"] / factor,
        "factor": factor,
    }


def _weights(state: State, recipe: Recipe) -> State:
    level = recipe["reweighting_cutoff"]
    scaling = state["median"] if recipe["cutoff_scaling"] else state["factor"]
    kept = state["unscaled"] <= scaling * _quantile(state, level)
    m = int(kept.sum())
    raw_fit = id(state["fits"])  # from one raw fit, the count settles which rows are kept
    if not recipe["reweighting"]:
        return {"weights": kept, "center": state["location"], "identity": (raw_fit, m, "raw", state["factor"])}
    if m <= state["X"].shape[1]:
        raise np.linalg.LinAlgError("too few rows are kept")
    return {"weights": kept, "center": state["X"][kept].mean(axis=0), "identity": (raw_fit, m, level)}


def final_factors(state: State, recipe: Recipe) -> State:
    """The final scatter, from the rows that are kept."""
    if not recipe["reweighting"]:
        return {"covariance": state["scatter"] * state["factor"], "correlation": correlation_of(state["scatter"])}
    (n, p), m = state["X"].shape, int(state["weights"].sum())
    if m not in state["fits"]:
        state["fits"][m] = unscaled_fit(state, *moments(state["X"][state["weights"]]))
    fit = state["fits"][m]
    divisor = (m - 1) / (m - recipe["divisor"])
    share = {"fixed": 0.975 if m < n else 1, None: 1, "share": m / n, "level": recipe["reweighting_cutoff"]}
    rule = recipe["consistency"]
    consistency = fit["median"] / divisor if rule == "median" else consistency_factor(p, share[rule])
    small_sample = _small_sample(state, 1) if recipe["small_sample"] and m < n else 1.0
    factor = divisor * consistency * small_sample
    return {
        "unscaled": fit["unscaled"],
        "consistency": consistency,
        "small_sample": small_sample,
        "covariance": fit["scatter"] * factor,
        "correlation": correlation_of(fit["scatter"]),
        "factor": factor,
    }


def _distances(state: State, recipe: Recipe) -> State:
    squared = state["unscaled"] / state["factor"]
    if recipe["pseudo_inverse"] == "pseudo":  # its error hangs on the last bits, so start from the side's own matrix
        offsets = state["X"] - state["center"]
        squared = (offsets @ pinvh(state["side"].get("covariance", state["covariance"])) * offsets).sum(axis=1)
    return {"distances": squared if recipe["squared_distances"] else np.sqrt(squared)}


def _flags(state: State, recipe: Recipe) -> State:
    if recipe["flag_source"] == "raw":
        return {"outliers": ~state["weights"]}
    unit = state["factor"]
    if recipe["flag_source"] == "median":  # as covMcd(raw.only = TRUE), which takes the ⌊n/2⌋-th distance
        unit = np.sort(state["unscaled"])[len(state["X"]) // 2 - 1] / _quantile(state, 0.5)
    return {"outliers": state["unscaled"] / unit >= _quantile(state, recipe["outlier_cutoff"])}


WEIGHTS = Step("weights", (REWEIGHTING, REWEIGHTING_CUTOFF, CUTOFF_SCALING), _weights)
DISTANCES = Step("final estimate", (INVERSE, SQUARED), _distances)
FLAGS = Step("flags", (OUTLIER_CUTOFF,), _flags)
FLAGS_OR_WEIGHTS = Step("flags", (OUTLIER_CUTOFF, FLAG_SOURCE), _flags)

# For the estimators that have no factors of the MCD's, and so no switches for them.
WITHOUT_FACTORS: Recipe = {
    "raw_divisor": 1,
    "raw_small_sample": False,
    "raw_report": True,
    "reweighting": True,
    "consistency": None,
    "small_sample": False,
    "flag_source": "final",
}
