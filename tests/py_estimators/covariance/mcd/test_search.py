import tracemalloc

import numpy as np
import pytest

from harness.study.scenarios import paper_scenarios
from py_estimators import mcd, set_threads
from py_estimators.core.random import RRandom
from py_estimators.covariance.mcd import search


def assert_same_subset(r, X, **options):
    seed = options.pop("seed", 1)
    expected = r.call("fit_covMcd", X=X, seed=seed, options=options).values["subset"]
    assert mcd(X, seed=seed, **options).subset.tolist() == expected.tolist()


@pytest.mark.parametrize(("p", "variance"), [(4, 1e-11), (4, 1e-13), (5, 1e-13), (8, 1e-13), (8, 1e-15), (9, 1e-14)])
def test_a_nearly_singular_start_grows_exactly_when_rs_does(r, p, variance):
    first_start = [26, 37, 57, 90, 20, 89, 94, 66, 62, 6][: p + 1]  # of 100 rows, under seed 1
    for sample in range(5):
        rng = np.random.default_rng(sample)
        X = rng.standard_t(3, (100, p))
        X[first_start, 0] = rng.normal(size=p + 1) * np.sqrt(variance) * np.median(np.abs(X[:, 0]))
        assert_same_subset(r, X, nsamp=2)


@pytest.mark.parametrize(("scenario", "replicate"), [("normal/n1000", 705), ("scn-0.05-10/n1000", 631)])
def test_replicates_with_a_nearly_singular_start_in_a_group(r, scenario, replicate):
    X, seed = {each.id: each for each in paper_scenarios()}[scenario].draw(replicate)
    assert_same_subset(r, X, seed=seed)


def test_the_longest_search_begins_at_once_in_little_memory(monkeypatch):
    def interrupt(*_):
        raise KeyboardInterrupt

    X = np.random.default_rng(0).normal(size=(500, 20))
    mcd(X, nsamp=1)  # loads the kernels
    monkeypatch.setattr(search, "try_starts", interrupt)
    tracemalloc.start()
    with pytest.raises(KeyboardInterrupt):
        mcd(X, nsamp=search.MAX_STARTS)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10e6


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_the_order_of_tied_columns_changes_no_flag():
    for sample in range(150):
        rng = np.random.default_rng(sample)
        X = rng.integers(0, rng.integers(2, 6, 4), (rng.integers(15, 80), 4))
        assert np.array_equal(mcd(X).outliers, mcd(X[:, ::-1]).outliers)


def test_converge_takes_c_steps_until_the_subset_repeats():
    X = np.random.default_rng(0).normal(size=(300_000, 4))
    limited, fit = mcd(X), mcd(X, converge=True)
    assert fit.objective < limited.objective
    assert np.array_equal(mcd(X, start=fit.subset).subset, fit.subset)
    assert np.abs(fit.correlation - np.eye(4)).max() < np.abs(limited.correlation - np.eye(4)).max()


def on_branch(kind, n, sample):
    X, most = np.random.default_rng(sample).normal(size=(n, 3)), slice(int(0.7 * n))
    match kind:
        case "total":
            X[:, 2] = X[:, 0] + X[:, 1]
        case "thin":
            X[:, 2] = X[:, 0] + 1e-8 * X[:, 2]
        case "hyperplane":
            X[most, 2] = X[most, 0] + X[most, 1]
        case "tied":
            X[most, 1] = 0
        case "one column":
            X = X[:, :1]
    return X


@pytest.mark.filterwarnings("ignore:Exact fit")
@pytest.mark.parametrize("n", [15, 100, 700, 2000])
@pytest.mark.parametrize(
    ("kind", "options"),
    [
        *((kind, {}) for kind in ("plain", "total", "thin", "hyperplane", "tied", "one column")),
        *(("plain", options) for options in ({"alpha": 1.0}, {"nsamp": "deterministic"}, {"nsamp": 3000})),
    ],
)
def test_a_shared_stream_ends_where_rs_does(r, n, kind, options):
    for sample in range(3):
        X = on_branch(kind, n, sample)
        expected = r.call("fit_covMcd", X=X, seed=7, options=options).values["next_uniform"]
        for as_r, count in ((False, 1), (True, 3)):
            stream = RRandom(7)
            set_threads(count)
            try:
                fit = mcd(X, seed=stream, as_r=as_r, **options)
            finally:
                set_threads(None)
            assert stream.runif(1)[0] == expected
            assert np.array_equal(fit.covariance, mcd(X, seed=7, as_r=as_r, **options).covariance)
