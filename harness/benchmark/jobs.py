"""What is timed, against whom, and the ratios aimed for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from harness.benchmark import rivals
from harness.methods import method_named

Shape = tuple[int, int]
SIZES = ((100, 9), (1000, 9), (10_000, 20), (100_000, 10))
MATRICES = 3  # of each size


@dataclass(frozen=True)
class Job:
    """One way of calling us, and the R reference that does the same work."""

    title: str
    estimator: str
    reference: str
    options: dict[str, Any] = field(default_factory=dict)
    shapes: tuple[Shape, ...] = SIZES
    r_targets: tuple[float, ...] = (1.0,)  # one a shape; the last serves for the rest
    peers: tuple[rivals.Peer, ...] = ()
    peer_targets: tuple[float, ...] = (2.0,)
    tied: bool = False
    interface: Callable[[np.ndarray], Callable[[], Any]] | None = None  # makes the call, where it is not the function

    def call(self, X: np.ndarray) -> Callable[[], Any]:
        if self.interface:
            return self.interface(X)
        estimator = method_named(self.estimator)
        return partial(estimator.function, X, **estimator.keywords(1, self.options))


def matrix(shape: Shape, number: int, tied: bool = False) -> np.ndarray:
    """Correlated data: matrix 0 is normal, 1 has 10% of shifted rows, 2 is Student's t with 3 degrees of freedom."""
    n, p = shape
    rng = np.random.default_rng([n, p, number])
    X = rng.normal(size=shape) @ (np.eye(p) + rng.normal(size=(p, p)) / (2 * np.sqrt(p)))
    if number == 1:
        X[rng.random(n) < 0.1] += 5
    if number == 2:
        X /= np.sqrt(rng.chisquare(3, (n, 1)) / 3)
    return np.round(2 * X) if tied else X


def _through_class(name: str) -> Callable[[np.ndarray], Callable[[], Any]]:
    def make(X: np.ndarray) -> Callable[[], Any]:
        from py_estimators import sklearn

        return lambda: getattr(sklearn, name)().fit(X)

    return make


def _through_frame(estimator: str) -> Callable[[np.ndarray], Callable[[], Any]]:
    def make(X: np.ndarray) -> Callable[[], Any]:
        import pandas as pd

        frame, function = pd.DataFrame(X).add_prefix("x"), method_named(estimator).function
        return lambda: function(frame).covariance

    return make


DETERMINISTIC = {"nsamp": "deterministic"}
RMBA = {"variant": "rmba"}

FUNCTIONS = (
    Job("MCD", "mcd", "covMcd", r_targets=(20, 20, 10), peers=rivals.MCD),
    Job("Deterministic MCD", "mcd", "covMcd", DETERMINISTIC, r_targets=(12,), peers=rivals.DETERMINISTIC_MCD),
    Job("OGK, MAD", "ogk", "CovOgk", {"scale": "mad"}, r_targets=(8,), peers=rivals.OGK_MAD, peer_targets=(2, 5)),
    Job("OGK, τ", "ogk", "CovOgk", r_targets=(8,), peers=rivals.OGK_TAU),
    Job("RMBA", "olive_hawkins", "rmba", RMBA, r_targets=(20,)),
    Job("Spearman", "spearman", "spearman", r_targets=(2,), peers=rivals.SPEARMAN),
    Job("Pearson", "pearson", "pearson", r_targets=(), peers=rivals.PEARSON, peer_targets=(1 / 1.5,)),
)

_ENDS = (SIZES[0], SIZES[3])
_ROBUST = tuple(replace(FUNCTIONS[i], r_targets=(1,), peers=()) for i in (0, 1, 3, 4))
OTHERS = (
    Job("`MCD` class", "mcd", "covMcd", shapes=_ENDS, interface=_through_class("MCD")),
    Job("`OGK` class", "ogk", "CovOgk", shapes=_ENDS, interface=_through_class("OGK")),
    Job("`OliveHawkins` class", "olive_hawkins", "rmba", RMBA, _ENDS, interface=_through_class("OliveHawkins")),
    Job("`RobustPCA` class", "pca", "PcaCov", shapes=_ENDS, interface=_through_class("RobustPCA")),
    Job("MCD of a DataFrame", "mcd", "covMcd", shapes=_ENDS, interface=_through_frame("mcd")),
    Job("OGK of a DataFrame", "ogk", "CovOgk", shapes=_ENDS, interface=_through_frame("ogk")),
    Job("`pca`", "pca", "PcaCov", {"k": 3}, _ENDS),
    Job("`qn`", "qn", "Qn", shapes=((100, 1), (10_000, 1), (1_000_000, 1))),
    Job("OGK, Qn", "ogk", "CovOgk", {"scale": "qn"}, SIZES[:2]),
    *(replace(job, shapes=((100, 2), (100_000, 2), (1000, 100))) for job in _ROBUST),
    *(replace(job, title=f"{job.title}, tied data", shapes=(*SIZES[:2], (20_000, 5)), tied=True) for job in _ROBUST),
)
