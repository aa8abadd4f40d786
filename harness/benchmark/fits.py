"""Timing fits side by side, and checking that their answers agree."""

import statistics
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any

import numpy as np

from harness.benchmark.jobs import BATCHES, FUNCTIONS, METHODS, Job, Shape, matrix
from harness.benchmark.rivals import Peer
from harness.judging.judge import Judgement, judge
from harness.methods import make_case
from harness.model.case import Dataset
from harness.model.differences import digits_of
from harness.sides import LiveR, Ours
from py_estimators import PCAResult, set_threads
from r_bridge import RChoice, session

Row = dict[str, Any]

BUDGET = 0.15  # seconds of repeats for each matrix
REPEATS = 7  # of a long fit; the first pays for memory that the process has never touched
SLOW = 3.0  # seconds: a rival that takes longer is timed on the first matrix only
TIME_LIMIT = 1800
THREAD_SHAPES = ((10_000, 20), (100_000, 10), (1_000_000, 10), (1000, 100))
LONG_FIT = 0.02  # seconds: from here on a second core should pay


def seconds_of(call: Callable[[], Any], budget: float = BUDGET, least: int = 1) -> float:
    """The median time of a call that is repeated for about `budget` seconds, and at least `least` times."""
    times: list[float] = []
    spent = 0.0
    while spent < budget or len(times) < least:
        started = time.perf_counter()
        call()
        times.append(time.perf_counter() - started)
        spent += times[-1]
    return statistics.median(times)


def time_job(job: Job, shape: Shape, choice: RChoice) -> Row:
    """Us, R and each peer, on the same matrices."""
    matrices = job.matrices(shape)
    answer = job.call(matrices[0])()  # compiles
    position = job.shapes.index(shape)
    judgements = [_judged(job, matrices[0], choice)]  # also loads R's packages
    is_slow = judgements[0].reference.seconds > SLOW
    if not is_slow:
        judgements += [_judged(job, X, choice) for X in matrices[1:]]

    def in_r(X: np.ndarray) -> float:
        if is_slow:  # its adapter's share is too small to be worth a second run
            return judgements[0].reference.seconds
        options = job.options | job.arrays(X)
        arguments = {"adapter": f"fit_{job.reference}", "X": X, "options": options, "budget": BUDGET}
        return session(choice).call("time_reference", time_limit=TIME_LIMIT, **arguments).values["seconds"]

    r = _race(job, in_r, matrices, _target(job.r_targets, position))
    peers = [peer for peer in job.peers if matrices[0].size <= peer.most_values]
    return {
        "title": job.title,
        "shape": shape,
        "objective": getattr(answer, "objective", None),
        "r": r | {"verdicts": [each.verdict for each in judgements], "passes": all(each.passes for each in judgements)},
        "peers": [_time_peer(peer, job, matrices, _target(job.peer_targets, position)) for peer in peers],
    }


def _target(targets: Sequence[float], position: int) -> float | None:
    return targets[min(position, len(targets) - 1)] if targets else None


def _race(job: Job, timer: Callable[[np.ndarray], float], matrices: list[np.ndarray], target: float | None) -> Row:
    """Us and one rival, in turn, so that a busy spell of the machine hits both."""
    ours, theirs = [], []
    for X in matrices:
        ours.append(seconds_of(job.call(X), least=3) / job.fits_a_call)
        theirs.append(timer(X))
        if theirs[0] > SLOW:
            break
    means = {"our_seconds": statistics.mean(ours), "seconds": statistics.mean(theirs)}
    return means | {"ratio": sum(theirs) / sum(ours), "target": target}


def _judged(job: Job, X: np.ndarray, choice: RChoice) -> Judgement:
    case = make_case(job.reference, Dataset("benchmark", X, **job.arrays(X)), job.options, time_limit=TIME_LIMIT)
    return judge(case, Ours(), LiveR(choice))


def _time_peer(peer: Peer, job: Job, matrices: list[np.ndarray], target: float | None) -> Row:
    X = matrices[0]
    answers: list[tuple[Any, Any]] = []

    def fit(data: np.ndarray) -> None:
        answer = peer.fit(data)
        if not answers:
            answers.append(answer)

    with warnings.catch_warnings(action="ignore"):
        try:
            peer.fit(X[:100])  # imports
        except ImportError:
            return {"name": peer.name, "not_run": f"{peer.package} is not installed"}
        row = _race(job, lambda data: seconds_of(partial(fit, data)), matrices, target)
    scatter, subset = answers[0]
    error = _disagreement(np.asarray(scatter), job.call(X)())
    objective = None if subset is None else float(np.linalg.slogdet(np.cov(X[subset], rowvar=False))[1])
    return row | {"name": peer.name, "digits": digits_of(float(error)), "objective": objective}


def _disagreement(found: np.ndarray, ours: Any) -> float:
    """How far a peer's draws, subspace or correlations are from ours."""
    if isinstance(ours, dict):
        return np.abs(found - ours["value"]).max()
    if isinstance(ours, PCAResult):
        return np.abs(found @ found.T - ours.components @ ours.components.T).max()
    spreads = np.sqrt(np.diag(found))
    return np.abs(found / spreads / spreads[:, None] - ours.correlation).max()


def _bytes_of(answer: Any) -> bytes:
    if isinstance(answer, np.ndarray):  # the covariances of a batch
        return answer.tobytes()
    return (answer.components if isinstance(answer, PCAResult) else answer.correlation).tobytes()


def time_threads(job: Job, shape: Shape) -> Row | None:
    """One thread against two, for a fit that is long enough."""
    call = job.call(matrix(shape, 1))
    times: dict[int, list[float]] = {1: [], 2: []}
    answers: deque[Any] = deque(maxlen=1)
    distinct = set()
    if seconds_of(call, least=2) < LONG_FIT / 2:
        return None
    try:
        for threads in (1, 2) * REPEATS:  # in turn, so that a busy spell hits both
            set_threads(threads)
            times[threads].append(seconds_of(lambda: answers.append(call())))
            distinct.add(_bytes_of(answers[0]))
    finally:
        set_threads(1)
    one, two = map(statistics.median, times.values())
    row = {"title": job.title, "shape": shape, "seconds": one, "ratio": one / two, "identical": len(distinct) == 1}
    return row if one > LONG_FIT else None


THREADED = [(job, shape) for job in FUNCTIONS for shape in THREAD_SHAPES]
THREADED += [(job, shape) for job in METHODS for shape in job.shapes if shape in ((10_000, 20), (200, 750))]
THREADED += [(job, shape) for job in BATCHES for shape in job.shapes]
