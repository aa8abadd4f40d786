import copy
import pickle
import subprocess

import numpy as np
import pytest

from py_estimators import InputError, RRandom
from py_estimators.core.random import stream_of
from r_bridge import RChoice

N = 20_000


def same_as_r(r, generator, parameters, draw, **options):
    """Whether the draws and the state after them are R's, to the last bit."""
    X = np.column_stack(np.broadcast_arrays(*parameters)).astype(float)
    expected = r.call(f"fit_{generator}", X=X, seed=7, options=options).values
    rng = RRandom(7, options.get("sample_kind", "Rejection"))
    return np.array_equal(draw(rng), expected["value"]) and np.array_equal(rng.state, expected["state"])


@pytest.mark.parametrize(
    ("generator", "parameters"),
    [
        ("runif", ([-1, 2], [3, 2])),
        ("rnorm", ([1, 2, 3], [2, 0, 1e-3])),
        ("rexp", ([3, 0.5],)),
        *(("rgamma", (shape, 3)) for shape in (0, 0.01, 0.5, 1, 2.5, 7, 50, [0.3, 4, 20])),
        ("rchisq", ([0, 1, 3, 40],)),
        ("rt", ([1, 3, np.inf, 4.5],)),
        *(("rbinom", pair) for pair in ((1, 0.3), (59, 0.5), (100, 0.3), (1000, 0.7), (1e6, 0.2), (1e9, 1e-8))),
        ("rbinom", (np.geomspace(60, 1e7, 999).round(), np.linspace(0.01, 0.99, 999)[np.arange(999) * 7 % 999])),
        ("rgamma", (np.geomspace(0.01, 100, 999), 0.7)),
        ("rbinom", ([0, 5, 5, 200, 200, 20], [0.5, 0, 1, 0.4, 0.1, 0.9])),
    ],
)
def test_a_generator_gives_the_draws_of_r(r, generator, parameters):
    assert same_as_r(r, generator, parameters, lambda rng: getattr(rng, generator)(N, *parameters), n=N)


@pytest.mark.parametrize(
    ("population", "size", "replace"),
    [
        (1, 5, True),
        (77, N, True),
        (65_536, N, True),
        (N, N, False),
        (1e7 + 1, N, False),
        (1e12, 100, False),
        (2**31 - 1, 9, True),
        (2**31, 9, True),
    ],
)
@pytest.mark.parametrize("kind", ["Rejection", "Rounding"])
def test_sample_gives_the_positions_of_r(r, population, size, replace, kind):
    options = {"n": size, "replace": replace, "sample_kind": kind}
    assert same_as_r(r, "sample", (population,), lambda rng: rng.sample(population, size, replace), **options)


@pytest.mark.parametrize(
    ("count", "size", "replace"), [(30, N, True), (220, N, True), (222, N, True), (150, 100, False), (999, 1, False)]
)
@pytest.mark.parametrize("kind", ["Rejection", "Rounding"])
def test_sample_with_tied_and_zero_weights_gives_the_positions_of_r(r, count, size, replace, kind):
    weights, options = np.arange(1, count + 1) * 7 % 11, {"n": size, "replace": replace, "sample_kind": kind}
    assert same_as_r(r, "sample", (weights,), lambda rng: rng.sample(count, size, replace, weights), **options)


@pytest.mark.parametrize(
    "Sigma", [np.eye(4), 0.5 + 0.5 * np.eye(4), 0.7 ** np.abs(np.subtract.outer(range(4), range(4)))]
)
def test_mvrnorm_gives_the_rows_of_mass(r, Sigma):
    mu, rng = np.arange(4.0), RRandom(7)
    expected = r.call("fit_mvrnorm", X=np.column_stack([mu, Sigma]), seed=7, options={"n": 50}).values
    np.testing.assert_allclose(rng.mvrnorm(50, mu, Sigma), expected["value"], atol=1e-13)
    assert np.array_equal(rng.state, expected["state"])


def test_rbinom_keeps_its_variance_at_sizes_where_that_of_r_grows(r):
    size, n = 2e9, 100_000
    theirs = r.call("fit_rbinom", X=np.array([[size, 0.5]]), seed=1, options={"n": n}).values["value"]
    assert theirs.var() / (size / 4) > 1.1
    assert RRandom(1).rbinom(n, size, 0.5).var() / (size / 4) == pytest.approx(1, abs=0.02)


def test_no_estimator_depends_on_the_sampler_in_r(tmp_path):
    """Ours do not, so one that did in R would need to draw as `sample` does."""
    script = """
    library(rrcov); set.seed(1); X <- matrix(rt(240, 3), 80)
    fit <- function(call, kind) { suppressWarnings(set.seed(2, sample.kind = kind)); list(eval(call), runif(1)) }
    depends <- function(call) !identical(fit(call, "Rejection"), fit(call, "Rounding"))
    calls <- alist(robustbase::covMcd(X), CovMve(X), MASS::cov.rob(X), CovSest(X),
                   CovMMest(X), CovMrcd(X), PcaHubert(X, 2), PcaCov(X))
    stopifnot(depends(quote(sample(80))), !any(sapply(calls, depends)))
    """
    (tmp_path / "check.R").write_text(script)
    subprocess.run([RChoice().prepare() / "bin" / "Rscript", "--vanilla", tmp_path / "check.R"], check=True)


