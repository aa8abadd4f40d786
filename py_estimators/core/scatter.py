"""The mean and covariance of chosen rows, and the way from them to an Estimate."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple, TypeVar

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate
from py_estimators.core.hyperplanes import Hyperplanes, describe, hyperplane_as_in_r, hyperplanes_through, on_all
from py_estimators.core.inputs import Sample
from py_estimators.core.metric import Metric
from py_estimators.core.per_table import PerTable, is_irregular
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.standardized import Booleans, Standardized, make_fit
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.concentration import FAR
from py_estimators.kernels.stacks import restore_each
from py_estimators.kernels.transforms import FARTHEST, restore_units

EstimateType = TypeVar("EstimateType", bound=Estimate)

_ILL_CONDITIONED = 1e-7  # a column's unexplained share below which moments lose too many digits
_IMPRECISE = 1e-24  # and below which even QR leaves fewer than four
_RESTS_ON_CUT_VALUES = 1e-10 * FARTHEST**2  # a variance
IMPRECISE_NOTE = "the distances are unreliable: far rows in the estimate leave too few digits for the others' spread"


@dataclass(slots=True)
class Scatter:
    """A mean and a covariance in standardised units."""

    data: Standardized
    mean: Doubles
    covariance: Doubles
    fit: Doubles
    size: PerTable = 0
    log_determinant: PerTable = -np.inf
    hyperplanes: Hyperplanes = ()
    is_near_singular: bool = False  # regular, but not to the kernels' moments
    notes: tuple[str, ...] = ()

    @classmethod
    def of_rows(cls, data: Standardized, chosen: Booleans) -> "Scatter":
        """The sample mean and covariance (divisor m - 1) of the chosen rows."""
        mean, covariance, fit, size, log_determinant, unexplained = data.summary(chosen)
        if not is_irregular(unexplained <= _ILL_CONDITIONED):
            return cls(data, mean, covariance, fit, size, log_determinant)
        rows = data.columns[:, chosen].T
        seems_exact = hyperplane_as_in_r(data, chosen) is not None
        hyperplanes = hyperplanes_through(data, chosen) if seems_exact else ()
        shift = rows[np.abs(rows).max(axis=1).argmin()]  # first about one of the rows, so that ties give exact zeros
        centred = rows - shift
        mean = centred.mean(axis=0)
        root = (centred - mean) / np.sqrt(max(size - 1, 1))
        scatter = cls.of_root(data, shift + mean, root, seems_exact and not hyperplanes)
        scatter.size = size
        return scatter.on(hyperplanes)

    @classmethod
    def of_rows_as_in_r(cls, data: Standardized, chosen: Booleans) -> "Scatter":
        """`of_rows` for R, to which near-singular rows are an exact fit, and which names just one hyperplane."""
        scatter = cls.of_rows(data, chosen)
        if scatter.is_near_singular or scatter.hyperplanes:
            size, root = scatter.size, data.columns[:, chosen].T - scatter.mean
            scatter = cls.of_root(data, scatter.mean, root / np.sqrt(max(size - 1, 1)))
            scatter.size = size
            scatter.on((hyperplane_as_in_r(data, chosen),))  # type: ignore[arg-type]
        return scatter

    def on(self, hyperplanes: Hyperplanes) -> "Scatter":
        """Record the hyperplanes that hold its rows, if there are any."""
        if hyperplanes:
            self.hyperplanes, self.log_determinant = hyperplanes, -np.inf
        return self

    @classmethod
    def of_root(cls, data: Standardized, mean: Doubles, root: Doubles, is_near_singular: bool = False) -> "Scatter":
        """The covariance root'·root, factorised by QR, which keeps twice the digits."""
        covariance = root.T @ root
        floors = np.maximum((1e-18 if is_near_singular else 1e-4) * data.floors[::-1], 1e-30 * covariance.diagonal())
        triangle: Any = np.linalg.qr(root, mode="r")
        if len(triangle) < data.p or (triangle.diagonal() ** 2 < floors).any():
            triangle = np.linalg.qr(np.vstack([triangle, np.diag(np.sqrt(floors))]), mode="r")
        pivots = triangle.diagonal()
        fit = make_fit(mean, pivots**-2.0, triangle / pivots[:, None])
        variances = covariance.diagonal()
        is_imprecise = (pivots**2 < _IMPRECISE * variances) & (variances > FAR)
        notes = (IMPRECISE_NOTE,) if is_imprecise.any() else ()
        log_determinant = 2 * float(np.log(np.abs(pivots)).sum())
        return cls(
            data, mean, covariance, fit, log_determinant=log_determinant, is_near_singular=is_near_singular, notes=notes
        )

    def metric(self, factor: PerTable = 1.0) -> Callable[[], Metric]:
        """What makes the metric. That can wait until a new row is measured."""
        origin, unit = self.data.origin, self.data.unit
        return partial(Metric.of_fit, origin, unit, self.fit, factor=factor, hyperplanes=self.hyperplanes)

    def distances(self, factor: PerTable = 1.0) -> Doubles:
        """Squared distances of all rows, under the covariance times `factor`. Off a hyperplane they are infinite."""
        distances = self.data.distances(self.fit, None, factor)
        if self.hyperplanes:
            distances[~on_all(self.hyperplanes, self.data.values)] = np.inf
        return distances


