import math
import numpy as np
from py_estimators.core.inputs import as_sample
from py_estimators.core.random import stream_of
from py_estimators.core.scatter import Scatter
from py_estimators.core.standardized import Standardized
from py_estimators.covariance.starts import *
from py_estimators.covariance.subsets import *
from py_estimators.kernels.ellipsoids import *

def cov_rob(X, method="mve", seed=1):
    sample = as_sample(X)
    n, p = sample.values.shape
    h = (n + p + 1) // 2
    data = Standardized.robustly(sample.values, h)
    batches = all_starts(n, p) if math.comb(n, p + 1) < 5000 else drawn_starts(stream_of(seed), n, p, min(500 * (p + 1), 3000))
    if method == "mve":
        subset = best_subset(data, batches, lambda c, s, w, o: try_ellipsoids(c, s, h, w, o), 1)[0]
        subset = subset._replace(score=subset.score + p * math.log(p))
    else:
        offset = p * math.log(h - 1) - 2 * np.log(np.diff(np.quantile(data.columns, (.25, .75), axis=1), axis=0)).sum()
        subset = best_subset(data, batches, lambda c, s, w, o: try_determinants(c, s, h, offset, w, o), 4)[0]
        subset = subset._replace(rows=Scatter.of_rows(data, subset.rows).distances() <= subset.reach)
    return reweighted(sample, data, h, subset, lambda share: 1.0)
