"""A regularized covariance in factors, which take room in proportion to the columns and not to their square."""

import math
from dataclasses import dataclass

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.hyperplanes import Hyperplanes, on_all
from py_estimators.core.labels import Positions
from py_estimators.core.metric import among_all_columns
from py_estimators.core.missing import means_by_factors
from py_estimators.covariance.mrcd.frame import Frame
from py_estimators.kernels.buffers import Doubles

MAX_MATRIX_COLUMNS = 20_000  # a matrix of 3.2 GB


@dataclass(frozen=True)
class RegularizedMetric:
    """In whitened coordinates, a mean and the covariance rho·I + axes'·diag(variances)·axes. Axes are orthonormal."""

    frame: Frame
    mean: Doubles
    axes: Doubles
    variances: Doubles
    rho: float
    hyperplanes: Hyperplanes = ()  # of the tied columns, if only the others are `fitted`
    fitted: Positions | None = None

    @classmethod
    def of_rows(cls, frame: Frame, rows: Doubles, rho: float, weight: float) -> "RegularizedMetric":
        """From whitened rows, whose sums of squares and products count `weight` times."""
        mean = rows.mean(axis=0)
        centred = rows - mean
        if len(rows) > rows.shape[1]:
            centred = np.linalg.qr(centred, mode="r")
        axes, lengths, _ = np.linalg.svd(centred.T, full_matrices=False)
        return cls(frame, mean, axes.T, weight * lengths**2, rho)

    @property
    def center(self) -> Doubles:
        return self.frame.origin + self.frame.offsets(self.mean)

    def log_determinant(self) -> float:
        """Of the covariance in the data's units."""
        logarithm = self.frame.log_determinant() + float(np.log(self.rho + self.variances).sum())
        if others := len(self.mean) - len(self.axes):
            logarithm += others * math.log(self.rho)
        return logarithm

    def distances_of(self, values: Doubles) -> Doubles:
        sphered = self.times_covariance(self._centred(values), -0.5)
        return np.where(on_all(self.hyperplanes, values), np.einsum("ij,ij->i", sphered, sphered), np.inf)

    def filled(self, values: Doubles) -> Doubles:
        """Rows of the fitted columns, with the conditional mean in place of each NaN."""
        frame, center = self.frame, self.center
        # The target's common correlation is one more factor.
        loadings = np.column_stack([frame.times_target(self.axes, 0.5).T, np.ones(len(center))])
        variances, noise = np.append(self.variances, self.rho * frame.correlation), self.rho * (1 - frame.correlation)
        offsets = means_by_factors((values - center) / frame.scales, loadings, variances, noise)
        return np.where(np.isnan(values), center + offsets * frame.scales, values)

    def as_if_complete(self, distances: Doubles, observed: np.ndarray) -> Doubles:
        """Regularized distances are not χ², so those of incomplete rows stay as they are, which errs toward no flag."""
        return distances

    def contributions_of(self, values: Doubles) -> Doubles:
        """Each column's part of each row's squared distance."""
        centred = self._centred(values)
        with np.errstate(over="ignore"):
            parts = self.frame.offsets(centred) * self.frame.gradients(self.times_covariance(centred, -1.0))
        return parts if self.fitted is None else among_all_columns(parts, self.fitted, self.hyperplanes, values)

    def _centred(self, values: Doubles) -> Doubles:
        return self.frame.whitened(values if self.fitted is None else values[:, self.fitted]) - self.mean

    def times_covariance(self, rows: Doubles, power: float) -> Doubles:
        """Rows times a power of the whitened covariance."""
        others, along = self._powers(power)
        product = rows @ self.axes.T * along @ self.axes
        if others:
            product += others * rows
        return product

    def matrix(self, name: str) -> Doubles:
        """The covariance, its correlation, its inverse (the precision) or the target, in the data's units."""
        p, frame = len(self.mean), self.frame
        if p > MAX_MATRIX_COLUMNS:
            raise InputError(
                f"the {name} matrix of {p:,} columns would take {8e-9 * p * p:.0f} GB, and is formed only up to "
                f"{MAX_MATRIX_COLUMNS:,} columns; distances, outliers and mahalanobis() do not need it"
            )
        power = -1.0 if name == "precision" else 1.0
        others, along = self._powers(power)
        if name == "target":
            others, along = 1.0, np.zeros_like(along)
        root = frame.times_target(self.axes, power / 2) * np.sqrt(np.abs(along))[:, None]
        matrix = root.T @ root
        if along.min() < 0:
            matrix *= -1
        first_row = others * frame.times_target(np.eye(1, p)[0], power)
        matrix += first_row[-1]
        matrix.flat[:: p + 1] += first_row[0] - first_row[-1]
        units = matrix.diagonal() ** -0.5 if name == "correlation" else frame.scales**power
        for row, unit in zip(matrix, units, strict=True):
            row *= unit * units
        if name == "correlation":
            np.fill_diagonal(matrix, 1.0)
        return matrix

    def _powers(self, power: float) -> tuple[float, Doubles]:
        """That power of the covariance is others·I + axes'·diag(along)·axes."""
        others = self.rho**power if len(self.axes) < len(self.mean) else 0.0
        return others, (self.rho + self.variances) ** power - others


@dataclass(frozen=True)
class LazyMatrix:
    """A field that is computed when it is first read, and saved without being computed."""

    metric: RegularizedMetric
    name: str

    def __call__(self) -> Doubles:
        return self.metric.matrix(self.name)
