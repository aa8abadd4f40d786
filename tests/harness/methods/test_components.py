"""No tolerance or equivalent problem of the PCA methods excuses a planted fault."""

from dataclasses import replace

import numpy as np
import pytest

from harness.evidence.rounding import ROUNDING_DECIDES
from harness.judging.judge import judge
from harness.methods import method_named
from harness.methods.components.common import other_case
from harness.model.trial import Trial
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours
from py_estimators.decomposition import flags, pursuit, result, span, wide


def verdict(samples, name, part_of_id):
    case = next(case for case in method_named(name).own_cases(samples) if part_of_id in case.id)
    return judge(case, Ours(), LiveR())


@pytest.mark.parametrize(
    ("name", "part_of_id"),
    [
        ("robpca", "hbk-times-1e-8"),
        ("spherical_pca", "hbk-times-10/default"),
        ("spherical_pca", "hbk-with-a-total"),
        ("pursuit_pca", "PcaProj/hard/hbk-with-two-constants"),
        ("pursuit_pca", "PcaGrid/data/octane-spectra/k=2,standardize=True"),
        ("classical_pca", "one-column"),
    ],
)
def test_where_r_is_wrong_only_the_right_eigenvalues_are_confirmed(samples, monkeypatch, name, part_of_id):
    right = verdict(samples, name, part_of_id)
    assert right.verdict in (Verdict.REFERENCE_DEFECT, Verdict.DEPARTURE) and right.passes
    variances = span.Span.variances
    monkeypatch.setattr(span.Span, "variances", lambda self, values: variances(self, values) * 1.0001)
    assert not verdict(samples, name, part_of_id).passes


@pytest.mark.parametrize(("part_of_id", "shift"), [("25x60/k=3", 1e-4), ("25x60/k=2,scale=qn,exact_center", 1e-8)])
def test_a_centre_off_the_spatial_median_is_a_mismatch(samples, monkeypatch, part_of_id, shift):
    locate = pursuit.locate
    monkeypatch.setattr(pursuit, "locate", lambda *arguments: (locate(*arguments)[0] + shift, -1))
    assert verdict(samples, "pursuit_pca", part_of_id).verdict is Verdict.MISMATCH


def test_as_many_outliers_as_h_leaves_out_are_set_aside_where_they_inflate_rs_fit(samples):
    cases = [case for case in method_named("robpca").own_cases(samples) if "five-of-30" in case.id]
    judgements = [judge(case, Ours(), LiveR()) for case in cases[:6]]
    assert all(each.passes for each in judgements) and any("group" in each.departures for each in judgements)


def test_a_sign_is_excused_only_if_rounding_changes_it_in_r(samples):
    whole = next(case for case in method_named("robpca").own_cases(samples) if "five-of-30/5/times-0.1" in case.id)
    trial = Trial.run(other_case(whole, whole.data.values[5:], "part", as_r=True), Ours(), LiveR())
    of_r = trial.reference_fields
    unsteady = next(each["signs"] for each in trial.nudged_answers(300) if (each["signs"] != of_r["signs"]).any())

    def excuse(**fields):
        outcome = replace(trial.candidate_outcome, fields=trial.candidate_fields | fields)
        return ROUNDING_DECIDES.demonstrate(replace(trial, candidate_outcome=outcome))

    assert excuse(signs=unsteady)
    assert not excuse(signs=-of_r["signs"])
    assert not excuse(signs=unsteady, eigenvalues=1.0001 * of_r["eigenvalues"])


def test_components_may_have_either_sign(samples, monkeypatch):
    monkeypatch.setattr(span, "oriented", np.negative)
    assert verdict(samples, "robpca", "25x60/k=2").departures == ("calibrated_flags",)


def _other_flags(monkeypatch):
    flags_by = result.flags_by
    monkeypatch.setattr(
        result, "flags_by", lambda sample, distances, *more: flags_by(sample, _halved(distances), *more)
    )


def _halved(distances):
    return distances / 2 if isinstance(distances, np.ndarray) else distances  # R's flags come from a tuple


def _another_count(monkeypatch):
    monkeypatch.setattr(wide, "count_for_wide_data", lambda span: 4)


def _other_contributions(monkeypatch):
    contributions = flags.Gauge.contributions
    monkeypatch.setattr(flags.Gauge, "contributions", lambda *arguments: contributions(*arguments) * 1.001)


@pytest.mark.parametrize("fault", [_other_flags, _another_count, _other_contributions])
def test_the_rules_for_wide_data_excuse_no_fault(samples, monkeypatch, fault):
    right = verdict(samples, "classical_pca", "60x400/default")
    assert set(right.departures) == {"calibrated_flags", "few_components"} and right.passes
    fault(monkeypatch)
    assert verdict(samples, "classical_pca", "60x400/default").verdict is Verdict.MISMATCH
