"""What counts as wide data for a PCA, and how many components such data get by default."""

import numpy as np

from py_estimators.core.departures import Departure, Rule
from py_estimators.core.euclidean import lengths
from py_estimators.core.spatial_median import locate
from py_estimators.decomposition.eigen import count_components
from py_estimators.decomposition.options import DEFAULT_K, Options
from py_estimators.decomposition.span import Span

_SHARE = 0.8
_MOST_COMPONENTS = 10
_ROWS_A_COMPONENT = 5


def has_few_rows(n: int, p: int) -> bool:
    """Whether half of the rows span only a part of the space, so that a fit can pass through them."""
    return n < 2 * p


def with_count(options: Options, span: Span, most: int = _MOST_COMPONENTS) -> tuple[Options, tuple[Departure, ...]]:
    """The options once wide data have decided the default k, and the record of that."""
    if options.k != DEFAULT_K:
        return options, ()
    k = min(count_for_wide_data(span), most)
    text = f"k = {k} comes from a rule for wide data, on which R's default leaves outliers hard to tell"
    return options._replace(k=k), (Departure(Rule.FEW_COMPONENTS, text),)


def count_for_wide_data(span: Span) -> int:
    """The components that hold most of the variance and stand out from the noise, but few beside the rows.

    The rows are scaled to unit length about their spatial median, so that no outlier weighs more than another row.
    """
    n, p = span.n, len(span.scale)
    directions = span.rows - locate(span.columns, n)[0]
    distances = lengths(directions)
    directions /= np.where(distances > span.resolution, distances, np.inf)[:, None]
    variances = np.linalg.eigvalsh(directions.T @ directions)[::-1].clip(0.0)
    # Gavish and Donoho's (2014) threshold for singular values, in noise of unknown size: their equation 5.
    aspect = min(n, p) / max(n, p)
    factor = 0.56 * aspect**3 - 0.95 * aspect**2 + 1.82 * aspect + 1.43
    spectrum = np.sqrt(np.pad(variances, (0, min(n, p) - len(variances))))
    above_noise = int(np.count_nonzero(spectrum > factor * np.median(spectrum)))
    return max(min(count_components(variances, _SHARE), above_noise, _MOST_COMPONENTS, n // _ROWS_A_COMPONENT), 1)
