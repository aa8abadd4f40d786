"""The records of saved results in format 1, as those of today."""

from typing import Any

import numpy as np

from py_estimators.core.departures import Departure, Rule
from py_estimators.core.standardized import read_fit

# Format 1 had one type for these, in which a field that the method lacked was None.
_TYPES = {
    "mcd": "McdEstimate",
    "ogk": "OgkEstimate",
    "olive_hawkins": "OliveHawkinsEstimate",
    "mve": "SubsetEstimate",
    "cov_rob": "SubsetEstimate",
    "pearson": "ClassicalEstimate",
    "spearman": "CorrelationEstimate",
}


def from_format_1(name: str, fields: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The name and the fields that a record has now."""
    if name == "Metric":  # it held the kernels' padded matrix
        fields["mean"], fields["precisions"], fields["coefficients"] = read_fit(fields.pop("fit"))
    elif name.endswith("Estimate"):
        name = _TYPES.get(fields["estimator"], name)
        if fields.pop("unmasked", False):
            fields["departures"] = (Departure(Rule.GROUP, "a group of outliers masks R's fit, and not this one"),)
        if (exact := fields["exact_fit"]) and exact.refitted and len(exact.rows) < np.count_nonzero(fields["used"]):
            off = np.setdiff1d(np.flatnonzero(fields["used"]), exact.rows)  # that fit was made without these rows
            fields["set_aside"] = off if fields.get("set_aside") is None else np.union1d(off, fields["set_aside"])
        fields = {field: value for field, value in fields.items() if value is not None}
    return name, fields
