"""Hard cases: input on which R, or other Python implementations, are known to go wrong.

Nothing here says what the verdict should be. A twin only gives the harness the means to check equivariance.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.methods.spec import Spec
from harness.model.case import Case, Dataset, Twin
from harness.model.method import Gives, Method
from harness.model.samples import Samples, changed

HANG_LIMIT = 3.0  # seconds; R needs a few hundredths for a fit of this size

Problem = tuple[str, np.ndarray, dict[str, Any]]  # a name, the data, and more fields of its cases


def hard_cases(method: Spec, samples: Samples) -> Iterator[Case]:
    """The method's cases on the hard and the tied data that concern it."""
    sets = hard_data(method, samples, method.is_scale_equivariant)
    for reference in method.references:
        for options in reference.on_hard_data:
            yield from (method.case(data, options, reference=reference.name, **more) for data, more in sets)


def hard_data(method: Method, samples: Samples, is_scale_equivariant: bool) -> list[tuple[Dataset, dict[str, Any]]]:
    """Each data set, with more fields of its cases."""
    X = samples.gaussian(100, 3)
    problems = [*_far_outliers(X)] if method.is_robust else []
    problems += _other_units(X, is_scale_equivariant)
    if method.gives is not Gives.SCALES:
        problems.append(("missing-values", changed(X, ([3, 40, 99], [1, 0, 2]), [np.nan, np.inf, -np.inf]), {}))
        problems += (*_degenerate(X), *_collinear(X)) if method.is_robust else ()
    sets = [(Dataset(f"hard/{name}", values), more) for name, values, more in problems]
    return sets + [(data, {}) for data in samples.tied]


def _far_outliers(X: np.ndarray) -> Iterator[Problem]:
    for name, where, value in (("cell-1e300", (0, 0), 1e300), ("row-1e12", 0, 1e12), ("row-minus-1e12", 0, -1e12)):
        near = Dataset(f"hard/{name}/near", changed(X, where, np.sign(value) * 1e3))
        twin = Twin("moving an outlier further out changes nothing", near)
        yield name, changed(X, where, value), {"twin": twin, "time_limit": HANG_LIMIT}


def _other_units(X: np.ndarray, is_scale_equivariant: bool) -> Iterator[Problem]:
    plain = Dataset("hard/plain", X)
    for scale in (1e-150, 1e-8, 1e150):
        yield f"times-{scale:g}", X * scale, {"twin": Twin("rescaling the data rescales the estimate", plain, scale)}
    units = [1e-6, 1.0, 1e9]
    twin = Twin("rescaling a column rescales the estimate", plain, units)
    yield "mixed-units", X * units, {"twin": twin} if is_scale_equivariant else {}
    shifted = X + 1e9
    twin = Twin("shifting the data shifts the estimate", Dataset("hard/shifted-back", shifted - 1e9), shift=1e9)
    yield "plus-1e9", shifted, {"twin": twin}


def _collinear(X: np.ndarray) -> Iterator[Problem]:
    """Outliers within a hyperplane, and directions that are thin but real."""
    X = changed(X, np.s_[:10], X[:10] + 20)
    yield "with-a-total", np.column_stack([X[:, 0] + X[:, 1], X]), {}
    yield "with-two-redundant-columns", np.column_stack([X, np.ones(len(X)), X[:, 2] - 3 * X[:, 0]]), {}
    start = 1e6 * X[:, 0]
    yield "start-and-end", np.column_stack([start, start + 5 + X[:, 1] / 10, X[:, 2]]), {}


def _degenerate(X: np.ndarray) -> Iterator[Problem]:
    for name, values in {
        "51-equal": changed(X, np.s_[:51, 0], 0.5),
        "60-equal": changed(X, np.s_[:60, 0], 0.5),
        "constant-column": changed(X, np.s_[:, 1], 2.0),
        "duplicated-column": changed(X, np.s_[:, 2], X[:, 0]),
        "60-on-a-plane": changed(X, np.s_[:60, 2], X[:60, 0] + 2 * X[:60, 1] + 1),
        "35x4-mostly-one-value": changed(np.round(X.ravel()[:140].reshape(35, 4), 1), np.s_[:19, 3], 0.0),
        "zeros-3x2": np.zeros((3, 2)),
    }.items():
        yield name, values, {}
