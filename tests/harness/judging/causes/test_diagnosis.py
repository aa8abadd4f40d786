"""Faults are planted in an MCD and an OGK written out here, and judged against live R."""

import itertools

import numpy as np
import pytest
from scipy.stats import chi2

from harness.judging import causes
from harness.judging.judge import judge
from harness.methods import make_case
from harness.model.case import Dataset
from harness.model.fields import to_fields
from harness.sides import Candidate, LiveR
from harness.suite.run import run_cases
from py_estimators import mcd, ogk, olive_hawkins, pearson, spearman
from py_estimators.covariance.mcd.factors import alpha_for_size, small_sample_factors
from r_bridge import RChoice

N, P = 300, 5
X = np.random.default_rng(3).standard_t(3, size=(N, P)) * [1e-3, 1, 10, 1, 1e3]
H = (N + P + 1) // 2

# Each fault, and the cause that must be named for it.
FAULTS = {
    "h + 1": "subset_size",
    "few starts": "other_optimum",
    "raw divisor h": "raw_divisor",
    "no raw consistency": "raw_consistency",
    "no raw small-sample": "raw_small_sample",
    "raw reported bare": "raw_report",
    "reweight at 0.9": "reweighting_cutoff",
    "median-scaled cut-off": "cutoff_scaling",
    "no reweighting": "reweighting",
    "divisor m": "divisor",
    "no consistency": "consistency",
    "older consistency": "older_consistency_factor",
    "no small-sample": "small_sample",
    "unsquared distances": "squared_distances",
    "flag at 0.999": "outlier_cutoff",
    "flag by weights": "flag_source",
}
# Pairs that set one thing twice, or where the first removes the code that the second is in.
CLASHES = [
    {"no consistency", "older consistency"},
    {"flag at 0.999", "flag by weights"},
    *({"no reweighting", fault} for fault in ("divisor m", "no consistency", "older consistency", "no small-sample")),
    *({"no reweighting", fault} for fault in ("reweight at 0.9", "median-scaled cut-off", "flag by weights")),
]
PAIRS = [pair for pair in itertools.combinations(FAULTS, 2) if set(pair) not in CLASHES]


def explain(data, candidate, reference, name="covMcd"):
    return causes.explain(make_case(name, Dataset("X", data)), candidate, reference)


def c(share):
    return share / chi2.cdf(chi2.ppf(share, P), P + 2)


def distances(center, covariance):
    return np.einsum("ij,ji->i", X - center, np.linalg.solve(covariance, (X - center).T))


def faulty_mcd(*faults):
    h = H + ("h + 1" in faults)
    subset = mcd(X, alpha=alpha_for_size(h, N, P), nsamp=1 if "few starts" in faults else 500).subset
    raw_small, small = small_sample_factors(N, P, 0.5)
    raw_center, bare = X[subset].mean(0), np.cov(X[subset].T, ddof="raw divisor h" not in faults)
    raw = (
        bare
        * (1 if "no raw consistency" in faults else c(h / N))
        * (1 if "no raw small-sample" in faults else raw_small)
    )
    raw_distances = distances(raw_center, raw)
    cutoff = chi2.ppf(0.9 if "reweight at 0.9" in faults else 0.975, P)
    if "median-scaled cut-off" in faults:
        cutoff *= np.median(raw_distances) / chi2.ppf(0.5, P)
    kept = raw_distances < cutoff
    center, covariance = X[kept].mean(0), np.cov(X[kept].T, ddof="divisor m" not in faults)
    covariance *= 1 if "no consistency" in faults else c(kept.mean() if "older consistency" in faults else 0.975)
    covariance *= 1 if "no small-sample" in faults else small
    if "no reweighting" in faults:
        center, covariance = raw_center, raw
    final = distances(center, covariance)
    flags = final >= chi2.ppf(0.999 if "flag at 0.999" in faults else 0.975, P)
    return {
        "h": h,
        "subset": subset,
        "raw_center": raw_center,
        "raw_covariance": bare if "raw reported bare" in faults else raw,
        "raw_distances": raw_distances,
        "weights": kept,
        "center": center,
        "covariance": covariance,
        "distances": np.sqrt(final) if "unsquared distances" in faults else final,
        "outliers": ~kept if "flag by weights" in faults else flags,
    }


