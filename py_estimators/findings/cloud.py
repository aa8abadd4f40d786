"""The regular rows as one cloud: a robust fit of their prepared values, and the tail of their distances."""

import dataclasses
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from py_estimators.core.estimate import Estimate
from py_estimators.core.labels import stored
from py_estimators.core.standardized import Booleans
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.decomposition.result import PCAResult
from py_estimators.findings.preparation import Preparation
from py_estimators.findings.subspace import robust_subspace
from py_estimators.findings.tails import heavy_tail
from py_estimators.inference.calibration import Calibration, calibrate
from py_estimators.inference.components import HELD_OUT, combined_distances
from py_estimators.inference.distributions import ScaledF
from py_estimators.kernels.buffers import Doubles

_ROWS_A_COLUMN = 3  # with fewer, the MCD finds little
MOST_COLUMNS = 100  # with more, it is slow
_NOISE_SEED = 2021


class Scores(NamedTuple):
    """Rows against a cloud. `normal_p_values` would hold if its tails were normal."""

    distances: Doubles
    p_values: Doubles
    normal_p_values: Doubles


@dataclass(frozen=True, eq=False)
class Cloud:
    """What scores rows: how to prepare them, their fit, and the distribution of distances with a heavy tail."""

    preparation: Preparation
    fit: Estimate | PCAResult
    tail: ScaledF | None = None

    def scores(self, values: Doubles, in_fit: Booleans | None = None) -> Scores:
        """Score rows. Those `in_fit` are the fitted ones, in their order."""
        in_fit = np.zeros(len(values), bool) if in_fit is None else in_fit
        distances = self._distances(self.preparation(values), in_fit)
        distances[self.preparation.impossible_cells(values).any(axis=1)] = np.inf
        distances[np.isnan(values).all(axis=1)] = np.nan
        fitted, new, _ = self.calibration()
        normal = new.survival(distances)
        normal[in_fit] = fitted.survival(distances[in_fit])
        return Scores(distances, np.maximum(normal, self.tail.survival(distances)) if self.tail else normal, normal)

    def cutoff(self, p_value: float, is_new: bool) -> float:
        """The squared distance that has this p-value."""
        fitted, new, _ = self.calibration()
        return max(each.critical(p_value) for each in (new if is_new else fitted, self.tail) if each)

    def contributions(self, values: Doubles) -> Doubles:
        """Each column's part in how far out each row is. A left-out cell has none, unless it is impossible."""
        parts = np.zeros(values.shape)
        of_fitted = self.fit.contributions(self.preparation(values))
        parts[:, self.preparation.fitted] = np.where(np.isnan(of_fitted), 0.0, of_fitted)
        parts[self.preparation.impossible_cells(values)] = np.inf
        parts[np.isnan(values).all(axis=1)] = np.nan
        return parts

    def with_tail(self, values: Doubles, in_fit: Booleans) -> "Cloud":
        """The cloud with the tail of its fitted rows. A PCA's test has taken that from the rows already."""
        if isinstance(self.fit, PCAResult):
            return self
        distances = self.scores(values, in_fit).distances[in_fit]
        tail = heavy_tail(distances[distances > 0], self.calibration().fitted, len(self.fit.fitted_columns))
        return dataclasses.replace(self, tail=tail)

    def _distances(self, prepared: Doubles, in_fit: Booleans) -> Doubles:
        if isinstance(self.fit, PCAResult):
            distances = combined_distances(self.fit, prepared)
            if in_fit.any():
                distances[in_fit] = combined_distances(self.fit, None)
        else:
            distances = self.fit.mahalanobis(prepared)
        # A row may have values only in columns that were left out, and then nothing speaks against it.
        return np.where(np.isnan(prepared).all(axis=1), 0.0, distances)

    def calibration(self) -> Calibration:
        """The distributions of the distances in a normal population."""
        return HELD_OUT if isinstance(self.fit, PCAResult) else calibrate(self.fit)


def has_few_rows(n: int, p: int) -> bool:
    """Whether a table has too few rows to tell of each column by itself."""
    return n < _ROWS_A_COLUMN * p


def can_be_fitted(values: Doubles) -> Booleans:
    """The rows with a value and without Inf."""
    return np.asarray(np.isfinite(values).any(axis=1) & ~np.isinf(values).any(axis=1))


def noise_for(values: Doubles) -> Doubles:
    """Uniform noise one step wide, the same on every run."""
    return np.random.default_rng(_NOISE_SEED).uniform(-0.5, 0.5, values.shape)


def fit_cloud(values: Doubles, preparation: Preparation, rows: Booleans) -> tuple[Cloud, Booleans]:
    """The cloud of these rows, and which of them its fit rests on."""
    prepared = preparation(values, noise_for(values))
    in_fit = rows & can_be_fitted(prepared)
    if has_few_rows(*prepared.shape) or prepared.shape[1] > MOST_COLUMNS:
        return Cloud(preparation, robust_subspace(prepared[in_fit])), in_fit
    fit = mcd(prepared[in_fit], missing="use")
    if (set_aside := stored(fit, "set_aside")) is not None:
        in_fit[np.flatnonzero(in_fit)[set_aside]] = False
    return Cloud(preparation, fit), in_fit
