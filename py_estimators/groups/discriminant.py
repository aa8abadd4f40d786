"""Linear and quadratic discriminant analysis, classical or robust."""

import functools
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import as_option, rules_for
from py_estimators.core.errors import InputError, check_choice
from py_estimators.core.estimate import FUNCTIONS, Estimate
from py_estimators.core.inputs import as_array, as_doubles
from py_estimators.core.labels import Vector
from py_estimators.core.random import RRandom
from py_estimators.covariance.mcd.estimator import mcd
from py_estimators.covariance.starts import seed_option
from py_estimators.groups.grouping import Grouped, as_grouped
from py_estimators.groups.robust import Pooling
from py_estimators.groups.rule import Discriminant, LinearDiscriminant, distances_from
from py_estimators.groups.scatter import group_scatter

Method = str | Callable[..., Estimate]

_NAMED = (
    *("mcd", "mrcd", "ogk", "olive_hawkins", "mve", "cov_rob"),
    *("s_estimate", "mm_estimate", "m_estimate", "stahel_donoho"),
)


def lda(
    X: ArrayLike,
    groups: Any,
    *,
    method: Method = "mcd",
    prior: Any = None,
    alpha: float | None = None,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> LinearDiscriminant:
    """Fit a linear discriminant rule, which takes the groups to share one covariance.

    The R call is ``set.seed(seed); rrcov::Linda(X, groups)``, or for the classical rule ``LdaClassic(X, groups)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data. Rows with NaN or Inf are left out.
    groups : array_like of shape (n,) or str
        Each row's label, or the name of the column that has it. A Categorical sets the order of the groups.
    method : {"mcd", "mcdA", "classical"}, the name of another estimator, or callable
        "mcd" fits each group, and then all the rows about their centres. So does any other estimator, such as
        "ogk" or a function that returns an `Estimate`. "mcdA" averages the groups' MCD covariances instead.
    prior : array_like of shape (g,) or mapping, optional
        The groups' probabilities, in their order or by label. By default, their shares of the rows.
    alpha : float, optional
        That of the MCD, or of another estimator that has one.
    seed : int or RRandom, default 1
        The seed of R's random stream, or a stream to draw from. It runs through the fits in turn.
    as_r : bool, default False
        Whether to give R's answer even with tied columns, or a group of outliers that one of its fits accepts.

    Returns
    -------
    LinearDiscriminant
        The rule, with `predict`, `posterior` and `confusion`.

    References
    ----------
    He and Fung (2000), Journal of Multivariate Analysis 72, 151-162.
    Todorov and Pires (2007), REVSTAT 5, 63-83.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> X[50:] += 4
    >>> X[:5] = 50
    >>> lda(X, ["a"] * 50 + ["b"] * 50).predict([[0, 0], [4, 4]]).tolist()
    ['a', 'b']
    """
    pooling = Pooling.AVERAGE if method == "mcdA" else Pooling.REFIT
    return _fit(LinearDiscriminant, as_grouped(X, groups), method, pooling, prior, alpha, seed, as_r)


def qda(
    X: ArrayLike,
    groups: Any,
    *,
    method: Method = "mcd",
    prior: Any = None,
    alpha: float | None = None,
    seed: int | RRandom = 1,
    as_r: bool = False,
) -> Discriminant:
    """Fit a quadratic discriminant rule, which gives each group its own covariance.

    The R call is ``set.seed(seed); rrcov::QdaCov(X, groups)``, or for the classical rule ``QdaClassic(X, groups)``.

    Parameters
    ----------
    X, groups, prior, alpha, seed
        As in `lda`.
    method : {"mcd", "classical"}, the name of another estimator, or callable
        The estimator of each group, such as "ogk" or a function that returns an `Estimate`.
    as_r : bool, default False
        Whether to give R's answer even where outliers mislead it, and to refuse a group whose covariance is singular.

    Returns
    -------
    Discriminant
        The rule, with `predict`, `posterior` and `confusion`.

    References
    ----------
    Hubert and Van Driessen (2004), Computational Statistics & Data Analysis 45, 301-320.

    Examples
    --------
    >>> X = np.random.default_rng(0).normal(size=(100, 2))
    >>> X[50:] *= 10
    >>> qda(X, ["narrow"] * 50 + ["wide"] * 50).predict([[0, 0], [9, -9]]).tolist()
    ['narrow', 'wide']
    """
    return _fit(Discriminant, as_grouped(X, groups), method, Pooling.NONE, prior, alpha, seed, as_r)


DiscriminantType = TypeVar("DiscriminantType", bound=Discriminant)


def _fit(
    result_type: type[DiscriminantType],
    data: Grouped,
    method: Method,
    pooling: Pooling,
    prior: Any,
    alpha: float | None,
    seed: int | RRandom,
    as_r: bool,
) -> DiscriminantType:
    sample, rules, priors = data.sample, rules_for(as_r), _priors(prior, data)
    scatter = group_scatter(data, _estimator(method, pooling, alpha), pooling, seed, rules)
    triangles = [scatter.triangle(position) for position in range(len(scatter.roots))]
    metrics = tuple(scatter.metric(center, triangles[j % len(triangles)]) for j, center in enumerate(scatter.centers))
    covariances = np.array([root.T @ root for root in scatter.roots * (len(metrics) // len(triangles))])
    name = method if isinstance(method, str) else getattr(getattr(method, "func", method), "__name__", "a function")
    options = {"method": name, "alpha": alpha, **seed_option(seed), "as_r": as_option(rules)}
    return result_type._of(
        {"options": options | {"prior": None if prior is None else priors.tolist()}},
        method=f"{'Quadratic' if pooling is Pooling.NONE else 'Linear'} discriminant analysis ({name})",
        classes=data.classes,
        prior=priors,
        counts=np.bincount(data.codes),
        center=scatter.centers,
        covariance=covariances if pooling is Pooling.NONE else covariances[0],
        used=sample.used,
        outliers=sample.spread(~scatter.regular, False),
        fits=scatter.fits,
        departures=scatter.departures,
        notes=scatter.notes,
        columns=sample.columns,
        index=sample.index,
        distances=sample.spread(distances_from(metrics, sample.values), np.nan),
        metrics=metrics,
    )


def _estimator(method: Method, pooling: Pooling, alpha: float | None) -> Callable[..., Estimate] | None:
    if not callable(method):
        averaged = () if pooling is Pooling.NONE else ("mcdA",)
        check_choice("method, if not a function,", method, ("classical", *averaged, *_NAMED))
    estimator = method if callable(method) else mcd if method == "mcdA" else FUNCTIONS.get(method)
    if alpha is None:
        return estimator
    if estimator is None or method not in ("mcd", "mcdA", "mrcd", "mve"):
        raise InputError('alpha applies only to the methods "mcd", "mcdA", "mrcd" and "mve"')
    return functools.partial(estimator, alpha=alpha)


def _priors(prior: Any, data: Grouped) -> Vector:
    if prior is None:
        return data.totals / data.totals.sum()
    if hasattr(prior, "keys"):
        if set(prior.keys()) != set(data.classes):
            raise InputError(f"prior must name exactly the groups {data.classes.tolist()}")
        prior = [prior[label] for label in data.classes]
    values = as_doubles(as_array(prior, "prior"), "prior").copy()
    if values.shape != (len(data.classes),) or not (values >= 0).all() or round(values.sum(), 5) != 1:
        raise InputError(f"prior must be {len(data.classes)} probabilities, one for each group, that sum to 1")
    return values
