"""The minimum covariance determinant estimator: its options, and the way through its stages."""

from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Estimate, Factors
from py_estimators.core.exact_fit import within_hyperplanes
from py_estimators.core.inputs import MAX_ROWS, Sample, as_sample
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Raw, Scatter, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.mcd import stages
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.mcd.search import MAX_STARTS, Draws
from py_estimators.covariance.mcd.stages import Found, Options

CONVENTIONS = ("robustbase-0.99", "robustbase-0.95")


class _Given(NamedTuple):
    """The user's starts or subset, as flags that line up with the input."""

    starts: list[Booleans]
    subset: Booleans | None


def mcd(
    X: ArrayLike | Sample,
    *,
    alpha: float = 0.5,
    nsamp: int | str = 500,
    seed: int | RRandom = 1,
    correction: bool = True,
    convention: str = "robustbase-0.99",
    reweight: bool = True,
    group_size: int = 300,
    max_groups: int = 5,
    scale: str | None = None,
    start: ArrayLike | None = None,
    subset: ArrayLike | None = None,
    converge: bool = False,
    as_r: bool = False,
) -> Estimate:
    """Estimate location and scatter by the minimum covariance determinant (MCD).

    The R call is ``set.seed(seed); robustbase::covMcd(X)``.

    Parameters
    ----------
    X : array_like of shape (n, p)
        The data, with at least p + 2 complete rows.
    alpha : float, default 0.5
        From 0.5 to 1: about the share of rows in the subset. The breakdown point is about 1 - `alpha`.
    nsamp : int or {"exact", "deterministic"}, default 500
        The number of random starts; or every subset of p + 1 rows; or the six deterministic starts.
    seed : int or RRandom, default 1
        The seed of R's random stream; or a stream, which is left where ``covMcd`` leaves R's.
    correction : bool, default True
        Whether to apply the small-sample factors.
    convention : {"robustbase-0.99", "robustbase-0.95"}
        The older convention takes the final consistency factor from the share of rows kept.
    reweight : bool, default True
        False makes the raw estimate the final one.
    group_size, max_groups : int, default 300 and 5
        From 2 * `group_size` rows on, the starts are tried in random groups of about that size.
    scale : {"qn", "tau"}, optional
        The scale of the deterministic starts. By default it is Qn below 1,000 rows, and τ from there on.
    start : sequence of int, or several, optional
        Positions of rows from which to take C-steps instead of searching.
    subset : sequence of int, optional
        Positions of the h rows to take as the search's answer.
    converge : bool, default False
        Whether to take C-steps until the subset repeats. R stops after a few when n * p exceeds 100,000.
    as_r : bool, default False
        Whether to give R's answer even where it is not robust: no fit within the hyperplane of an exact fit,
        thin directions taken for exact fits, and no safeguard against masking.

    Returns
    -------
    Estimate
        The reweighted estimate, with the raw one and the subset.

    Warns
    -----
    ExactFitWarning
        If at least h rows lie on a hyperplane.

    References
    ----------
    Rousseeuw and Van Driessen (1999), Technometrics 41, 212-223.
    Hubert, Rousseeuw and Verdonck (2012), Journal of Computational and Graphical Statistics 21, 618-637.

    Examples
    --------
    >>> import numpy as np
    >>> X = np.random.default_rng(0).normal(size=(100, 3))
    >>> X[:10] += 8
    >>> fit = mcd(X)
    >>> fit.h, bool(fit.outliers[:10].all())
    (52, True)
    """
    alpha = check_number("alpha", alpha, 0.5, 1)
    if isinstance(nsamp, str):
        check_choice("nsamp, if not a number,", nsamp, ("exact", "deterministic"))
    else:
        nsamp = check_integer("nsamp", nsamp, 1, MAX_STARTS)
    check_flag("correction", correction)
    check_choice("convention", convention, CONVENTIONS)
    check_flag("reweight", reweight)
    group_size = check_integer("group_size", group_size, 2, MAX_ROWS)
    max_groups = check_integer("max_groups", max_groups, 2, MAX_ROWS)
    check_choice("scale", scale, (None, "qn", "tau"))
    if scale is not None and nsamp != "deterministic":
        raise InputError('scale applies only to nsamp="deterministic"')
    if start is not None and subset is not None:
        raise InputError("give either start or subset, not both")
    check_flag("converge", converge)
    check_flag("as_r", as_r)
    options = Options(
        alpha,
        nsamp,
        bool(correction),
        convention,
        bool(reweight),
        group_size,
        max_groups,
        scale,
        bool(converge),
        bool(as_r),
    )
    stream, sample = stream_of(seed), as_sample(X)
    sample.require_rows(sample.values.shape[1] + 2, "The MCD")
    given = _given_rows(sample, alpha, start, subset)
    keywords = _keywords(options, seed, given)

    draws = Draws(stream, isinstance(seed, RRandom), nsamp, group_size, max_groups)
    fit = partial(_fit, options=options, draws=draws, given=given, keywords=keywords)
    return within_hyperplanes(sample, fit, as_r)


