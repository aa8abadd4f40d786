"""Rotation of loadings."""

from typing import Any, NamedTuple

import numpy as np

from py_estimators.core.departures import Rule, rules_for
from py_estimators.core.errors import InputError, check_flag, check_number
from py_estimators.core.inputs import as_array, as_doubles, warn
from py_estimators.core.labels import labels_of, with_labels
from py_estimators.decomposition.gradient_projection import inverted, oblimin_axes
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.varimax import varimax_rotations

ROTATIONS = (None, "varimax", "promax", "oblimin")
_PROMAX_POWER = 4

# GPArotation's first step and its stopping rule go by the gradient, which grows with the fourth power of the loadings.
# If their longest row is shorter than these lengths, its search stops early or at once; if longer, it overshoots.
_USUAL_LENGTHS = (0.5, 4.0)
_MAGNIFIED = 32
_MERGED = 1e-6  # the components have merged if their correlation matrix has an eigenvalue below this


class Rotation(NamedTuple):
    """What `varimax`, `promax` and `oblimin` return with ``full=True``. For a stack, each field is a stack.

    Attributes
    ----------
    loadings : ndarray or DataFrame of shape (p, k)
        The rotated loadings; after an oblique rotation, the pattern matrix.
    rotation_matrix : ndarray of shape (k, k)
        The given loadings times this matrix are the rotated ones.
    correlations : ndarray or DataFrame of shape (k, k)
        Between the rotated components; GPArotation's `Phi`. ``loadings @ correlations`` is the structure matrix.
    """

    loadings: Any
    rotation_matrix: Doubles
    correlations: Any


def as_stack(name: str, matrices: Any) -> Doubles:
    """A matrix or a stack of them, as a three-dimensional array of finite doubles."""
    array = as_doubles(as_array(matrices, name), name)
    if array.ndim not in (2, 3) or array.size == 0:
        raise InputError(f"{name} must be a matrix or a stack of matrices, not of shape {array.shape}")
    if not np.isfinite(array).all() or np.ma.is_masked(matrices):
        raise InputError(f"{name} has a NaN or Inf")
    return array.reshape(-1, *array.shape[-2:])


def varimax(loadings: Any, *, normalize: bool = True, full: bool = False, as_r: bool = False) -> Any:
    """Rotate loadings orthogonally by varimax, as `stats::varimax`.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix, or a stack of them.
    normalize : bool, default True
        Whether each row counts as if it had unit length (Kaiser's normalisation).
    full : bool, default False
        Whether to return a `Rotation`, which also has the rotation matrix and the components' correlations.
    as_r : bool, default False
        Whether to stop where R does, even if its iteration has stalled short of the optimum.

    Returns
    -------
    ndarray, DataFrame or Rotation
        The rotated loadings, in the same shape.

    References
    ----------
    Kaiser (1958), Psychometrika 23, 187-200.

    Examples
    --------
    >>> np.abs(varimax([[0.7, 0.5], [0.8, 0.4], [0.5, -0.7]])).round(1).tolist()
    [[0.9, 0.0], [0.9, 0.1], [0.0, 0.9]]
    """
    finishes = Rule.FINISHED_ROTATION in rules_for(as_r)
    check_flag("normalize", normalize)
    stack = as_stack("loadings", loadings)
    return _result(loadings, stack, _varimax_rotations(stack, finishes, normalize), full)


def promax(loadings: Any, *, power: float = _PROMAX_POWER, full: bool = False, as_r: bool = False) -> Any:
    """Rotate loadings obliquely by promax, as `stats::promax`.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix of rank k, or a stack of them.
    power : float, default 4
        The varimax loadings are raised to this power to make the target; R's `m`.
    full, as_r : bool, default False
        As in `varimax`.

    Returns
    -------
    ndarray, DataFrame or Rotation
        The pattern matrix, in the same shape.

    References
    ----------
    Hendrickson and White (1964), British Journal of Statistical Psychology 17, 65-70.

    Examples
    --------
    >>> np.abs(promax([[0.8, 0.3], [0.8, 0.3], [0.3, 0.9], [0.3, 0.9]])).round(1).tolist()
    [[0.8, 0.0], [0.8, 0.0], [0.0, 0.9], [0.0, 0.9]]
    """
    finishes = Rule.FINISHED_ROTATION in rules_for(as_r)
    stack = as_stack("loadings", loadings)
    return _result(loadings, stack, _promax_rotations(stack, check_number("power", power, 1, 20), finishes), full)


def oblimin(
    loadings: Any, *, gamma: float = 0.0, normalize: bool = False, full: bool = False, as_r: bool = False
) -> Any:
    """Rotate loadings obliquely by direct oblimin, as `GPArotation::oblimin`.

    Parameters
    ----------
    loadings : array-like of shape (p, k) or (m, p, k)
        A matrix, or a stack of them.
    gamma : float, default 0
        R's `gam`. 0 is quartimin; higher values allow more strongly correlated components, and above about 0.5 they
        often merge.
    normalize : bool, default False
        As in `varimax`. SPSS normalises, and GPArotation does not.
    full : bool, default False
        As in `varimax`.
    as_r : bool, default False
        Whether to search in the loadings' own unit, as R does, which leaves small loadings unrotated and can diverge
        on large ones. By default, loadings whose longest row is shorter than 0.5 or longer than 4 are scaled by a
        power of two to about 1, and the search is then continued at 32 times that size.

    Returns
    -------
    ndarray, DataFrame or Rotation
        The pattern matrix, in the same shape. Its columns are neither sorted nor signed, as R's are when printed.

    References
    ----------
    Jennrich and Sampson (1966), Psychometrika 31, 313-323.
    Bernaards and Jennrich (2005), Educational and Psychological Measurement 65, 676-696.

    Examples
    --------
    >>> rotated = oblimin([[0.8, 0.3], [0.8, 0.3], [0.3, 0.9], [0.3, 0.9]], full=True)
    >>> np.abs(rotated.loadings).round(1).tolist(), rotated.correlations.round(2).tolist()
    ([[0.9, 0.0], [0.9, 0.0], [0.0, 0.9], [0.0, 0.9]], [[1.0, 0.63], [0.63, 1.0]])
    """
    gamma = check_number("gamma", gamma, -100, 1)
    check_flag("normalize", normalize)
    finishes = Rule.FINISHED_ROTATION in rules_for(as_r)
    stack = as_stack("loadings", loadings)
    return _result(loadings, stack, _oblimin_rotations(stack, finishes, normalize, gamma), full)


