"""Confirming the safeguard against masking: R must be masked, and must give our answer once it no longer can be."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.model.case import Case, Dataset
from harness.model.fields import STREAM, Fields, Unit
from harness.model.trial import Trial

LEAST_GROUP = 10  # rows
CLEARLY_OUT = 1.5  # times the cut-off
TOWARD = 1.5  # standard deviations: a row nearer the centre, in the direction of a group, is none of it
ALIGNED = 1.5  # times the largest eigenvalue that directions at random reach (Marchenko and Pastur)


def from_our_subset(trial: Trial) -> Iterator[Equivalent]:
    """R's C-steps from the subset with which the MCD's safeguard took over."""
    answer, case = trial.candidate_fields, trial.case
    if not answer.get("unmasked"):
        return
    options = case.options | {"nsamp": "deterministic", "start": answer["subset"].tolist()}
    yield Equivalent(
        "R's answer when it starts from our subset",
        replace(case, options=options, twin=None, witness_of=None),
        lambda fields: {name: value for name, value in fields.items() if name != STREAM},
    )


def needless_takeover(trial: Trial) -> str | None:
    """A merely better optimum must leave R's answer in place."""
    answer, reference = trial.candidate_fields, trial.reference_fields
    if not answer.get("unmasked") or answer.get("exact_fit") or "subset" not in reference:
        return None
    if _holds_a_group(trial, reference["subset"]):
        return None
    return "Our safeguard took over, but R's subset holds no group of outliers, so R's answer should have stayed."


def without_the_group(trial: Trial) -> Iterator[Equivalent]:
    """The same method on the rows that were not set aside."""
    answer, case = trial.candidate_fields, trial.case
    if "set_aside" not in answer:
        return
    others = np.delete(np.arange(len(case.data.values)), answer["set_aside"])
    data = Dataset(f"{case.data.name}/unmasked", case.data.values[others])
    yield Equivalent(
        f"R's answer without the group of {len(answer['set_aside'])} outliers",
        replace(case, data=data, twin=None, witness_of=None),
        partial(_with_the_group, case, others),
    )


def needlessly_set_aside(trial: Trial) -> str | None:
    """Only a group of outliers that R accepts may be set aside."""
    answer, reference = trial.candidate_fields, trial.reference_fields
    if "set_aside" not in answer or answer.get("exact_fit"):
        return None
    accepted = rows = answer["set_aside"]
    if "outliers" in reference:
        accepted = rows[reference["outliers"][rows] == 0]
    if not _holds_a_group(trial, accepted):
        return "We set rows aside, but they are no group of outliers that R accepts, so R's answer should have stayed."
    if strays := _count_strays(trial, rows):
        return f"We set aside {strays} regular rows, which lie neither beyond the cut-off nor toward the group."
    return None


TEXT = "leave out a group of outliers that R accepts"
FROM_OUR_SUBSET = Departure("masking", TEXT, from_our_subset, needless_takeover)
WITHOUT_THE_GROUP = Departure("masking", TEXT, without_the_group, needlessly_set_aside)


def _count_strays(trial: Trial, rows: np.ndarray) -> int:
    """How many of the rows are no outliers, and not out along the outliers' main direction either."""
    answer = trial.candidate_fields
    whitened = _whitened(trial.case.data.values[rows], answer["center"], answer["covariance"])
    is_outlier = answer["distances"][rows] >= answer["cutoff"]
    directions = whitened[:, is_outlier] / np.hypot.reduce(whitened[:, is_outlier], axis=0)
    axis = np.linalg.svd(directions, full_matrices=False)[0][:, 0]
    return int(np.count_nonzero(np.abs(axis @ whitened[:, ~is_outlier]) < TOWARD))


def _holds_a_group(trial: Trial, rows: np.ndarray) -> bool:
    """Whether enough of the rows lie clearly outside our estimate, along one direction.

    Scattered outliers of heavy tails point every way.
    """
    answer = trial.candidate_fields
    outside = rows[answer["distances"][rows] > CLEARLY_OUT * answer["cutoff"]]
    if len(outside) < LEAST_GROUP:
        return False
    whitened = _whitened(trial.case.data.values[outside], answer["center"], answer["covariance"])
    directions = whitened / np.linalg.norm(whitened, axis=0)
    widest = np.linalg.norm(directions, 2) ** 2
    return bool(widest > ALIGNED * (1 + np.sqrt(len(outside) / len(directions))) ** 2 or widest > len(outside) / 2)


def _whitened(rows: np.ndarray, center: np.ndarray, covariance: np.ndarray) -> np.ndarray:
    """The rows' offsets, as columns, in coordinates in which the covariance is the identity."""
    deviations = np.sqrt(covariance.diagonal())
    root = np.linalg.cholesky(covariance / deviations / deviations[:, None])
    return np.linalg.solve(root, ((rows - center) / deviations).T)


def _with_the_group(case: Case, others: np.ndarray, fields: Fields) -> Fields:
    """The answer for the other rows, with the group's rows given weight 0 and measured against it."""
    X, schema = case.data.values, case.method.schema
    group = np.delete(np.arange(len(X)), others)
    whole = {name: value for name, value in fields.items() if name != STREAM}
    for name, value in fields.items():
        if schema[name].unit is Unit.ROWS:
            whole[name] = others[value]
        elif schema[name].is_per_row:
            whole[name] = np.zeros(len(X), value.dtype)
            whole[name][others] = value
    for stage in ("", "raw_"):
        if f"{stage}distances" in whole:
            whitened = _whitened(X[group], fields[f"{stage}center"], fields[f"{stage}covariance"])
            whole[f"{stage}distances"][group] = np.square(whitened).sum(axis=0)
    whole["outliers"][group] = whole["distances"][group] >= fields["cutoff"]
    return whole | {"used": np.isfinite(X).all(axis=1)}
