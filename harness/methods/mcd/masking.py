"""Confirming the safeguard against masking: R's search must be masked, and R from our subset must give our answer."""

from dataclasses import replace

import numpy as np

from harness.model.equivalents import Equivalent
from harness.model.fields import STREAM
from harness.model.trial import Trial

LEAST_GROUP = 10  # rows
CLEARLY_OUT = 1.5  # times the cut-off
ALIGNED = 1.5  # times the largest eigenvalue that directions at random reach (Marchenko and Pastur)


def from_our_subset(trial: Trial) -> Equivalent | None:
    """R's C-steps from the subset with which the safeguard took over."""
    answer, case = trial.candidate_fields, trial.case
    if not answer.get("unmasked"):
        return None
    options = case.options | {"nsamp": "deterministic", "start": answer["subset"].tolist()}
    return Equivalent(
        "R's answer when it starts from our subset",
        replace(case, options=options, twin=None, witness_of=None),
        lambda fields: {name: value for name, value in fields.items() if name != STREAM},
        defect="is masked by a group of outliers that none of its random starts avoids",
        is_binding=True,
    )


def needless_takeover(trial: Trial) -> str | None:
    """A merely better optimum must leave R's answer in place.

    R is masked if its subset holds a group of rows that lie clearly outside our estimate, along one direction.
    Scattered outliers of heavy tails point every way.
    """
    answer, reference = trial.candidate_fields, trial.reference_fields
    if not answer.get("unmasked") or answer.get("exact_fit") or "subset" not in reference:
        return None
    subset = reference["subset"]
    masking = subset[answer["distances"][subset] > CLEARLY_OUT * answer["cutoff"]]
    offsets = trial.case.data.values[masking] - answer["center"]
    if len(masking) >= LEAST_GROUP:
        deviations = np.sqrt(answer["covariance"].diagonal())
        whitened = np.linalg.solve(np.linalg.cholesky(answer["correlation"]), (offsets / deviations).T)
        directions = whitened / np.linalg.norm(whitened, axis=0)
        widest = np.linalg.norm(directions, 2) ** 2
        if widest > ALIGNED * (1 + np.sqrt(len(masking) / len(directions))) ** 2 or widest > len(masking) / 2:
            return None
    return "Our safeguard took over, but R's subset holds no group of outliers, so R's answer should have stayed."
