"""Hard cases: input on which R, or other Python implementations, are known to go wrong.

Nothing here says what the verdict should be. A twin only gives the harness the means to check equivariance.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.model.case import Case, Dataset, Twin
from harness.suite.build import Options, gaussian, make_case
from r_bridge import RSession

HANG_LIMIT = 3.0  # seconds; R needs a few hundredths for a fit of this size

Fit = tuple[str, Options]
MCD: list[Fit] = [("covMcd", {}), ("covMcd", {"nsamp": "deterministic"})]
OGK: list[Fit] = [("CovOgk", {}), ("covOGK", {"scale": "mad"})]
OLIVE_HAWKINS: list[Fit] = [("rmba", {}), ("olive_hawkins", {})]
ROBUST = MCD + OGK + OLIVE_HAWKINS
SCALES: list[Fit] = [("mad", {}), ("Qn", {}), ("scaleTau2", {})]
CLASSICAL: list[Fit] = [("pearson", {}), ("spearman", {})]


def _cases(name: str, X: np.ndarray, fits: list[Fit], **more: Any) -> Iterator[Case]:
    data = Dataset(f"hard/{name}", X)
    return (make_case(reference, data, options, **more) for reference, options in fits)


def _changed(X: np.ndarray, where: Any, value: Any) -> np.ndarray:
    X = X.copy()
    X[where] = value
    return X


def hard_cases(r: RSession) -> Iterator[Case]:
    X = gaussian(r, 100, 3)
    yield from _far_outliers(X)
    yield from _other_units(X)
    yield from _one_column(X[:, :1])
    yield from _degenerate(X)
    yield from _shapes(r)
    yield from _cases(
        "missing-values", _changed(X, ([3, 40, 99], [1, 0, 2]), [np.nan, np.inf, -np.inf]), ROBUST + CLASSICAL
    )


def _far_outliers(X: np.ndarray) -> Iterator[Case]:
    for name, where, value in (("cell-1e300", (0, 0), 1e300), ("row-1e12", 0, 1e12), ("row-minus-1e12", 0, -1e12)):
        near = Dataset(f"hard/{name}/near", _changed(X, where, np.sign(value) * 1e3))
        twin = Twin("moving an outlier further out changes nothing", near)
        yield from _cases(name, _changed(X, where, value), ROBUST + SCALES, twin=twin, time_limit=HANG_LIMIT)


def _other_units(X: np.ndarray) -> Iterator[Case]:
    plain = Dataset("hard/plain", X)
    everything = ROBUST + SCALES + CLASSICAL
    for scale in (1e-150, 1e-8, 1e150):
        twin = Twin("rescaling the data rescales the estimate", plain, scale)
        yield from _cases(f"times-{scale:g}", X * scale, everything, twin=twin)
    units = [1e-6, 1.0, 1e9]
    twin = Twin("rescaling a column rescales the estimate", plain, units)
    yield from _cases("mixed-units", X * units, MCD + OGK + SCALES + CLASSICAL, twin=twin)
    yield from _cases("mixed-units", X * units, OLIVE_HAWKINS)  # its median ball depends on the units, by definition
    shifted = X + 1e9
    twin = Twin("shifting the data shifts the estimate", Dataset("hard/shifted-back", shifted - 1e9), shift=1e9)
    yield from _cases("plus-1e9", shifted, everything, twin=twin)


def _one_column(x: np.ndarray) -> Iterator[Case]:
    twin = Twin("the sign of a far outlier changes nothing", Dataset("hard/one-column/plus-1e8", _changed(x, 0, 1e8)))
    yield from _cases("one-column/minus-1e8", _changed(x, 0, -1e8), MCD[:1], twin=twin)
    twin = Twin("in one column every search gives the exact MCD", Dataset("hard/one-column/plain", x), options={})
    yield from _cases("one-column/plain", x, MCD[1:], twin=twin)
    yield from _cases("one-column/7-of-10-equal", np.array([[1.0]] * 7 + [[2.0], [3.0], [5.0]]), MCD[:1] + SCALES)


def _degenerate(X: np.ndarray) -> Iterator[Case]:
    for name, values in {
        "51-equal": _changed(X, np.s_[:51, 0], 0.5),
        "60-equal": _changed(X, np.s_[:60, 0], 0.5),
        "constant-column": _changed(X, np.s_[:, 1], 2.0),
        "duplicated-column": _changed(X, np.s_[:, 2], X[:, 0]),
        "60-on-a-plane": _changed(X, np.s_[:60, 2], X[:60, 0] + 2 * X[:60, 1] + 1),
        "35x4-mostly-one-value": _changed(np.round(X.ravel()[:140].reshape(35, 4), 1), np.s_[:19, 3], 0.0),
        "zeros-3x2": np.zeros((3, 2)),
    }.items():
        yield from _cases(name, values, ROBUST)


def _shapes(r: RSession) -> Iterator[Case]:
    yield from _cases("square-5x5", gaussian(r, 5, 5), MCD + OLIVE_HAWKINS)
    for n, p, options in ((7, 5, {}), (9, 5, {}), (8, 4, {"alpha": 0.75})):
        yield from _cases(f"few-rows-{n}x{p}", gaussian(r, n, p), [("covMcd", options)])
    yield from _cases("few-rows-16x10", gaussian(r, 16, 10), MCD[:1], witness_of="wild_small_sample_factor")
    yield from _cases("gaussian-60x30", gaussian(r, 60, 30), MCD[1:])
    yield from _cases("wide-2000x300", gaussian(r, 2000, 300), [("covMcd", {"nsamp": 2, "group_size": 2000})])
    for seed in range(1, 31):
        yield from _cases(f"clean-250x2/{seed}", gaussian(r, 250, 2, seed), MCD[:1])


def tied_cases(r: RSession) -> Iterator[Case]:
    """Discrete data, where rounding can decide which of two equally near rows is taken."""
    for seed in range(1, 11):  # a robust correlation of exactly zero leaves OGK's eigenvectors to rounding
        yield make_case(
            "covOGK", Dataset(f"tied/integers/20x2/{seed}", np.round(2 * gaussian(r, 20, 2, seed))), {"scale": "mad"}
        )
    for n, p in ((30, 2), (100, 2), (60, 3), (200, 4), (700, 3)):
        X = gaussian(r, n, p, seed=n)
        for name, values in {
            "tenths": np.round(X, 1),
            "integers": np.round(2 * X),
            "five-levels": np.clip(np.round(1.5 * X), -2, 2),
            "repeated-rows": X[np.arange(n) // 3],
        }.items():
            data = Dataset(f"tied/{name}/{n}x{p}", values)
            yield from (make_case("covMcd", data, seed=seed) for seed in range(1, 6))
            yield from (
                make_case(reference, data, options) for reference, options in (*ROBUST[1:], *SCALES, *CLASSICAL)
            )
