"""Ports of R functions that take more than one matrix. With `slip`, each makes a mistake that a person might."""

import numpy as np
import pandas as pd
from scipy import stats

from harness.testing import Call

QUANTILE_METHODS = (
    *("inverted_cdf", "averaged_inverted_cdf", "closest_observation", "interpolated_inverted_cdf"),
    *("hazen", "weibull", "linear", "median_unbiased", "normal_unbiased"),
)
SN_FACTORS = dict(enumerate((0.743, 1.851, 0.954, 1.351, 0.993, 1.198, 1.005, 1.131), start=2))  # Croux and Rousseeuw
x, y = np.random.default_rng(0).normal(size=(2, 20)).round(2)
T_CALLS = [Call(x, y), Call(x, y, paired=True), Call(x, y[:12], var_equal=True)]


def t_test(x, y, paired=False, var_equal=False, slip=False):
    result = stats.ttest_rel(x, y) if paired else stats.ttest_ind(x, y, equal_var=var_equal or slip)
    return {"statistic": result.statistic, "p.value": result.pvalue}


def wilcox_test(x, y, exact, slip=False):
    x, y = x[~np.isnan(x)], y[~np.isnan(y)]
    result = stats.mannwhitneyu(x, y, method="exact" if exact else "asymptotic", use_continuity=not slip)
    is_constant = len({*x, *y}) == 1
    return {"statistic": result.statistic, "p.value": np.nan if is_constant else result.pvalue}


def quantile(x, probs, type, slip=False):
    if not len(x):
        return np.full(len(probs), np.nan)
    return np.quantile(x, probs, method="linear" if slip and type == 8 else QUANTILE_METHODS[type - 1])


def sn(x, slip=False):
    n = len(x)
    if n < 2 or np.isnan(x).any():
        return 0.0 if n == 1 else np.nan
    high_medians = np.sort(np.abs(x[:, None] - x))[:, n // 2]
    factor = n / (n - 0.9) if n % 2 else 1.0
    return 1.1926 * np.sort(high_medians)[(n + 1) // 2 - 1] * (factor if slip else SN_FACTORS.get(n, factor))


def lm(formula, data, slip=False):
    response, terms = (side.strip() for side in formula.split("~"))
    data = data.dropna()
    design = pd.get_dummies(data[terms.split(" + ")], prefix_sep="", dtype=float)
    baseline = f"g{data.g.cat.categories[-1 if slip else 0]}"
    design = design.drop(columns=baseline).assign(**{"(Intercept)": 1.0})
    return {"coefficients": pd.Series(np.linalg.lstsq(design, data[response])[0], design.columns)}


def lda(X, groups, slip=False):
    codes, counts = groups.codes, np.bincount(groups.codes)
    means = np.array([X[codes == code].mean(axis=0) for code in range(len(counts))])
    within = X - means[codes]
    whitening = np.linalg.inv(np.linalg.cholesky(within.T @ within / (len(X) - (0 if slip else len(counts))))).T
    between = np.sqrt(counts / (len(counts) - 1))[:, None] * (means - X.mean(axis=0)) @ whitening
    _, values, axes = np.linalg.svd(between, full_matrices=False)
    k = min(len(counts) - 1, X.shape[1])
    return {"prior": counts / len(X), "means": means, "scaling": whitening @ axes[:k].T, "svd": values[:k]}