def rotations_of(loadings: Doubles, name: str, finishes: bool = True) -> Doubles:
    """The k by k matrix that rotates loadings, or a stack of those for a stack.

    Unless it `finishes`, the iteration stops where R's does, even short of the optimum.
    """
    stack = loadings.reshape(-1, *loadings.shape[-2:])
    if name == "varimax":
        rotations = _varimax_rotations(stack, finishes)
    elif name == "promax":
        rotations = _promax_rotations(stack, _PROMAX_POWER, finishes)
    else:
        rotations = _oblimin_rotations(stack, finishes)
    return rotations.reshape(*loadings.shape[:-2], *rotations.shape[1:])


def component_correlations(rotations: Doubles) -> Doubles:
    """The correlations of the components after a rotation by this k by k matrix, or by each one of a stack."""
    axes = inverted(rotations)
    return axes @ axes.mT


def _result(given: Any, stack: Doubles, rotations: Doubles, full: bool) -> Any:
    """The rotated loadings with the shape and labels of the `given` ones, and if `full` all else."""
    check_flag("full", full)
    rows, columns = labels_of(given)
    loadings = with_labels((stack @ rotations).reshape(np.shape(given)), rows, columns)
    if not full:
        return loadings
    rotations = rotations if np.ndim(given) == 3 else rotations[0]
    return Rotation(loadings, rotations, with_labels(component_correlations(rotations), columns, columns))


def _row_lengths(stack: Doubles) -> Doubles:
    """Of shape (m, p, 1), to divide by: a row of zeros has 1."""
    lengths = np.hypot.reduce(stack, axis=2, keepdims=True)
    return np.where(lengths == 0, 1.0, np.abs(lengths))


def _units(stack: Doubles) -> tuple[Doubles, Doubles]:
    """Each matrix's longest row's length, and the next power of two above it, both of shape (m, 1, 1)."""
    longest = np.abs(np.hypot.reduce(stack, axis=2, keepdims=True)).max(axis=1, keepdims=True)
    return longest, np.ldexp(1.0, np.frexp(longest)[1])


def _varimax_rotations(stack: Doubles, finishes: bool, normalize: bool = True) -> Doubles:
    count, p, k = stack.shape
    rotations = np.empty((count, k, k))
    scaled = np.divide(stack, _row_lengths(stack) if normalize else _units(stack)[1], order="C")
    varimax_rotations(scaled, finishes, np.empty((p, k)), np.empty((4, k, k)), rotations)
    return rotations


def _oblimin_rotations(stack: Doubles, finishes: bool, normalize: bool = False, gamma: float = 0.0) -> Doubles:
    if normalize:
        stack = stack / _row_lengths(stack)
    longest, units = _units(stack)
    is_rescaled = ((longest < _USUAL_LENGTHS[0]) | (longest > _USUAL_LENGTHS[1])).ravel() & finishes
    stack = stack / np.where(is_rescaled[:, None, None], units, 1.0)
    axes, converged = oblimin_axes(stack, gamma)
    # Such loadings are of a covariance matrix, and its short rows count for too little at the usual size.
    axes[is_rescaled], converged[is_rescaled] = oblimin_axes(_MAGNIFIED * stack[is_rescaled], gamma, axes[is_rescaled])

    converged &= np.linalg.eigvalsh(axes.mT @ axes)[:, 0] > _MERGED
    if not converged.all():
        advice = "a lower gamma" if gamma > 0 else "normalize=True or fewer components"
        which = f" for {np.count_nonzero(~converged)} of the {len(stack)} matrices" if len(stack) > 1 else ""
        warn(f"oblimin did not converge to distinct components{which}. Try {advice}.", RuntimeWarning)
    return inverted(axes).mT


def _promax_rotations(stack: Doubles, power: float, finishes: bool) -> Doubles:
    """Varimax, then the least-squares map to its loadings' powers, scaled so that the factors have unit variance."""
    orthogonal = _varimax_rotations(stack, finishes)
    rotated = stack @ orthogonal
    if (np.linalg.matrix_rank(rotated) < stack.shape[2]).any():
        raise InputError("promax needs loadings whose columns are linearly independent")
    target = rotated / np.abs(rotated).max(axis=1, keepdims=True)  # the scale of a column cancels below
    oblique = np.linalg.pinv(rotated / np.abs(rotated).max()) @ (target * np.abs(target) ** (power - 1))
    return orthogonal @ oblique * np.linalg.norm(np.linalg.inv(oblique), axis=2)[:, None, :]
