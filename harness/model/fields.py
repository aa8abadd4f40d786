"""Both sides' answers as flat mappings with the same field names."""

from collections.abc import Mapping
from typing import Any

import numpy as np

Fields = dict[str, Any]

FACTORS = ("raw_consistency", "raw_small_sample", "consistency", "small_sample")
PCA_STAGES = (
    *("k", "eigenvalues", "components", "loadings", "scores"),
    *("score_distances", "score_cutoff", "orthogonal_distances", "orthogonal_cutoff"),
)
# In the order in which a fit computes them, so the first that differs points at the cause.
STAGES = (
    *("used", "h", "exact_fit", "attractor", "subset", "objective"),
    *("raw_center", "raw_consistency", "raw_small_sample", "raw_covariance", "raw_distances", "weights"),
    *("consistency", "small_sample", "center", "covariance", "correlation", "distances"),
    *PCA_STAGES,
    *("outliers", "value"),
)
DISCRETE = frozenset(("used", "h", "exact_fit", "attractor", "subset", "weights", "k", "outliers"))
PER_ROW = frozenset(
    ("raw_distances", "weights", "distances", "scores", "score_distances", "orthogonal_distances", "outliers")
)


def to_fields(result: Any) -> Fields:
    """The fields that a result offers: an Estimate, a PCAResult, a mapping, or a bare number or array."""
    if isinstance(result, np.ndarray | float):
        return {"value": result}
    if isinstance(result, Mapping):
        found = {name: result.get(name) for name in STAGES}
        factors = result.get("factors")
    else:
        found = {name: getattr(result, name, None) for name in STAGES}
        factors = getattr(result, "factors", None)
        if hasattr(result, "exact_fit"):
            found["exact_fit"] = result.exact_fit is not None
        if hasattr(result, "estimate"):
            found["used"] = result.estimate.used
    if factors is not None:
        found |= {name: getattr(factors, name) for name in FACTORS}
    return {name: _plain(name, value) for name, value in found.items() if value is not None}


def _plain(name: str, value: Any) -> Any:
    if name == "exact_fit":
        return bool(value)
    if name == "attractor":
        return str(value)
    array = np.asarray(value)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"the field {name} is not numeric")
    if name == "subset" and array.ndim == 1:
        return np.flatnonzero(array) if array.dtype == bool else np.sort(array)
    return array if array.ndim else array.item()
