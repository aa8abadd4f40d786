"""Ports of three R functions, as a user would write them."""

import numpy as np


def cov_wt(X, cor=False):
    if not np.isfinite(X).all():
        raise ValueError("X must be finite")
    center = X.mean(axis=0)
    cov = (X - center).T @ (X - center) / (len(X) - 1)
    result = {"cov": cov, "center": center, "n_obs": len(X)}
    if cor:
        result["cor"] = cov / np.sqrt(np.outer(cov.diagonal(), cov.diagonal()))
    return result


def cov_trob(X, nu=5, maxit=25, tol=0.01):
    """Kent, Tyler and Vardi's (1994) iteration for the multivariate t."""
    n, p = X.shape
    center, weights = X.mean(axis=0), np.full(n, 1 + p / nu)
    for iteration in range(maxit):  # noqa: B007
        previous, offsets = weights, X - center
        _, roots, axes = np.linalg.svd(np.sqrt(weights / weights.sum())[:, None] * offsets, full_matrices=False)
        weights = (nu + p) / (nu + ((offsets @ axes.T / roots) ** 2).sum(axis=1))
        center = weights @ X / weights.sum()
        if (np.abs(weights - previous) < tol).all():
            break
    else:
        iteration = maxit
    return {"cov": offsets.T * weights @ offsets / n, "center": center, "n_obs": n, "iter": iteration}


def bootstrap(X, rng, times=20):
    rows = np.array([rng.sample(len(X), len(X), replace=True) for _ in range(times)])
    medians = np.median(X[rows], axis=1)
    return {"first": rows[0], "se": medians.std(axis=0, ddof=1), "medians": medians}
