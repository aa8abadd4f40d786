"""The orthogonalised Gnanadesikan-Kettenring estimator (Maronna and Zamar, 2002)."""

from collections import deque
from collections.abc import Iterator
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.exact_fit import within_hyperplanes
from py_estimators.core.hyperplanes import hyperplanes_through
from py_estimators.core.inputs import Sample, as_sample
from py_estimators.core.linalg import eigh
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.scales import SCALE_COSTS, locate_and_scale, pairwise_correlation
from py_estimators.core.scatter import Raw, Scatter, as_estimate, out_of_range
from py_estimators.core.standardized import Standardized, make_fit
from py_estimators.kernels.buffers import Doubles, aligned
from py_estimators.kernels.transforms import FARTHEST

MAX_ITERATIONS = 1000
_THIN_SCALE, _ZERO_SCALE = 1e-10, 1e-14  # of a projection of columns with scale 1


class Orthogonalization(NamedTuple):
    """One iteration. The standardised data are `basis @ columns`, and those columns have these locations and scales."""

    pairwise: Doubles  # the lower triangle of the correlations that gave the axes
    eigenvalues: Doubles
    basis: Doubles
    columns: Doubles
    locations: Doubles
    scales: Doubles


def ogk(
    X: Any, *, scale: str = "tau", n_iter: int = 2, beta: float = 0.9, reweight: bool = True, as_r: bool = False
) -> Estimate:
    """Estimate location and scatter by the orthogonalised Gnanadesikan-Kettenring (OGK) method.

    The R call is ``rrcov::CovOgk(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p + 2 complete rows.
    scale : {"tau", "mad", "qn"}, default "tau"
        The robust scale, used for both the columns and their pairs.
    n_iter : int, default 2
        How many times the data are orthogonalised.
    beta : float, default 0.9
        The χ² level beyond which rows get weight 0.
    reweight : bool, default True
        False makes the raw estimate the final one, which needs only three rows.
    as_r : bool, default False
        Whether to leave an exact fit as R does, without fitting again within its hyperplane.

    Returns
    -------
    Estimate
        The reweighted estimate, with the raw one.

    References
    ----------
    Maronna and Zamar (2002), Technometrics 44, 307-317.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> bool(ogk(X, scale="mad").outliers[:10].all())
    True
    """
    check_choice("scale", scale, SCALE_COSTS)
    n_iter = check_integer("n_iter", n_iter, 1, MAX_ITERATIONS)
    beta = check_number("beta", beta, 0, 1, ends=False)
    check_flag("reweight", reweight)
    check_flag("as_r", as_r)
    fit = partial(_fit, scale=scale, n_iter=n_iter, beta=beta, reweight=bool(reweight), as_r=bool(as_r))
    return within_hyperplanes(as_sample(X), fit, as_r)


def _fit(sample: Sample, scale: str, n_iter: int, beta: float, reweight: bool, as_r: bool) -> Estimate:
    n, p = sample.values.shape
    sample.require_rows(p + 2 if reweight else 3, "OGK")
    data = Standardized.robustly(sample.values, n // 2 + 1)

    (last,) = deque(orthogonalizations(sample, data, scale, n_iter), maxlen=1)
    _, _, basis, columns, locations, scales = last
    raw_distances = data.distances(make_fit(locations, scales**-2.0), columns)
    raw_factor = data.median(raw_distances) / chi2_quantile(p, 0.5)
    mean, root = basis.dot(locations), (basis * scales).T
    if raw_factor > FARTHEST or np.vdot(root, root) > FARTHEST**2:  # most rows have a value too far out to measure
        raise out_of_range(sample, int(np.abs(data.columns).max(axis=1).argmax()))
    raw = Raw(mean, root.T.dot(root), raw_factor, raw_distances)
    finish = partial(
        as_estimate,
        sample,
        raw=raw,
        method=f"OGK ({scale})",
        estimator="ogk",
        options={"scale": scale, "n_iter": n_iter, "beta": beta, "reweight": reweight, "as_r": as_r},
        factors=Factors(raw_consistency=raw_factor),
    )
    if not reweight:
        return finish(Scatter.of_root(data, mean, root, thin=True), raw_factor, raw_distances / raw_factor)

    kept = raw_distances < chi2_quantile(p, beta) * raw_factor
    if (size := np.count_nonzero(kept)) <= p:
        raise InputError(
            f"OGK keeps {size} of n = {n} rows, but needs {p + 1} for p = {p} columns: "
            "add rows, raise beta, or pass reweight=False"
        )
    final, factor = Scatter.of_rows(data, kept), (size - 1) / size
    return finish(final, factor, final.distances(factor), weights=kept)


def orthogonalizations(sample: Sample, data: Standardized, scale: str, n_iter: int) -> Iterator[Orthogonalization]:
    """OGK's iterations. Each one overwrites the `columns` of the one before."""
    n, columns, basis = data.n, data.by_column, np.eye(data.p)
    scales = locate_and_scale(scale, columns, n)[1]
    if not scales[scales.argmin()]:
        raise InputError(
            f"{sample.name(int(scales.argmin()))} has too many equal values: its {scale} scale is zero, "
            "and OGK divides by it. Leave it out, or use mcd, which fits within the hyperplane"
        )
    projected = aligned(*columns.shape)
    for _ in range(n_iter):
        pairwise = pairwise_correlation(scale, columns, n, scales)
        eigenvalues, vectors = eigh(pairwise)
        basis = (basis * scales).dot(vectors)
        columns = data.project(columns, vectors / scales[:, None], projected)
        estimates = locate_and_scale(scale, columns, n)
        locations, scales = estimates[0], estimates[1]
        if scales[scales.argmin()] < _THIN_SCALE and _is_zero(data, columns, locations, scales):
            raise _collinear(sample, scale, np.linalg.pinv(basis)[scales.argmin()])
        yield Orthogonalization(pairwise, eigenvalues, basis, columns, locations, scales)


def pairwise_eigenvalues(X: Any, scale: str = "tau", n_iter: int = 2) -> Iterator[Doubles]:
    """The rising eigenvalues of each iteration's pairwise matrix. Where one repeats, OGK's axes are arbitrary."""
    sample = as_sample(X)
    data = Standardized.robustly(sample.values, len(sample.values) // 2 + 1)
    return (step.eigenvalues for step in orthogonalizations(sample, data, scale, n_iter))


def _is_zero(data: Standardized, columns: Doubles, locations: Doubles, scales: Doubles) -> bool:
    """Whether the least of the scales is only rounding, and not a thin direction that the digits resolve."""
    least = scales.argmin()
    central = np.abs(columns[least, : data.n] - locations[least]) <= 2 * scales[least]
    return scales[least] < _ZERO_SCALE or not central.any() or bool(hyperplanes_through(data, central))


def _collinear(sample: Sample, scale: str, direction: Doubles) -> InputError:
    involved = np.flatnonzero(np.abs(direction) > 1e-6 * np.abs(direction).max())
    names = sample.names(involved)
    return InputError(
        f"{names} are collinear in half or more of the rows: a combination of them has a {scale} scale of zero, "
        "and OGK divides by it. Leave one out, or use mcd, which fits within the hyperplane"
    )
