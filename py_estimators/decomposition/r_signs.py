"""The signs that PcaHubert gives its components. This is here only to reproduce R.

Its last decomposition has no rule for signs, so they are whatever LAPACK returns in the coordinates that R has reached.
Each earlier PCA makes the largest entry of every axis positive, in the coordinates of the one before.
"""

import math

import numpy as np

from py_estimators.decomposition.eigen import oriented
from py_estimators.decomposition.span import Axes, Span, classical_axes
from py_estimators.kernels.buffers import Doubles

_MOST_STEPS = 100
_SETTLED = 1e-12  # a change in the determinant, in the data's units


def first_axes(span: Span) -> Doubles:
    """The classical components of all rows, in the span's coordinates."""
    axes = classical_axes(span.rows, span.resolution).vectors
    lifted = span.basis.lift(axes)
    return axes * np.sign((lifted * oriented(lifted)).sum(axis=0))


def signs_after_projection(span: Span, axes: Axes, h: int, covariance: Doubles, components: Doubles) -> Doubles:
    """For the components of an MCD of the scores on the `axes`. R first turns those by C-steps."""
    from scipy.linalg import eigh

    first, k = first_axes(span), len(covariance)
    frame = axes.vectors.T @ first @ oriented(first.T @ axes.vectors)
    scores, values = (span.rows - axes.mean) @ axes.vectors @ frame, axes.values[:k]
    for _ in range(_MOST_STEPS):
        step = classical_axes(scores[(scores**2 @ (1 / values)).argsort(kind="stable")[:h]], 0.0)
        if len(step.values) < k:
            break
        turn, change = oriented(step.vectors), abs(step.values.prod() - values.prod())
        frame, scores, values = frame @ turn, (scores - step.mean) @ turn, step.values
        if change == 0 or math.log(change) + 2 * k * math.log(span.centred.unit) < math.log(_SETTLED):
            break
    return agreement(components, frame @ eigh(frame.T @ covariance @ frame, driver="evr")[1][:, ::-1])


def agreement(components: Doubles, vectors: Doubles) -> Doubles:
    """The signs that make the components point as the first of these vectors do."""
    return np.where((components * vectors[:, : components.shape[1]]).sum(axis=0) < 0, -1.0, 1.0)
