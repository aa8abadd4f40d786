"""The estimators' options and sizes at their limits, and the tables and thresholds that reproduce R."""

import inspect
import math

import numpy as np
import pytest
from numpy.testing import assert_allclose

import py_estimators as pe
from py_estimators.covariance import loss
from py_estimators.covariance.mcd import factors

X = np.random.default_rng(0).normal(size=(40, 5))
PUBLIC = [getattr(pe, name) for name in pe.__all__ if inspect.isfunction(getattr(pe, name))]


def is_accepted(function, *arguments, **options):
    try:
        function(*arguments, **options)
    except pe.InputError:
        return False
    return True


@pytest.mark.parametrize("function", PUBLIC)
def test_every_seed_is_1_and_nothing_is_as_in_r_by_default(function):
    defaults = {name: parameter.default for name, parameter in inspect.signature(function).parameters.items()}
    assert (defaults.get("seed", 1), defaults.get("as_r", False)) == (1, False)


@pytest.mark.parametrize(
    ("function", "name", "accepted", "refused"),
    [
        (pe.mcd, "alpha", [0.5, 1], [0.49, 1.01]),
        (pe.mcd, "group_size", [2], [1]),
        (pe.mcd, "max_groups", [2], [1]),
        (pe.mve, "alpha", [0.5, 1], [0.49, 1.01]),
        (pe.mve, "nsamp", [1], [0]),
        (pe.mrcd, "alpha", [0.5, 1], [0.49, 1.01]),
        (pe.mrcd, "rho", [0], [-0.01, 1]),
        (pe.ogk, "beta", [0.5], [0, 1]),
        (pe.ogk, "n_iter", [1], [0, 1001]),
        (pe.olive_hawkins, "n_steps", [0, 10_000], [-1, 10_001]),
        (pe.cov_rob, "h", [2, 39], [1, 40]),
        (pe.s_estimate, "breakdown", [0.001, 0.5], [0, 0.51]),
        (pe.mm_estimate, "breakdown", [0.001, 0.5], [0, 0.51]),
        (pe.mm_estimate, "efficiency", [0.5, 0.999], [0.49, 1]),
        (pe.m_estimate, "breakdown", [0.001, 0.5], [0, 0.51]),
        (pe.m_estimate, "rejection", [1e-6, 0.4], [0, 0.41]),
        (pe.m_estimate, "nsamp", [1], [0]),
        (pe.stahel_donoho, "beta", [0.51], [0.5, 1]),
        (pe.stahel_donoho, "n_directions", [1000], [999]),
    ],
)
def test_an_option_has_its_range(function, name, accepted, refused):
    assert all(is_accepted(function, X[:, :1], **{name: value}) for value in accepted)
    for value in refused:
        with pytest.raises(pe.InputError, match=f"{name} must"):
            function(X[:, :1], **{name: value})


@pytest.mark.parametrize("p", [1, 2, 5])
@pytest.mark.parametrize(
    ("function", "fewest"),
    [
        (pe.mve, lambda p: p + 2),
        (pe.cov_rob, lambda p: p + 2),
        (pe.ogk, lambda p: p + 2),
        (pe.m_estimate, lambda p: max(2 * p, p + 2)),
        (pe.s_estimate, lambda p: max(2 * p, p + 2)),
        (pe.olive_hawkins, lambda p: 2 * p + 1),
        (pe.stahel_donoho, lambda p: 2 * p + 1),
        (pe.spherical_pca, lambda p: 3),
        (lambda rows: pe.pearson(rows, missing="pairwise"), lambda p: 2),
    ],
)
def test_an_error_names_the_fewest_rows(function, fewest, p):
    with pytest.raises(pe.InputError, match=f"at least {fewest(p)} rows"):
        function(X[:1, :p])


@pytest.mark.parametrize(
    ("n", "p", "method"),
    [(1000, 4, "Stahel-Donoho"), (1000, 5, "Bisquare S"), (1000, 9, "Bisquare S"), (100, 10, "Rocke S")],
)
def test_the_choice_of_an_estimator_is_rrcovs(n, p, method):
    fit = pe.robust_covariance(np.random.default_rng(0).normal(size=(n, p)))
    assert (fit.method, fit.options.get("nsamp", 500)) == (method, 500)


def test_the_small_sample_factors_are_those_of_robustbase(in_r):
    sizes = [(n, p) for p in range(1, 11) for n in range(max(2 * p, p + 2), 2 * p + 9)]
    grid = [(n, p, alpha) for n, p in sizes for alpha in (0.5, 0.7, 0.95, 1)]
    script = (
        "apply(x, 1, function(g) c(robustbase::.MCDcnp2(g[2], g[1], g[3]), robustbase::.MCDcnp2.rew(g[2], g[1], g[3])))"
    )
    assert_allclose(np.ravel([factors.small_sample_factors(*each) for each in grid]), in_r(script, x=grid), rtol=1e-6)


@pytest.mark.parametrize(("n", "p"), [(20, 3), (21, 3), (50, 10)])
def test_every_size_of_a_subset_has_its_alpha(n, p):
    half = (n + p + 1) // 2
    sizes = [factors.subset_size(n, p, factors.alpha_for_size(h, n, p)) for h in range(n + 3)]
    assert sizes == np.clip(range(n + 3), half, n).tolist()


@pytest.mark.parametrize("p", [1, 3, 9])
@pytest.mark.parametrize("of", ["shape", "location"])
def test_the_tuning_of_an_efficiency_is_rrcovs_to_its_last_digits(in_r, p, of):
    script = f"rrcov::CovMMest(x, eff.shape = {str(of == 'shape').upper()})@c1"
    rows = np.random.default_rng(0).normal(size=(40, p))
    assert loss.Biweight.with_efficiency(p, 0.95, of).tuning == pytest.approx(in_r(script, x=rows)[0], rel=1e-12)


@pytest.mark.parametrize(("p", "most"), [(2, 22), (3, 17), (4, 15), (5, 14)])
def test_the_mcd_of_so_few_rows_draws_nothing(p, most):
    for n in (most, most + 1):
        stream = pe.RRandom(1)
        pe.mcd(X[:n, :p], seed=stream)
        assert (stream.runif(1) == pe.RRandom(1).runif(1)) == (n == most)


def test_cov_rob_tries_every_start_if_there_are_under_5000():
    for n in (32, 33):
        stream = pe.RRandom(1)
        pe.cov_rob(X[:n, :2], seed=stream)
        assert (stream.runif(1) == pe.RRandom(1).runif(1)) == (math.comb(n, 3) < 5000)