@pytest.fixture
def diagnose(r):
    def diagnose(candidate, reference="covMcd", data=X, answers={}):  # noqa: B006 (a cache)
        key = (reference, data.tobytes())
        if key not in answers:
            answers[key] = r.call(f"fit_{reference}", X=data, seed=1, options={}).values
        answer = {name: value for name, value in answers[key].items() if name != "call"}
        return explain(data, to_fields(candidate), answer, reference)

    return diagnose


def codes(explanation):
    return {cause.code for cause in explanation.causes}


def test_the_fault_free_version_has_nothing_to_explain(diagnose):
    assert diagnose(faulty_mcd()).first_stage is None


@pytest.mark.parametrize("faults", [(fault,) for fault in FAULTS] + PAIRS, ids=" and ".join)
def test_planted_faults_are_named(diagnose, faults):
    explanation = diagnose(faulty_mcd(*faults))
    assert codes(explanation) == {FAULTS[fault] for fault in faults}
    assert explanation.explained
    assert explanation.error_after < 1e-10 < explanation.error_before


@pytest.mark.parametrize(
    ("fault", "stage"),
    [
        ("h + 1", "h"),
        ("few starts", "subset"),
        ("raw divisor h", "raw estimate"),
        ("reweight at 0.9", "weights"),
        ("divisor m", "final estimate"),
        ("flag at 0.999", "flags"),
    ],
)
def test_the_first_stage_that_differs(diagnose, fault, stage):
    assert diagnose(faulty_mcd(fault)).first_stage == stage


def test_it_says_whose_optimum_is_better(diagnose):
    assert "the reference's is better" in diagnose(faulty_mcd("few starts")).summary
    worse = to_fields(mcd(X, nsamp=1))
    assert "the candidate's is better" in explain(X, to_fields(mcd(X)), worse).summary


@pytest.mark.parametrize("fault", ["divisor m", "older consistency", "no small-sample", "no reweighting"])
def test_the_final_estimate_alone_is_enough(diagnose, fault):
    fields = faulty_mcd(fault)
    explanation = diagnose({name: fields[name] for name in ("center", "covariance")})
    assert (codes(explanation), explanation.explained) == ({FAULTS[fault]}, True)


def test_another_h_is_tried_where_no_subset_is_offered(diagnose):
    explanation = diagnose({"raw_center": faulty_mcd("h + 1")["raw_center"]})
    assert (codes(explanation), explanation.explained) == ({"subset_size"}, True)


def test_the_subset_is_recovered_from_the_raw_estimate(diagnose):
    fields = faulty_mcd("few starts", "h + 1")
    explanation = diagnose({name: fields[name] for name in ("raw_center", "raw_covariance", "covariance")})
    assert (codes(explanation), explanation.explained) == ({"other_optimum", "subset_size"}, True)


UNKNOWN = {
    "times 1.07": lambda S: S * 1.07,
    "one entry": lambda S: S * (1 + 1e-8 * (np.arange(P * P) == 0).reshape(P, P)),
    "shrinkage": lambda S: 0.9 * S + 0.1 * np.diag(np.diag(S)),
    "NaN": lambda S: S * np.nan,
}


@pytest.mark.parametrize("spoil", UNKNOWN.values(), ids=UNKNOWN)
@pytest.mark.parametrize("known", [(), ("divisor m",), ("raw divisor h",)])
def test_a_fault_outside_the_catalogue_is_unexplained(diagnose, spoil, known):
    fields = faulty_mcd(*known)
    explanation = diagnose(fields | {"covariance": spoil(fields["covariance"])})
    assert not explanation.explained
    assert "No cause in our catalogue" in explanation.summary
    assert codes(explanation) == ({"raw_divisor"} if "raw divisor h" in known else set())


def test_an_unknown_factor_is_measured(diagnose):
    assert "times 1.07." in diagnose({"covariance": faulty_mcd()["covariance"] * 1.07}).summary


