"""Thin directions: columns so nearly collinear that the kernels take them for a hyperplane, though they are not.

Start and end times a few seconds apart are an example. Subsets of rows do not depend on the coordinates, so a search
can run on the start time and the duration instead.
"""

from collections.abc import Callable

import numpy as np

from py_estimators.core.hyperplanes import moments_root, offsets_within, redundant_columns, thin_directions
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Booleans, Standardized

_THIN = 1e-4  # of the columns' scales
_MOST_SWEEPS = 3  # the first one may rest on outliers, which hide a thinner direction


def search_resolved(data: Standardized, h: int, search: Callable[[Standardized], Booleans]) -> tuple[Booleans, Scatter]:
    """The rows that `search` finds, and their scatter. If they are thin, it searches again in swept columns."""
    frame, rows = data, search(data)
    scatter = in_frame = Scatter.of_rows(data, rows)
    for _ in range(_MOST_SWEEPS):
        if not (scatter.thin and (in_frame.thin or in_frame.hyperplanes)):
            break
        frame = swept(frame, rows, h)
        rows = search(frame)
        scatter, in_frame = Scatter.of_rows(data, rows), Scatter.of_rows(frame, rows)
    return rows, scatter


def swept(data: Standardized, chosen: Booleans, h: int) -> Standardized:
    """The data with one column for each thin direction of the chosen rows replaced by its residual from the others."""
    offsets = offsets_within(data, chosen)[1]
    root = moments_root(offsets)[1]
    replaced = redundant_columns(thin_directions(root, np.full(data.p, _THIN)), offsets, data.unit)
    others = np.setdiff1d(np.arange(data.p), replaced)
    slopes = np.linalg.lstsq(root[:, others], root[:, replaced])[0]
    columns = data.columns.copy()
    columns[replaced] -= slopes.T @ columns[others]
    return Standardized.robustly(columns.T, h)
