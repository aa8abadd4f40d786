"""The mean and covariance of chosen rows, what follows if they lie on a hyperplane, and the way back to an Estimate."""

from dataclasses import dataclass
from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.estimate import Estimate, ExactFit
from py_estimators.core.inputs import Sample
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.standardized import Booleans, Standardized, make_fit
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.fitting import moment_shape, summarize
from py_estimators.kernels.transforms import FARTHEST, restore_units
from py_estimators.kernels.univariate import ZERO_VARIANCE

_ILL_CONDITIONED = 1e-7  # a column's unexplained share below which moments lose too many digits
_DROWNED = 1e-24  # and below which even QR leaves fewer than four
_DROWNED_NOTE = "the distances are unreliable: far rows in the estimate leave too few digits for the others' spread"


@dataclass(frozen=True, slots=True)
class Hyperplane:
    """A hyperplane through `anchor`, in standardised units. Its tolerance grows away from there, as rounding does."""

    normal: Doubles
    anchor: Doubles
    tolerance: float = 0.0
    slope: float = 0.0

    def holds(self, data: Standardized) -> Booleans:
        offsets = data.columns - self.anchor[:, None]
        return np.abs(self.normal @ offsets) <= self.tolerance + self.slope * np.abs(offsets).max(axis=0)


def hyperplane_through(rows: Doubles) -> Hyperplane | None:
    """The hyperplane on which all these standardised rows lie, if there is one."""
    size, p = rows.shape
    anchor = rows[np.abs(rows).max(axis=1).argmin()]
    offsets = rows - anchor
    if len(constant := np.flatnonzero(~offsets.any(axis=0))):
        return Hyperplane(np.eye(p)[constant[0]], anchor)
    offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True) / 1e3, 1.0)  # far rows keep only their direction
    mean = offsets.mean(axis=0)
    normal = np.linalg.svd(np.linalg.qr(offsets - mean, mode="r"))[2][-1]
    gaps = (offsets - mean) @ normal
    if size > p and gaps @ gaps > ZERO_VARIANCE * (size - 1):
        return None
    thickness = np.abs(offsets @ normal).max()
    return Hyperplane(normal, anchor, max(10 * thickness, 1e-9), max(thickness / np.sqrt(size), 1e-13))


@dataclass(slots=True)
class Metric:
    """All that it takes to measure squared distances from an estimate."""

    origin: Doubles
    unit: Doubles
    fit: Doubles
    hyperplane: Hyperplane | None = None
    factor: float = 1.0

    def distances(self, data: Standardized) -> Doubles:
        distances = data.distances(self.fit, divisor=self.factor)
        if self.hyperplane is not None:
            distances[~self.hyperplane.holds(data)] = np.inf
        return distances

    def distances_of(self, values: Doubles) -> Doubles:
        return self.distances(Standardized.by(values, self.origin, self.unit))


