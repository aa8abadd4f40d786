"""The minimum covariance determinant estimator: its options, and the way through its stages."""

from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from py_estimators.core.departures import Rule, as_option, rules_for
from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.estimate import Factors, SubsetEstimate, refittable
from py_estimators.core.inputs import MAX_ROWS, Sample, as_sample
from py_estimators.core.labels import Vector, field, stored
from py_estimators.core.near_singular import NEAR_SINGULAR
from py_estimators.core.quantiles import chi2_quantile
from py_estimators.core.random import RRandom, stream_of
from py_estimators.core.scatter import Raw, as_estimate
from py_estimators.core.standardized import Booleans, Standardized
from py_estimators.covariance.fit import Estimator, fit_in_order
from py_estimators.covariance.mcd import stages
from py_estimators.covariance.mcd.factors import subset_size
from py_estimators.covariance.mcd.incomplete import refitted_fields
from py_estimators.covariance.mcd.search import Draws
from py_estimators.covariance.mcd.stages import Found, Options
from py_estimators.covariance.starts import check_nsamp, seed_option

CONVENTIONS = ("robustbase-0.99", "robustbase-0.95")


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class McdEstimate(SubsetEstimate):
    """What `mcd` returns. It has the fields of `SubsetEstimate`."""

    def _limiting_scale(self) -> float | None:
        return 1.0 if self.options["reweight"] else None


@dataclass(frozen=True, kw_only=True, eq=False, repr=False)
class IncompleteMcdEstimate(McdEstimate):
    """What ``mcd(X, missing="use")`` returns if cells are missing. It has the fields of `McdEstimate`.

    The `distances` are those of `mahalanobis`. The raw stage is that of the table with its cells roughly filled.

    Attributes
    ----------
    missing_shares : ndarray of shape (p,)
        The share of the used rows that lack each column.
    """

    missing_shares: Vector = field("columns")

    def _facts(self) -> list[str]:
        return [*super()._facts(), f"{stored(self, 'missing_shares').mean():.1%} of the cells missing"]


class _Given(NamedTuple):
    """The user's starts or subset, as flags that line up with the input."""

    starts: list[Booleans]
    subset: Booleans | None


@refittable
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
    missing: str = "drop",
    as_r: bool = False,
) -> McdEstimate:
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
    missing : {"drop", "use"}
        Whether to leave out incomplete rows, as R does, or to fit them by their observed cells. That takes cells to be
        missing at random, and gives an `IncompleteMcdEstimate`.
    as_r : bool, default False
        Whether to give R's answer even where it is not robust: with tied columns, relations among the columns, nearly
        collinear ones, or a group of outliers that R's fit accepts.

    Returns
    -------
    McdEstimate
        The reweighted estimate, with the raw one and the subset.

    Warns
    -----
    ExactFitWarning
        If a column is tied, or follows from others, in half of the rows.

    References
    ----------
    Rousseeuw and Van Driessen (1999), Technometrics 41, 212-223.
    Hubert, Rousseeuw and Verdonck (2012), Journal of Computational and Graphical Statistics 21, 618-637.
    Little and Smith (1987), Journal of the American Statistical Association 82, 58-68.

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
    nsamp = check_nsamp(nsamp, "exact", "deterministic")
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
    check_choice("missing", missing, ("drop", "use"))
    rules = rules_for(as_r)
    options = Options(
        alpha, nsamp, bool(correction), convention, bool(reweight), group_size, max_groups, scale, bool(converge), rules
    )
    sample = as_sample(X, keep_incomplete=missing == "use")
    fit_complete = partial(fit_mcd, options=options, seed=seed, start=start, subset=subset)
    if sample.is_complete:
        return fit_complete(sample)
    if not reweight:
        raise InputError('missing="use" fits incomplete rows by reweighting, so it cannot go with reweight=False')
    fields = refitted_fields(sample, fit_complete)
    return IncompleteMcdEstimate._of(fields, options=fields["options"] | {"missing": missing})


def fit_mcd(
    sample: Sample, options: Options, seed: int | RRandom, start: Any = None, subset: Any = None
) -> McdEstimate:
    """`mcd`, once its options are checked."""

    def regular_rows(sample: Sample) -> int:
        n, p = sample.shape
        sample.require_rows(p + 2, "The MCD")
        return subset_size(n, p, options.alpha)

    is_shared = isinstance(seed, RRandom)
    draws = Draws(stream_of(seed), is_shared, options.nsamp, options.group_size, options.max_groups)
    given, keywords = _given_rows(sample, regular_rows(sample), start, subset), options._asdict()
    rules = keywords.pop("rules")
    keywords |= {"as_r": as_option(rules), **seed_option(seed), **_given_options(given)}
    if given.starts:  # the user has chosen the rows
        rules -= {Rule.GROUP}
    fit = partial(_fit, options=options, draws=draws, given=given, keywords=keywords)
    takes_stacks = options.nsamp != "deterministic" and not (is_shared or given.starts or options.converge)
    return fit_in_order(sample, Estimator(regular_rows, fit, is_shared, takes_stacks), rules)


def _fit(
    sample: Sample, data: Standardized, h: int, options: Options, draws: Draws, given: _Given, keywords: dict[str, Any]
) -> McdEstimate:
    """One pass through the stages."""
    n, p = data.n, data.p
    if given.subset is not None and np.count_nonzero(rows := given.subset[sample.used]) == h:
        found = Found(rows, options.scatter(data, rows))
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
    is_near_singular = raw.scatter.is_near_singular or final.scatter.is_near_singular
    return as_estimate(
        McdEstimate,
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
        departures=(NEAR_SINGULAR,) if is_near_singular else (),
        h=h,
        subset=sample.positions(best),
        objective=raw.scatter.log_determinant + data.log_units,
        factors=Factors(*raw.factors, *final.factors),
        notes=tuple(final.notes),
    )


def _given_rows(sample: Sample, h: int, start: Any, subset: Any) -> _Given:
    """Check `start` and `subset`. If fewer columns are fitted and h changes with them, a subset serves as a start."""
    p = sample.shape[1]
    if subset is not None:
        rows = sample.spread(sample.chosen("subset", subset), False)
        if len(subset) != h:
            raise InputError(f"subset must have h = {h} rows, not {len(subset)}")
        return _Given([rows], rows)
    if start is None:
        return _Given([], None)
    several = np.iterable(start) and any(map(np.iterable, start))
    starts = [sample.spread(sample.chosen("start", rows), False) for rows in (start if several else [start])]
    if (fewest := min(map(np.count_nonzero, starts))) <= p:
        raise InputError(f"start needs at least {p + 1} rows for p = {p} columns, not {fewest}")
    return _Given(starts, None)


def _given_options(given: _Given) -> dict[str, Any]:
    """The user's rows as plain values."""
    if given.subset is not None:
        return {"subset": np.flatnonzero(given.subset).tolist()}
    return {"start": [np.flatnonzero(rows).tolist() for rows in given.starts]} if given.starts else {}
