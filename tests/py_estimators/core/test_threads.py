import multiprocessing
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import joblib
import numpy as np
import pytest

from py_estimators import InputError, get_threads, mcd, ogk, olive_hawkins, pursuit_pca, set_threads, spearman

rng = np.random.default_rng(0)
DATA = {
    "tall": rng.standard_t(4, (150_000, 8)),
    "wide": rng.standard_t(4, (700, 40)),
    "tied": rng.integers(0, 3, (500, 6)).astype(float),  # singular starts move the random stream
}


@pytest.fixture(autouse=True)
def default_threads():
    yield
    set_threads(None)


def fit_with(threads, estimator, data):
    set_threads(threads)
    return estimator(data).correlation.tobytes()


@pytest.mark.parametrize("estimator", [mcd, partial(mcd, nsamp="deterministic"), ogk, olive_hawkins, spearman])
@pytest.mark.parametrize("name", ["tall", "wide"])
def test_the_thread_count_changes_no_bit(estimator, name):
    assert fit_with(1, estimator, DATA[name]) == fit_with(3, estimator, DATA[name])


@pytest.mark.parametrize("scale", ["mad", "sd"])
@pytest.mark.parametrize("decimals", [0, 9])
def test_threads_that_share_a_grid_find_the_direction_that_one_does(decimals, scale):
    X, components = DATA["tall"][:3000].round(decimals), []
    for threads in (1, 2, 2, 2):
        set_threads(threads)
        components.append(pursuit_pca(X, k=2, scale=scale).components.tobytes())
    assert len(set(components)) == 1


@pytest.mark.parametrize("seed", range(5))
def test_singular_starts_do_not_let_threads_change_the_search(seed):
    estimator = partial(mcd, nsamp=4000, seed=seed)
    assert fit_with(1, estimator, DATA["tied"]) == fit_with(3, estimator, DATA["tied"])


def wide_objective(seed):
    return mcd(DATA["wide"], nsamp=50, seed=seed).objective


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_calls_from_threads_and_forked_processes():
    expected = list(map(wide_objective, range(6)))
    with ThreadPoolExecutor(3) as threads:
        assert list(threads.map(wide_objective, range(6))) == expected
    with multiprocessing.get_context("fork").Pool(2) as processes:
        assert processes.map_async(wide_objective, range(6)).get(60) == expected


def test_a_thread_can_fit_after_the_main_one_has_ended():
    script = """
import threading, numpy as np
from py_estimators import mcd
def fit():
    threading.main_thread().join()
    print(mcd(np.random.default_rng(0).normal(size=(700, 40))).h)
threading.Thread(target=fit).start()
"""
    assert subprocess.run([sys.executable, "-c", script], capture_output=True, text=True).stdout == "370\n"


def test_the_count_comes_from_the_call_then_the_environment(monkeypatch):
    monkeypatch.setenv("ROBCONFORM_THREADS", "5")
    assert get_threads() == 5
    set_threads(2)
    assert get_threads() == 2
    with pytest.raises(InputError, match="thread count"):
        set_threads(0)


@pytest.mark.parametrize(("limit", "expected"), [("2", 2), ("3,1", 3), ("64", 8), ("0", 8), ("many", 8)])
@pytest.mark.parametrize("name", ["OMP_NUM_THREADS", "NUMBA_NUM_THREADS"])
def test_the_default_keeps_to_the_limits_that_other_libraries_share(monkeypatch, name, limit, expected):
    set_threads(None)
    monkeypatch.setattr(os, "sched_getaffinity", lambda process: range(8), raising=False)
    monkeypatch.setattr(os, "environ", {name: limit})
    assert get_threads() == expected


def test_a_joblib_worker_keeps_to_its_share():
    with joblib.parallel_config("loky", inner_max_num_threads=1):
        assert joblib.Parallel(2)([joblib.delayed(get_threads)()]) == [1]