@dataclass(slots=True)
class Scatter:
    """A mean and a covariance in standardised units."""

    data: Standardized
    mean: Doubles
    covariance: Doubles
    fit: Doubles
    size: int = 0
    log_determinant: float = -np.inf
    hyperplane: Hyperplane | None = None
    notes: tuple[str, ...] = ()

    @classmethod
    def of_rows(cls, data: Standardized, chosen: Booleans) -> "Scatter":
        """The sample mean and covariance (divisor m - 1) of the chosen rows."""
        p, shape = data.p, moment_shape(data.p)
        mean, covariance, fit = np.empty(p), np.empty((p, p)), np.zeros((p + 2, shape[1]))
        size, log_determinant, unexplained = summarize(
            data.moments(chosen), data.floors, np.empty(shape), fit, mean, covariance
        )
        if unexplained > _ILL_CONDITIONED:
            return cls(data, mean, covariance, fit, size, log_determinant)
        rows = data.columns[:, chosen].T
        hyperplane = hyperplane_through(rows)
        shift = rows[np.abs(rows).max(axis=1).argmin()]  # first about one of the rows, so that ties give exact zeros
        centred = rows - shift
        mean = centred.mean(axis=0)
        scatter = cls.of_root(data, shift + mean, (centred - mean) / np.sqrt(max(size - 1, 1)))
        scatter.size, scatter.hyperplane = size, hyperplane
        if hyperplane is not None:
            scatter.log_determinant = -np.inf
        return scatter

    @classmethod
    def of_root(cls, data: Standardized, mean: Doubles, root: Doubles) -> "Scatter":
        """The covariance root'·root, factorised by QR, which keeps twice the digits."""
        covariance = root.T @ root
        floors = np.maximum(1e-4 * data.floors[::-1], 1e-30 * covariance.diagonal())
        triangle: Any = np.linalg.qr(root, mode="r")
        if len(triangle) < data.p or (triangle.diagonal() ** 2 < floors).any():
            triangle = np.linalg.qr(np.vstack([triangle, np.diag(np.sqrt(floors))]), mode="r")
        pivots = triangle.diagonal()
        fit = make_fit(mean, pivots**-2.0, triangle / pivots[:, None])
        notes = (_DROWNED_NOTE,) if (pivots**2 < _DROWNED * covariance.diagonal()).any() else ()
        return cls(data, mean, covariance, fit, log_determinant=2 * float(np.log(np.abs(pivots)).sum()), notes=notes)

    def metric(self, factor: float = 1.0) -> Metric:
        return Metric(self.data.origin, self.data.unit, self.fit, self.hyperplane, factor)

    def distances(self, factor: float = 1.0) -> Doubles:
        """Squared distances of all rows, under the covariance times `factor`. Off a hyperplane they are infinite."""
        return self.metric(factor).distances(self.data)

    def exact_fit(self, sample: Sample) -> ExactFit | None:
        if self.hyperplane is None:
            return None
        data, plane = self.data, self.hyperplane
        normal = plane.normal / data.unit
        normal /= normal[np.abs(normal).argmax()]
        normal /= np.linalg.norm(normal)
        offset = float(normal @ (data.origin + plane.anchor * data.unit))
        return ExactFit(normal, offset, sample.positions(plane.holds(data)))


class Raw(NamedTuple):
    """The stage before reweighting, in standardised units. The covariance is yet to be multiplied by the factor."""

    mean: Doubles
    covariance: Doubles
    factor: float
    distances: Doubles


def _restored(
    sample: Sample, data: Standardized, mean: Doubles, covariance: Doubles, factor: float
) -> tuple[Doubles, Doubles, Doubles]:
    widest = int(covariance.diagonal().argmax())
    if covariance[widest, widest] > 1e-10 * FARTHEST**2:  # it rests on values that were cut
        raise out_of_range(sample, widest)
    return in_data_units(sample, mean, covariance, factor, data.origin, data.unit)


def in_data_units(
    sample: Sample, mean: Doubles, covariance: Doubles, factor: float, origin: Doubles, unit: Doubles
) -> tuple[Doubles, Doubles, Doubles]:
    """The centre, the covariance times `factor`, and the correlation (0 beside a zero variance)."""
    p = len(mean)
    out = np.empty((2 * p + 1, p))
    if (column := restore_units(mean, covariance, factor, origin, unit, out)) >= 0:
        raise out_of_range(sample, column)
    return out[2 * p], out[:p], out[p : 2 * p]


def out_of_range(sample: Sample, column: int) -> InputError:
    return InputError(
        f"the variance of {sample.name(column)} is too large or too small for double precision: "
        "rescale the column, or remove its extreme values"
    )


def as_estimate(
    sample: Sample,
    final: Scatter,
    factor: float,
    distances: Doubles,
    *,
    raw: Raw,
    weights: Booleans | None,
    cutoff: float | None = None,
    outliers: Booleans | None = None,
    notes: tuple[str, ...] = (),
    **fields: Any,
) -> Estimate:
    """Put the stages in the data's units and line them up with the input."""
    center, covariance, correlation = _restored(sample, final.data, final.mean, final.covariance, factor)
    raw_center, raw_covariance, _ = _restored(sample, final.data, raw.mean, raw.covariance, raw.factor)
    cutoff = cutoff or chi2_quantile(len(center))
    return Estimate(
        center=center,
        covariance=covariance,
        correlation=correlation,
        distances=sample.spread(distances, np.nan),
        outliers=sample.spread(distances >= cutoff if outliers is None else outliers, False),
        cutoff=cutoff,
        used=sample.used,
        raw_center=raw_center,
        raw_covariance=raw_covariance,
        raw_distances=sample.spread(raw.distances, np.nan),
        weights=None if weights is None else sample.spread(weights.astype(np.float64), 0.0),
        exact_fit=final.exact_fit(sample),
        notes=notes + final.notes,
        columns=sample.columns,
        index=sample.index,
        metric=final.metric(factor),
        **fields,
    )
