"""From estimated correlation matrices to ψ and the other scores, a stack at a time. R/study.R is its twin."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from harness.model.fields import Fields
from harness.study.records import AGGREGATES, SCORES
from harness.study.spec import Study, StudyScore
from py_estimators import principal_loadings, psi, varimax
from py_estimators.decomposition.eigen import as_loadings, count_components, principal_axes
from r_bridge import RChoice, session

_NEAR_ONE = 1 - 1e-12  # keeps Fisher's z of an exact fit finite
_R_SECONDS = 600.0


@dataclass(frozen=True, eq=False)
class Target:
    """What estimates are scored against."""

    truth: np.ndarray
    k: int | float | str
    references: dict[str, np.ndarray]  # of ψ, by rotation
    varimax_as_r: bool = False

    @classmethod
    def of(cls, study: Study) -> Self:
        truth, as_r = study.correlation.full(), bool(study.varimax_as_r)
        if study.correlation.blocks:
            blocks = study.correlation.membership()
            return cls(truth, study.k, {"varimax": blocks, "none": blocks}, as_r)
        loadings = principal_loadings(truth, k=count_components(np.linalg.eigvalsh(truth)[::-1], study.k))
        return cls(truth, study.k, {"varimax": np.abs(varimax(loadings, as_r=as_r)), "none": np.abs(loadings)}, as_r)


def _fisher(correlations: np.ndarray) -> np.ndarray:
    rows, columns = np.triu_indices(correlations.shape[-1], 1)
    pairs = np.ascontiguousarray(correlations[..., rows, columns])  # so that sums have one order for any stack
    return np.arctanh(np.clip(pairs, -_NEAR_ONE, _NEAR_ONE))


def _score_correlations(correlations: np.ndarray, target: Target) -> np.ndarray:
    truth, p = target.truth, len(target.truth)
    true_values = np.linalg.eigvalsh(truth)[::-1]
    values, vectors = principal_axes(correlations)
    counts = np.array([count_components(row, target.k) for row in values])
    scores = np.empty((len(correlations), len(SCORES)))
    scores[:, SCORES.index("k")] = counts
    scores[:, SCORES.index("eigenvalue_error")] = np.square(values - true_values).mean(axis=1)
    scores[:, SCORES.index("fisher_error")] = np.square(_fisher(correlations) - _fisher(truth)).mean(axis=1)
    for k in set(counts.tolist()):
        these = counts == k
        kept = np.ascontiguousarray(vectors[these, :, :k])
        unexplained = p - (kept * (truth @ kept)).sum(axis=(1, 2))
        scores[these, SCORES.index("prediction_error")] = unexplained / true_values[k:].sum() - 1 if k < p else 0
        unrotated = as_loadings(values[these], kept, k, None)
        for rotation, reference in target.references.items():
            loadings = unrotated if rotation == "none" else varimax(unrotated, as_r=target.varimax_as_r)
            for aggregate in AGGREGATES:
                scores[these, SCORES.index(f"psi_{rotation}_{aggregate}")] = psi(
                    loadings, reference, aggregate=aggregate
                )
    return scores


def _by_matrix(scatters: np.ndarray, scores_of: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
    """Apply `scores_of` to the stack of those matrices that have a correlation matrix. The others get NaN."""
    usable = np.isfinite(scatters).all(axis=(-2, -1)) & (np.einsum("...ii->...i", scatters) > 0).all(axis=-1)
    scores = np.full((*usable.shape, len(SCORES)), np.nan)
    if usable.any():
        scores[usable] = scores_of(scatters[usable])
    scores[~np.isfinite(scores).all(axis=-1)] = np.nan  # R's broken estimates can overflow
    return scores


def score(scatters: np.ndarray, target: Target) -> np.ndarray:
    """SCORES for each matrix, along a last axis. None depends on another, so batches can be cut anywhere."""

    def scores_of(stack: np.ndarray) -> np.ndarray:
        deviations = np.sqrt(np.einsum("bii->bi", stack))
        return _score_correlations(stack / (deviations[:, :, None] * deviations[:, None, :]), target)

    return _by_matrix(scatters, scores_of)


def own_scores(scores: list[StudyScore], fields: Fields, scatter: np.ndarray, truth: np.ndarray) -> list[float]:
    """The user's scores of one answer, which always has a `correlation` for them. NaN if there is no answer."""
    deviations = np.sqrt(np.abs(scatter.diagonal()))
    if not (np.isfinite(scatter).all() and deviations.all()):
        return [np.nan] * len(scores)
    fit = {**fields, "correlation": scatter / np.outer(deviations, deviations)}
    return [float(each.function.function(copy.deepcopy(fit), truth.copy())) for each in scores]


def score_in_r(scatters: np.ndarray, target: Target, choice: RChoice) -> tuple[np.ndarray, float]:
    """As `score`, with the seconds that R took."""
    seconds = 0.0

    def scores_of(stack: np.ndarray) -> np.ndarray:
        nonlocal seconds
        reply = session(choice).call("study_scores", scatters=stack, time_limit=_R_SECONDS, **vars(target))
        seconds = reply.seconds
        return reply.values["scores"]

    return _by_matrix(scatters, scores_of), seconds