class Raw(NamedTuple):
    """The stage before reweighting, in standardised units. The covariance is yet to be multiplied by the factor."""

    mean: Doubles
    covariance: Doubles
    factor: PerTable
    distances: Doubles


def in_data_units(
    sample: Sample,
    mean: Doubles,
    covariance: Doubles,
    factor: PerTable,
    origin: Doubles,
    unit: Doubles,
    largest: float = np.inf,
) -> tuple[Doubles, Doubles, Doubles]:
    """The centre, the covariance times `factor`, and the correlation (0 beside a zero variance)."""
    p = mean.shape[-1]
    out = np.empty((*mean.shape[:-1], 2 * p + 1, p))
    if mean.ndim == 1:
        column = restore_units(mean, covariance, factor, origin, unit, largest, out)
    else:
        column = np.empty((len(mean), 1), np.intp)
        restore_each(mean, covariance, np.full(column.shape, factor), origin, unit, largest, out, column)
    if is_irregular(column >= 0):
        raise out_of_range(sample, column)
    return out[..., 2 * p, :], out[..., :p, :], out[..., p : 2 * p, :]


def out_of_range(sample: Sample, column: int) -> InputError:
    return InputError(
        f"the variance of {sample.name(column)} is too large or too small for double precision: "
        "rescale the column, or remove its extreme values"
    )


def as_estimate(
    result_type: type[EstimateType],
    sample: Sample,
    final: Scatter,
    factor: PerTable,
    distances: Doubles,
    *,
    raw: Raw | None = None,
    weights: Booleans | Doubles | None = None,
    cutoff: PerTable = None,
    outliers: Booleans | None = None,
    notes: tuple[str, ...] = (),
    **fields: Any,
) -> EstimateType:
    """Put the stages in the data's units and line them up with the input.

    The covariance is `final`'s times `factor`, and `distances` are measured under it. `fields` go to `result_type`
    as they are: give at least `method`, `estimator` and `options`.
    """
    frame = final.data.origin, final.data.unit, _RESTS_ON_CUT_VALUES
    center, covariance, correlation = in_data_units(sample, final.mean, final.covariance, factor, *frame)
    if final.is_near_singular and not covariance.diagonal().all():  # it underflowed beside the column's outliers
        raise out_of_range(sample, int(covariance.diagonal().argmin()))
    if raw is not None:
        fields["raw_center"], fields["raw_covariance"], _ = in_data_units(sample, *raw[:3], *frame)
        fields["raw_distances"] = sample.spread(raw.distances, np.nan)
    if weights is not None:
        fields["weights"] = sample.spread(weights.astype(np.float64), 0.0)
    if cutoff is None:
        cutoff = chi2_quantile(center.shape[-1])
    if outliers is None:
        outliers = distances >= cutoff
    return result_type._of(
        fields,
        center=center,
        covariance=covariance,
        correlation=correlation,
        distances=sample.spread(distances, np.nan),
        outliers=sample.spread(outliers, False),
        cutoff=cutoff,
        used=sample.used,
        exact_fit=describe(final.hyperplanes, sample),
        notes=notes + final.notes,
        columns=sample.columns,
        index=sample.index,
        metric=final.metric(factor),
    )
