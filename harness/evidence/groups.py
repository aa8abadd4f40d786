"""Whether rows that an answer sets aside are a group beyond a gap, by the harness's own arithmetic."""

import numpy as np

from harness.evidence.implied import chi2

FEWEST = 5  # rows
# In standard deviations of the other rows. These are looser than the estimators' rule, whose direction is not known.
NEAREST, EMPTY = 2.5, 2.0
WIDE_COMPONENTS = 10


def why_no_group(X: np.ndarray, is_aside: np.ndarray) -> str | None:
    """What is wrong with setting these rows of a complete table aside.

    Each must be out along a direction that it shares with others, or far out by itself, and few of the other rows may
    lie just short of them.
    """
    if not max(FEWEST, len(X) / 20) <= np.count_nonzero(is_aside) <= len(X) / 2:
        return "they are too few or too many for a group"
    whitened = _whitened(X, ~is_aside)
    body, rest = whitened[~is_aside], whitened[is_aside]
    while len(rest):
        axis = _shared_direction(rest, body)
        along, body_along = rest @ axis, body @ axis
        spread = np.sqrt(np.mean(np.sort(body_along**2)[: len(body) * 19 // 20 + 1]) / 0.76)  # of 95% of a normal
        is_member = np.abs(along) > NEAREST * spread
        by_chance = np.sqrt(whitened.shape[1] / max(np.count_nonzero(is_member), 1))
        if not is_member.any() or np.median(np.abs(along[is_member])) < (NEAREST + 1 + by_chance) * spread:
            return f"{len(rest)} of them lie among the other rows"
        edge = np.quantile(np.abs(along[is_member]), 0.2)
        in_gap = np.count_nonzero((np.abs(body_along) < edge) & (np.abs(body_along) > edge - EMPTY * spread))
        if in_gap > 2 + np.count_nonzero(is_aside) / 10:
            return "no gap sets them apart"
        rest = rest[~is_member]
    return None


def _shared_direction(rest: np.ndarray, body: np.ndarray) -> np.ndarray:
    """The direction in which the rows point most, turned to tell them from the body as Fisher's discriminant does."""
    directions = rest / np.hypot.reduce(np.abs(rest), axis=1, keepdims=True)
    axis = np.linalg.svd(directions, full_matrices=False)[2][0]
    along = rest @ axis
    members = np.abs(along) >= np.median(np.abs(along)) / 2
    if np.count_nonzero(members) < FEWEST:
        return axis
    reach = np.median(np.abs(along[members]))
    rows = np.vstack([body, rest[members] * np.minimum(1, 2 * reach / np.abs(along[members]))[:, None]])
    target = np.append(np.zeros(len(body)), np.sign(along[members]))
    axis = np.linalg.lstsq(rows - rows.mean(axis=0), target - target.mean())[0]
    return axis / np.linalg.norm(axis)


def _whitened(X: np.ndarray, is_body: np.ndarray) -> np.ndarray:
    """The rows in coordinates in which the body, less its own far rows, has mean zero and unit covariance."""
    deviations = np.abs(X - np.median(X[is_body], axis=0))
    offsets = X - np.median(X[is_body], axis=0)
    if len(X) < 3 * X.shape[1]:
        axes = np.linalg.svd(offsets - offsets.mean(axis=0), full_matrices=False)[2]
        return _whitened(offsets @ axes[: min(len(X) // 5, WIDE_COMPONENTS)].T, is_body)
    spreads = np.quantile(deviations[is_body], 0.9, axis=0)
    offsets = offsets[:, spreads > 0] / spreads[spreads > 0]
    offsets /= np.maximum(np.abs(offsets).max(axis=1, keepdims=True) / 1e4, 1)
    kept = is_body
    for _ in range(5):
        mean = offsets[kept].mean(axis=0)
        _, lengths, axes = np.linalg.svd(offsets[kept] - mean, full_matrices=False)
        whitened = (offsets - mean) @ axes.T / lengths.clip(1e-8 * lengths[0]) * np.sqrt(np.count_nonzero(kept))
        kept = is_body & (np.square(whitened).sum(axis=1) < chi2(offsets.shape[1], 1 - 1e-6))
    return whitened
