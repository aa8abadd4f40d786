"""What is timed, against whom, and the ratios aimed for."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from harness.benchmark import rivals
from harness.methods import method_named
from py_estimators import fit_each

Shape = tuple[int, int]
SIZES = ((100, 9), (1000, 9), (10_000, 20), (100_000, 10))
WIDE = ((40, 225), (200, 750), (100, 5000))
_BATCHED = ((30, 3), (100, 9))
BATCH, DRAWS = 1000, 1_000_000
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
    has_groups: bool = False
    fits_a_call: int = 1
    data: np.ndarray | None = None  # in place of the matrices of each shape
    interface: Callable[[np.ndarray], Callable[[], Any]] | None = None  # makes the call, where it is not the function

    def matrices(self, shape: Shape) -> list[np.ndarray]:
        return [matrix(shape, number, self.tied) for number in range(MATRICES)] if self.data is None else [self.data]

    def arrays(self, X: np.ndarray) -> dict[str, np.ndarray]:
        """The arguments that go with a matrix: two groups, if the method takes any."""
        return {"groups": np.arange(len(X)) % 2} if self.has_groups else {}

    def call(self, X: np.ndarray) -> Callable[[], Any]:
        if self.interface:
            return self.interface(X)
        method = method_named(self.estimator)
        if self.data is not None:
            return partial(method.fit, X, 1, self.options)
        return partial(method.function, X, **self.arrays(X), **method.keywords(1, self.options))


def matrix(shape: Shape, number: int, tied: bool = False) -> np.ndarray:
    """Correlated data: matrix 0 is normal, 1 has 10% of shifted rows, 2 is Student's t with 3 degrees of freedom."""
    n, p = shape
    rng = np.random.default_rng([n, p, number])
    if p < n:
        X = rng.normal(size=shape) @ (np.eye(p) + rng.normal(size=(p, p)) / (2 * np.sqrt(p)))
    else:  # five factors and noise, as in spectra
        X = rng.normal(size=(n, 5)) * [5, 4, 3, 2, 1] @ rng.normal(size=(5, p)) / 3 + rng.normal(size=shape)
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


def _in_a_batch(job: Job, targets: tuple[float, float], as_r: bool) -> Job:
    """The `targets` are for R's answer. The defaults must keep half of that speed."""
    options = job.options | {"as_r": as_r}

    def make(X: np.ndarray) -> Callable[[], Any]:
        method, rng = method_named(job.estimator), np.random.default_rng(0)
        tables = np.stack([rng.permutation(X) for _ in range(BATCH)])  # a processor would learn copies by heart
        return lambda: fit_each(method.function, tables, **method.keywords(1, options)).covariance

    title = f"{job.title}, in `fit_each`{', `as_r`' * as_r}"
    r_targets = targets if as_r else tuple(target / 2 for target in targets)
    return Job(title, job.estimator, job.reference, options, _BATCHED, r_targets, fits_a_call=BATCH, interface=make)


def _draws(generator: str, *parameters: float) -> Job:
    options = {"generator": generator, "n": DRAWS} | ({"replace": True} if generator == "sample" else {})
    peers = (rivals.rrng(generator, DRAWS),) if generator in ("runif", "rnorm") else ()  # its rgamma takes 18 s
    return Job(
        f"`RRandom.{generator}`", "rrandom", generator, options, ((DRAWS, 1),), peers=peers, data=np.array([parameters])
    )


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

_TALL, _K = SIZES[:3], {"k": 3}
_BRIEF_WILKS = {"method": "mcd", "n_simulations": 30}  # the default 3,000 take R up to ten minutes
METHODS = (
    Job("ROBPCA", "robpca", "PcaHubert", _K, _TALL + WIDE, (20, 20, 20, 8), rivals.ROBPCA),
    Job(
        "Spherical PCA",
        "spherical_pca",
        "PcaLocantore",
        _K | {"as_r": True},
        _TALL + WIDE,
        (15, 15, 15, 10),
        rivals.SPHERICAL,
    ),
    Job("Pursuit PCA, grid", "pursuit_pca", "PcaGrid", _K, _TALL + WIDE, (8, 8, 8, 6)),
    Job("Pursuit PCA, rows", "pursuit_pca", "PcaProj", _K | {"search": "rows"}, _TALL + WIDE, (6, 6, 6, 3)),
    Job("MRCD", "mrcd", "CovMrcd", {}, _TALL[:2] + WIDE[:2], (15, 15, 50), rivals.MRCD),
    Job("S", "s_estimate", "CovSest", {}, _TALL, (10, 12, 25)),
    Job("S, deterministic", "s_estimate", "CovSest", DETERMINISTIC, _TALL[:2], (10, 12), rivals.DETERMINISTIC_S),
    Job("MM", "mm_estimate", "CovMMest", {}, _TALL, (10, 12, 25)),
    Job("MVE", "mve", "CovMve", {}, _TALL, (10, 15, 20)),
    Job("`cov_rob`, MCD", "cov_rob", "cov.rob", {"method": "mcd", "as_r": True}, _TALL, (20,)),
    Job("`cov_rob`, MVE", "cov_rob", "cov.rob", {"as_r": True}, _TALL, (15,)),
    Job("Stahel-Donoho", "stahel_donoho", "CovSde", {}, _TALL[:2], (15,)),
    Job("Bisquare S", "bisquare", "CovSest_bisquare", {}, _TALL[:2], (15,)),
    Job("Rocke S", "rocke", "CovSest_rocke", {}, _TALL[:2], (15,)),
    Job("Constrained M", "m_estimate", "CovMest", {}, _TALL[:2], (15,)),
    Job("LDA", "lda", "Linda", {}, _TALL[:2], (20,), has_groups=True),
    Job("QDA", "qda", "QdaCov", {}, _TALL[:2], (20,), has_groups=True),
    Job("T² test, MCD", "t2_test", "T2.test", {"method": "mcd"}, _TALL[:2]),
    Job("Wilks test, MCD", "wilks_test", "Wilks.test", _BRIEF_WILKS, _TALL[:2], (30,), has_groups=True),
)

_OFTEN = [replace(FUNCTIONS[i], shapes=((20, 2), (30, 3)), r_targets=(10,), peers=()) for i in (0, 3, 4)]
BATCHES = [
    _in_a_batch(job, targets, as_r)
    for job, targets in zip(_OFTEN, ((30, 30), (100, 40), (100, 40)), strict=True)
    for as_r in (True, False)
]
SMALL = (
    *_OFTEN,
    *BATCHES,
    Job("`varimax`", "varimax", "varimax", shapes=((9, 3),)),
    *(_draws(*each) for each in (("runif", 0, 1), ("rnorm", 0, 1), ("rgamma", 2.5, 1), ("sample", 1000))),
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
    Job("Deterministic MCD", "mcd", "covMcd", DETERMINISTIC, ((700, 33),), (12,)),
    Job("OGK, Qn", "ogk", "CovOgk", {"scale": "qn"}, SIZES[:2]),
    *(replace(job, shapes=((100, 2), (100_000, 2), (1000, 100))) for job in _ROBUST),
    *(replace(job, title=f"{job.title}, tied data", shapes=(*SIZES[:2], (20_000, 5)), tied=True) for job in _ROBUST),
)
