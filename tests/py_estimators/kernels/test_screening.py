"""The screen changes no outcome of a search, and no draw."""

import numpy as np
import pytest

from py_estimators import cov_rob
from py_estimators.core.random import stream_of
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.mcd.search import _empty_best
from py_estimators.kernels.concentration import workspace
from py_estimators.kernels.screening import can_screen, screen_for
from py_estimators.kernels.search import Source, room_for, try_starts

KINDS = ["plain", "rounded", "levels", "repeated rows", "far rows", "thin", "on a plane"]


def sample(kind, n, p, rng):
    X, some = rng.standard_t(3, (n, p)), rng.random(n) < 0.2
    match kind:
        case "rounded":
            X = X.round(1)
        case "levels":
            X = rng.integers(0, 4, (n, p)).astype(float)
        case "repeated rows":
            X[some] = X[0]
        case "far rows":
            X[some] *= 10.0 ** rng.choice([2, 4, 6, 9, 100])
        case "thin":
            X[:, 0] = X[:, 1] + X[:, 0] * 10.0 ** -rng.integers(2, 7)
        case "on a plane":
            X[~some, 0] = X[~some, 1:].sum(axis=1)
    return X


def outcome(X, starts, is_screened):
    n, p = X.shape
    h, work, room = (n + p + 1) // 2, workspace(n, p), room_for(n, p)
    best, source = _empty_best(work), Source(stream_of(n), np.empty(0, np.int32))
    if not is_screened:
        room = room._replace(screen=screen_for(0, 0))
    try_starts(Standardized.robustly(X, h).rows(), h, starts, source, 1.0, room, work, best)
    return best.members[best.order].tolist(), source.stream.tolist()


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize(("n", "p"), [(9, 2), (31, 3), (64, 5), (101, 9), (333, 7), (60, 10)])
def test_the_best_subsets_and_the_stream_are_the_same(kind, n, p):
    assert can_screen(n, p)
    rng = np.random.default_rng([n, p])
    for starts in (1, 15, 17, 100, 500):
        X = sample(kind, n, p, rng)
        assert outcome(X, starts, True) == outcome(X, starts, False)


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
@pytest.mark.parametrize("kind", KINDS)
def test_the_bounds_pass_over_no_start_that_would_win(kind, monkeypatch):
    tables = [sample(kind, n, p, np.random.default_rng(n)) for n, p in ((31, 3), (64, 5), (101, 9))]
    screened = [cov_rob(X, method="mcd").subset.tolist() for X in tables]
    monkeypatch.setattr("py_estimators.covariance.cov_rob.can_screen", lambda n, p: False)
    assert screened == [cov_rob(X, method="mcd").subset.tolist() for X in tables]
