"""What is kept of each fit."""

from dataclasses import dataclass
from itertools import product
from typing import Any

import numpy as np

from harness.model.verdicts import Verdict

ROTATIONS = ("varimax", "none")
AGGREGATES = ("rss", "sum")
READINGS = tuple(f"psi_{rotation}_{aggregate}" for rotation, aggregate in product(ROTATIONS, AGGREGATES))
OTHER_SCORES = ("prediction_error", "eigenvalue_error", "fisher_error")
SCORES = (*READINGS, *OTHER_SCORES, "k")
FORMS = ("final", "raw")  # the estimate after and before reweighting
SIDES = ("python", "r")
SCORE_TOLERANCE = 1e-8  # between the languages, absolute

# What is compared, in the order of computing. These lists are part of the checkpoint's format.
SCORE_STAGES = (
    *("fisher_error", "eigenvalue_error", "k", "prediction_error"),
    *("psi_none_rss", "psi_none_sum", "psi_varimax_rss", "psi_varimax_sum"),
)
MAPPED_STAGES = (
    *("subset", "raw_center", "raw_covariance", "raw_distances", "weights"),
    *("center", "covariance", "correlation", "distances", "outliers", *SCORE_STAGES),
)

UNCONFIRMED = "unconfirmed"  # in place of a stage: neither R nor anything else confirms Python's answer


def record_type(own_scores: int = 0) -> np.dtype:
    """The record of one fit.

    Scores are by form, and NaN where a side failed or the method has no raw form. `stage` is the first that differs.
    `errors` are by mapped stage, and NaN where nothing was compared. The user's scores come last, if there are any.
    """
    return np.dtype(
        [
            *((side, "<f8", (len(FORMS), len(SCORES))) for side in SIDES),
            ("verdict", "S16"),
            ("stage", "S20"),
            ("errors", "<f4", len(MAPPED_STAGES)),
            *((f"own_{side}", "<f8", (own_scores,)) for side in SIDES if own_scores),
        ]
    )


def has_failed(records: np.ndarray) -> np.ndarray:
    """Whether Python got no ψ."""
    return np.isnan(records["python"][..., 0, 0])


def is_unusual(records: np.ndarray) -> np.ndarray:
    """Whether a fit failed or differed, and so is shown in the report."""
    verdict = records["verdict"]
    differs = (verdict != Verdict.MATCH.encode()) & (verdict != Verdict.NOT_RUN.encode())
    return has_failed(records) | differs | (records["stage"] == UNCONFIRMED.encode())


@dataclass(frozen=True)
class Batch:
    """The results of consecutive replicates of one scenario."""

    scenario: str
    first: int
    records: np.ndarray  # of `record_type`: replicate by estimator
    cases: list[dict[str, Any]]  # a few fits in full
    seconds: dict[str, float]  # by side
