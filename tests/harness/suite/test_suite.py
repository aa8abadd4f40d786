import pytest

from harness.methods import all_methods, known_differences
from harness.sides import LiveR, Ours
from harness.suite.cases import all_cases, select
from harness.suite.run import run_cases

# Each input on which R is wrong, and what the harness must find there by itself.
R_IS_WRONG = {
    "covMcd/hard/times-1e-08/default": "exact fit is false",
    "covMcd/hard/mixed-units/default": "exact fit is false",
    "CovOgk/hard/times-1e-150/default": "R stops",
    "covMcd/hard/times-1e+150/nsamp": "R stops",
    "covMcd/hard/plus-1e9/default": "not finite",
    "covMcd/hard/row-1e12/default": "not finite",
    "covMcd/hard/cell-1e300/default": "no answer within",
    "CovOgk/hard/cell-1e300/default": "not finite",
    "covMcd/hard/one-column/minus-1e8": "contradicts its own answer",
    "covMcd/hard/one-column/plain/nsamp": "contradicts its own answer",
    "hard/few-rows-7x5": "negative variance",
    "hard/few-rows-9x5": "negative variance",
    "hard/few-rows-8x4": "negative variance",
}
# Inputs on which R is not to blame, with the verdict and the name of its rule or code.
NO_DEFECT = {
    "covMcd/hard/51-equal/default": ("departure", "tied_columns"),
    "CovOgk/hard/60-equal": ("departure", "tied_columns"),
    "covMcd/hard/60-on-a-plane/default": ("departure", "relations"),
    "covMcd/hard/with-a-total/default": ("departure", "relations"),
    "covMcd/hard/masked-1000x30/default": ("departure", "group"),
    "PcaCov/data/SiegelsEx/default": ("departure", "tied_columns"),
    "varimax/loadings/two-clusters/default": ("departure", "finished_rotation"),
    "PcaCov/hard/units-1e-6-to-1e6/estimator=pearson": ("known_difference", "rounding_in_r"),
    "PcaCov/hard/thin-direction/estimator=pearson": ("known_difference", "rounding_in_r"),
    "olive_hawkins/olive_hawkins/hard/cell-1e300": ("known_difference", "limit_of_plain_r"),
}
BOTH_REFUSE = {
    "covMcd/hard/one-column/7-of-10-equal": "every column is tied",
    "covMcd/hard/zeros-3x2/default": "at least 4 rows",
    "covMcd/hard/square-5x5/default": "at least 7 rows",
}
OTHERS_ARE_WRONG = (
    "hard/clean-250x2/",
    "hard/heavy-tails",
    "hard/masked-1000x30/as_r",
    "hard/gaussian-60x30",
)
SAMPLE = (
    "/hard/",
    "/wood/",
    "/SiegelsEx/",
    "data/milk/scale=qn",
    "covMcd/data/possum.mat",
    "/tied/integers/*x2",
    "/9x3/1/",
    "PcaCov/data/alcohol/estimator=olive_hawkins",
    "PcaCov/grid/*x2/",
    "CovMve/tied/five-levels/",
    "CovSest_rocke/tied/five-levels/700x3",
    "/two-clusters/",
)


@pytest.fixture(scope="module")
def suite(r):
    return all_cases(r)


@pytest.fixture(scope="module")
def records(suite):
    cases = [case for case in select(suite, (), SAMPLE, {}) if "wide" not in case.id]
    return run_cases(cases, Ours(is_thorough=True), LiveR())


def matching(records, part):
    found = [record for record in records if part in record.id]
    assert found
    return found


def test_the_suite_covers_every_reference(suite):
    assert len(suite) >= 1000
    assert {case.reference.name for case in suite} == {r.name for e in all_methods().values() for r in e.references}
    assert len(select(suite, ["mcd"], ["/paper/*/default/"], {})) == 1000


def test_an_id_selects_its_case_alone(suite):
    id = "mcd/covMcd/grid/22x2/default/seed=2147483647"
    assert [case.id for case in select(suite, (), [id], {})] == [id]


def test_nothing_fails(records):
    assert [(r.id, r.reason) for r in records if r.verdict in ("mismatch", "error") or r.unconfirmed] == []


@pytest.mark.parametrize("part", R_IS_WRONG)
def test_the_harness_shows_where_r_is_wrong(records, part):
    (record,) = matching(records, part)
    assert record.verdict == "reference_defect"
    assert R_IS_WRONG[part] in record.reason


@pytest.mark.parametrize("part", NO_DEFECT)
def test_r_is_not_blamed_for_our_rules_or_for_rounding(records, part):
    (record,) = matching(records, part)
    assert (record.verdict, record.known_difference or record.departures[0]) == NO_DEFECT[part]


def test_our_plain_r_is_never_a_defect_of_rs(records):
    assert [record.id for record in records if record.verdict == "reference_defect" and not record.independent] == []


@pytest.mark.parametrize("part", BOTH_REFUSE)
def test_a_refusal_by_both_sides_shows_both_messages(records, part):
    (record,) = matching(records, part)
    assert (record.verdict, record.reason.startswith("R"), BOTH_REFUSE[part] in record.reason) == (
        "both_refuse",
        True,
        True,
    )


@pytest.mark.parametrize("part", OTHERS_ARE_WRONG)
def test_input_that_breaks_other_implementations_matches_r(records, part):
    assert {record.verdict for record in matching(records, part)} == {"match"}


def test_every_known_difference_still_occurs(records):
    seen = {record.known_difference for record in records}
    assert set(known_differences()) - seen == {"older_consistency_factor"}  # which needs the older R
