"""The orthogonalised Gnanadesikan-Kettenring estimator (Maronna and Zamar, 2002)."""

from functools import partial
from typing import Any

import numpy as np

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import SCALE_COSTS, locate_and_scale, pairwise_correlation
from py_estimators.core.scatter import Raw, Scatter, as_estimate, out_of_range
from py_estimators.core.standardized import Standardized, make_fit
from py_estimators.kernels.buffers import Doubles, aligned
from py_estimators.kernels.transforms import FARTHEST

MAX_ITERATIONS = 1000
_ZERO_SCALE = 1e-10  # of a projection of columns with scale 1


def ogk(X: Any, *, scale: str = "tau", n_iter: int = 2, beta: float = 0.9, reweight: bool = True) -> Estimate:
    """The OGK estimate, as `rrcov::CovOgk`.

    scale: "tau", "mad" or "qn", used for both the columns and their pairs.
    n_iter: how many times the data are orthogonalised.
    beta: the χ² level beyond which rows get weight 0.
    reweight: False makes the raw estimate the final one; it then needs only three rows.
    """
    check_choice("scale", scale, SCALE_COSTS)
    n_iter = check_integer("n_iter", n_iter, 1, MAX_ITERATIONS)
    beta = check_number("beta", beta, 0, 1, ends=False)
    check_flag("reweight", reweight)
    sample = as_sample(X)
    n, p = sample.values.shape
    sample.require_rows(p + 2 if reweight else 3, "OGK")
    data = Standardized.robustly(sample.values, n // 2 + 1)

    columns, basis = data.by_column, np.eye(p)  # the data are basis @ columns throughout
    scales = locate_and_scale(scale, columns, n)[1]
    if not scales.all():
        raise InputError(
            f"{sample.name(int(scales.argmin()))} has too many equal values: its {scale} scale is zero, "
            "and OGK divides by it. Leave it out, or use mcd, which reports an exact fit"
        )
    projected = aligned(*columns.shape)
    for _ in range(n_iter):
        vectors = np.linalg.eigh(pairwise_correlation(scale, columns, n, scales))[1]
        basis = (basis * scales) @ vectors
        columns = data.project(columns, vectors / scales[:, None], projected)
        locations, scales = locate_and_scale(scale, columns, n)
        if scales.min() < _ZERO_SCALE:
            raise _collinear(sample, scale, np.linalg.pinv(basis)[scales.argmin()])

    raw_distances = data.distances(make_fit(locations, scales**-2.0), columns)
    raw_factor = data.median(raw_distances) / chi2_quantile(p, 0.5)
    mean, root = basis @ locations, (basis * scales).T
    if max(raw_factor, np.abs(root).max()) > FARTHEST:  # most rows have a value too far out to measure
        raise out_of_range(sample, int(np.abs(data.columns).max(axis=1).argmax()))
    raw = Raw(mean, root.T @ root, raw_factor, raw_distances)
    finish = partial(
        as_estimate,
        sample,
        raw=raw,
        method=f"OGK ({scale})",
        estimator="ogk",
        options={"scale": scale, "n_iter": n_iter, "beta": beta, "reweight": bool(reweight)},
        factors=Factors(raw_consistency=raw_factor),
    )
    if not reweight:
        return finish(Scatter.of_root(data, mean, root), raw_factor, raw_distances / raw_factor)

    kept = raw_distances < chi2_quantile(p, beta) * raw_factor
    if (size := np.count_nonzero(kept)) <= p:
        raise InputError(
            f"OGK keeps {size} of n = {n} rows, but needs {p + 1} for p = {p} columns: "
            "add rows, raise beta, or pass reweight=False"
        )
    final, factor = Scatter.of_rows(data, kept), (size - 1) / size
    return finish(final, factor, final.distances(factor), weights=kept)


def _collinear(sample: Sample, scale: str, direction: Doubles) -> InputError:
    involved = np.flatnonzero(np.abs(direction) > 1e-6 * np.abs(direction).max())
    names = ", ".join(sample.name(j) for j in involved[:10]) + (", ..." if len(involved) > 10 else "")
    return InputError(
        f"{names} are collinear in half or more of the rows: a combination of them has a {scale} scale of zero, "
        "and OGK divides by it. Leave one out, or use mcd, which reports an exact fit"
    )
