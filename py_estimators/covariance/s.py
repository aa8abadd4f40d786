import math
import numpy as np
from py_estimators.core.inputs import as_sample
from py_estimators.core.random import stream_of
from py_estimators.core.scatter import as_estimate
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.mcd.deterministic import robust_starts
from py_estimators.covariance.s_search import Search

def s_estimate(X, *, breakdown=0.5, nsamp=500, seed=1, true_shape=False):
    sample = as_sample(X)
    n, p = sample.values.shape
    h = (n + p + 1) // 2
    data = Standardized.robustly(sample.values, h)
    search = Search(data, breakdown)
    log_units = 2 * float(np.log(data.unit).sum())
    if nsamp == "deterministic":
        starts = robust_starts(data, h, "qn" if n <= 1000 else "tau")
        found = search.from_subsets([s for _, s in data.concentrate(starts, h, 1)])
    else:
        found = search.from_random_starts(nsamp, stream_of(seed), np.nan if true_shape else log_units)
    best = min(found, key=lambda s: s.variance or np.inf)
    scatter, factor = best.scatter(data)
    return as_estimate(sample, scatter, factor, scatter.distances(factor), objective=p * math.log(best.variance) + log_units)