def test_a_shape_is_filled_by_columns():
    assert np.array_equal(RRandom(1).rnorm((3, 2), mean=[0, 10, 20]).T.ravel(), RRandom(1).rnorm(6, [0, 10, 20]))


def test_a_vector_gives_its_elements():
    assert RRandom(1).sample(["a", "b", "c"]).tolist() == ["abc"[i] for i in RRandom(1).sample(3)]
    assert RRandom(1).sample([10]).tolist() == [10]
    assert RRandom(1).sample([]).size == RRandom(1).rnorm(0).size == 0


@pytest.mark.parametrize(
    "duplicate",
    [
        copy.copy,
        copy.deepcopy,
        lambda rng: pickle.loads(pickle.dumps(rng)),
        lambda rng: RRandom.from_state(rng.state),
        lambda rng: RRandom.from_state(rng.state.astype(float).tolist()),
    ],
)
def test_a_duplicate_goes_on_from_the_same_place_by_itself(duplicate):
    rng = RRandom(3, "Rounding")
    rng.runif(700)
    other = duplicate(rng)
    assert np.array_equal(rng.sample(700), other.sample(700))


def test_a_word_that_r_shows_as_na_is_read():
    state = RRandom(1).state
    state[5] = -(2**31)
    assert np.array_equal(RRandom.from_state(np.where(state == -(2**31), np.nan, state)).state, state)


def test_a_zero_word_gives_a_uniform_above_zero():
    state = RRandom(1).state
    state[1], state[3] = 1, 0
    assert 0 < RRandom.from_state(state).runif(1)[0] < 2.0**-32


def test_an_object_lends_its_own_stream_and_an_integer_gets_a_new_one():
    rng = RRandom(5)
    assert stream_of(rng) is stream_of(rng)
    assert np.array_equal(stream_of(5), stream_of(rng))
    with pytest.raises(InputError, match="NumPy's generators"):
        stream_of(np.random.default_rng(1))


@pytest.mark.parametrize(
    ("state", "message"),
    [
        ([10407, 1, 2, 3, 4, 5, 6], "only R's default generator"),
        ([10203, *RRandom(1).state[1:]], "only R's default generator"),
        (RRandom(1).state[:-1], "626 integers"),
        ([10403, 900, *RRandom(1).state[2:]], "damaged"),
        ([10403, 624, *[0] * 624], "damaged"),
        ([0.5], "integers"),
        ([], "integers"),
    ],
)
def test_another_state_is_refused(state, message):
    with pytest.raises(InputError, match=message):
        RRandom.from_state(state)


@pytest.mark.parametrize(
    ("draw", "message"),
    [
        (lambda rng: setattr(rng, "sample_kind", "round"), "sample_kind must be"),
        (lambda rng: rng.runif(-1), "n must be"),
        (lambda rng: rng.runif(2, 1, 0), "min must not be above max"),
        (lambda rng: rng.runif(6, [0, 2], [1, 3, 3]), "min must not be above max"),
        (lambda rng: rng.rnorm(2, sd=[1, -1]), "sd must be finite and not negative, not -1"),
        (lambda rng: rng.rnorm(2, np.nan), "mean must be finite"),
        (lambda rng: rng.rnorm(2, []), "mean is empty"),
        (lambda rng: rng.rexp(2, 0), "rate must be"),
        (lambda rng: rng.rgamma(2, 1, rate=2, scale=2), "not both"),
        (lambda rng: rng.rt(2, 0), "df must be positive"),
        (lambda rng: rng.rbinom(2, 2.5, 0.5), "size must be a whole number"),
        (lambda rng: rng.rbinom(2, 2, 1.5), "prob must be from 0 to 1"),
        (lambda rng: rng.sample(3, 4), "without replacement"),
        (lambda rng: rng.sample(0, 1, True), "nothing to draw"),
        (lambda rng: rng.sample(3, 2, prob=[1, 0, 0]), "only 1 positive"),
        (lambda rng: rng.sample(3, 2, prob=[1, 1]), "prob must have 3 values"),
        (lambda rng: rng.sample(np.eye(3)), "to draw rows"),
        (lambda rng: rng.mvrnorm(2, [0, 0], np.eye(3)), "2 by 2"),
        (lambda rng: rng.mvrnorm(2, [0, 0], [[1, 2], [2, 1]]), "positive semidefinite"),
        (lambda rng: rng.mvrnorm(2, [0, 0], [[1, 0.5], [0, 1]]), "symmetric"),
    ],
)
def test_a_bad_argument_is_named_and_draws_nothing(draw, message):
    rng = RRandom(1)
    with pytest.raises(InputError, match=message):
        draw(rng)
    assert np.array_equal(rng.state, RRandom(1).state)