def test_a_wrong_shape_and_a_nan_are_named(diagnose):
    assert "center has the shape (1, 5); in the reference, (5,)" in diagnose({"center": X[:1]}).summary
    assert "a NaN or an infinity in: center" in diagnose({"center": X[0] * np.nan}).summary


def test_it_says_where_no_cause_is_tested():
    explanation = explain(X, {"eigenvalues": np.ones(P)}, {"eigenvalues": np.full(P, 2.0)}, "PcaCov")
    assert "No cause is tested for pca" in explanation.summary


@pytest.mark.parametrize("seed", [0, 5])
def test_a_missing_factor_goes_before_a_cut_off_that_fits_by_chance(seed):
    data = np.random.default_rng(seed).standard_t(3, size=(50, 8))
    fit = to_fields(mcd(data, correction=False))
    offered = {name: fit[name] for name in ("subset", "weights", "center", "covariance")}
    explanation = explain(data, offered, to_fields(mcd(data)))
    assert codes(explanation) == {"raw_small_sample", "small_sample"}
    assert [cause.is_guess for cause in explanation.causes] == [True, False]


def test_across_cases_one_set_of_conventions_explains_min_cov_det(samples):
    cases = [make_case("covMcd", data) for data in (*samples.classic, *samples.few[2:])]
    records = run_cases(cases, Candidate("sklearn.covariance:MinCovDet"), LiveR(), workers=1)
    assert all(record.cause.explained for record in records)
    named = {cause.code for record in records for cause in record.cause.causes}
    in_its_source = {"raw_divisor", "divisor", "raw_small_sample", "small_sample", "pseudo_inverse"}
    assert {"divisor", "raw_small_sample"} <= named <= in_its_source | {"subset_size", "other_optimum"}


def test_incomplete_rows_do_not_hide_the_cause(diagnose):
    data = X.copy()
    data[[0, 7], 1] = np.nan
    with pytest.warns(UserWarning):
        fit = mcd(data, convention="robustbase-0.95")
    assert codes(diagnose(fit, data=data)) == {"older_consistency_factor"}


@pytest.mark.parametrize(
    ("fit", "reference", "expected"),
    [
        (lambda: ogk(X, scale="mad"), "CovOgk", {"scale"}),
        (lambda: ogk(X, scale="qn", beta=0.975), "covOGK", {"scale", "reweighting_cutoff"}),
        (lambda: ogk(X, n_iter=1), "CovOgk", {"n_iter"}),
        (lambda: olive_hawkins(X, variant="rmvn"), "olive_hawkins", {"variant"}),
        (lambda: {"covariance": pearson(X).covariance * (N - 1) / N}, "pearson", {"divisor"}),
    ],
)
def test_other_estimators(diagnose, fit, reference, expected):
    explanation = diagnose(fit(), reference)
    assert (codes(explanation), explanation.explained) == (expected, True)


def test_ties_ranked_in_row_order(diagnose):
    tied = np.round(X / X.std(0))
    ranks = tied.argsort(0, kind="stable").argsort(0)
    assert codes(diagnose(spearman(ranks), "spearman", tied)) == {"ranks"}


@pytest.mark.parametrize(
    ("data", "options"),
    [(X[:, :1], {}), (X, {"reweight": False}), (np.random.default_rng(0).standard_t(4, size=(120_000, 9)), {})],
    ids=["one column", "raw only", "search cut short"],
)
def test_where_r_changes_course(data, options):
    def uncorrected(X, seed, reweight=True):
        return mcd(X, seed=seed, reweight=reweight, correction=False)

    cause = judge(make_case("covMcd", Dataset("t", data), options), Candidate(uncorrected), LiveR()).cause
    assert cause.explained
    assert {"raw_small_sample"} <= {found.code for found in cause.causes} <= {"raw_small_sample", "small_sample"}


def test_an_older_robustbase_shows_its_factor():
    case = make_case("covMcd", Dataset("t", X))
    cause = judge(case, LiveR(RChoice(robustbase="0.95")), LiveR()).cause
    assert ([found.code for found in cause.causes], cause.explained) == (["older_consistency_factor"], True)
