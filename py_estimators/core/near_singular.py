"""Near-singular data: columns so nearly collinear that the kernels take them for a hyperplane, though they are not.

Start and end times a few seconds apart are an example. Subsets of rows do not depend on the coordinates, so a search
can run on the start time and the duration instead.
"""

from collections.abc import Callable
from typing import TypeVar

import numpy as np

from py_estimators.core.departures import Departure, Rule
from py_estimators.core.hyperplanes import moments_root, narrow_directions, offsets_within, redundant_columns
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized

Outcome = TypeVar("Outcome")

NEAR_SINGULAR = Departure(
    Rule.NEAR_SINGULAR, "some columns are too nearly collinear for R, and were fitted as residuals"
)

_NARROW = 1e-4  # of the columns' scales
_MOST_CHANGES = 3  # the first may rest on outliers, which hide a narrower direction


def search_resolved(
    data: Standardized,
    h: int,
    search: Callable[[Standardized], tuple[Booleans, Outcome]],
    needs_digits: Callable[[Scatter], bool] | None = None,
) -> tuple[Booleans, Outcome, Scatter]:
    """Search, and search again in better coordinates while the rows that are found are near-singular.

    `search` returns rows and whatever else it has found. Their scatter in the data's own columns is added to those.
    `needs_digits` can ask for better coordinates before the kernels take the rows for singular.
    """
    frame, (rows, outcome) = data, search(data)
    scatter = in_frame = Scatter.of_rows(data, rows)
    for _ in range(_MOST_CHANGES):
        seems_singular = in_frame.is_near_singular or in_frame.hyperplanes or (needs_digits and needs_digits(in_frame))
        if scatter.hyperplanes or not seems_singular:
            break
        frame = _with_residuals(frame, rows, h)
        rows, outcome = search(frame)
        scatter, in_frame = Scatter.of_rows(data, rows), Scatter.of_rows(frame, rows)
    return rows, outcome, scatter


def _with_residuals(data: Standardized, chosen: Booleans, h: int) -> Standardized:
    """Replace one column for each narrow direction of the chosen rows by its residual from the others."""
    offsets = offsets_within(data, chosen)[1]
    root = moments_root(offsets)[1]
    replaced = redundant_columns(narrow_directions(root, np.full(data.p, _NARROW)), offsets, data.unit)
    others = np.setdiff1d(np.arange(data.p), replaced)
    slopes = np.linalg.lstsq(root[:, others], root[:, replaced])[0]
    columns = data.columns.copy()
    columns[replaced] -= slopes.T @ columns[others]
    frame = Standardized.robustly(columns.T, h)
    frame.log_units += data.log_units  # the change itself has determinant 1
    return frame