def _fit(sample: Sample, options: Options, draws: Draws, given: _Given, keywords: dict[str, object]) -> Estimate:
    """One pass through the stages, on the data or on their part within a hyperplane."""
    n, p = sample.values.shape
    sample.require_rows(p + 2, "The MCD")
    h = subset_size(n, p, options.alpha)
    data = Standardized.robustly(sample.values, h)

    if given.subset is not None and np.count_nonzero(rows := given.subset[sample.used]) == h:
        found = Found(rows, Scatter.of_rows(data, rows, options.as_r))
    else:
        starts = [rows[sample.used] for rows in given.starts]
        found = stages.search(data, h, options, draws, [rows for rows in starts if np.count_nonzero(rows) > p])
    raw = stages.correct(found, h, options)
    is_exact = bool(raw.scatter.hyperplanes)
    cutoff = chi2_quantile(p)
    kept = raw.rows if is_exact else raw.distances < cutoff
    final = raw._replace(factors=(1.0, 1.0))
    if options.reweight and not is_exact:
        final = stages.reweight(raw, kept, h, options)
    elif found.by_fast_mcd and not is_exact:  # R's raw FAST-MCD flags rows against their own median distance
        cutoff *= data.ranked(raw.distances, n // 2 - 1)[0] / chi2_quantile(p, 0.5)
    # As in R, a search that its step limit cut short reports the subset that would have come next.
    best = data.nearest(raw.distances, h) if found.by_fast_mcd or is_exact else found.rows
    return as_estimate(
        sample,
        final.scatter,
        final.factor,
        final.distances,
        raw=Raw(raw.scatter.mean, raw.scatter.covariance, raw.factor, raw.distances),
        weights=kept,
        cutoff=cutoff,
        outliers=~kept if is_exact else None,
        method=found.method,
        estimator="mcd",
        options=keywords,
        unmasked=found.unmasked,
        h=h,
        subset=sample.positions(best),
        objective=raw.scatter.log_determinant + 2 * float(np.log(data.unit).sum()),
        factors=Factors(*raw.factors, *final.factors),
        notes=tuple(final.notes),
    )


def _given_rows(sample: Sample, alpha: float, start: Any, subset: Any) -> _Given:
    """Check `start` and `subset`. Within a hyperplane, a subset that no longer has the right size serves as a start."""
    n, p = sample.values.shape
    if subset is not None:
        rows = sample.spread(sample.chosen("subset", subset), False)
        if len(subset) != (h := subset_size(n, p, alpha)):
            raise InputError(f"subset must have h = {h} rows, not {len(subset)}")
        return _Given([rows], rows)
    if start is None:
        return _Given([], None)
    several = np.iterable(start) and any(map(np.iterable, start))
    starts = [sample.spread(sample.chosen("start", rows), False) for rows in (start if several else [start])]
    if (fewest := min(map(np.count_nonzero, starts))) <= p:
        raise InputError(f"start needs at least {p + 1} rows for p = {p} columns, not {fewest}")
    return _Given(starts, None)


def _keywords(options: Options, seed: int | RRandom, given: _Given) -> dict[str, object]:
    """What would fit the estimate again, as plain values."""
    keywords = options._asdict()
    if not isinstance(seed, RRandom):
        keywords["seed"] = int(seed)
    if given.subset is not None:
        keywords["subset"] = np.flatnonzero(given.subset).tolist()
    elif given.starts:
        keywords["start"] = [np.flatnonzero(rows).tolist() for rows in given.starts]
    return keywords
