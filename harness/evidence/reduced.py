"""Answers that are R's own on fewer columns or fewer rows: the problem that is left, and the way back from it."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial

import numpy as np

from harness.evidence import implied
from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.exact_fits import WILD, most_common
from harness.evidence.groups import why_no_group
from harness.model.case import Case, Dataset
from harness.model.fields import DEPARTURES, STREAM, Fields, Unit
from harness.model.method import Reference
from harness.model.trial import Trial

PART = "/part"  # ends the name of a smaller problem's data
AS_GIVEN = "as_given"  # an option of a case: fit all its rows and columns
_REDUCING = {"tied_columns", "relations", "group"}
_ROUNDED_EIGENVALUE = 1e-9  # of a correlation matrix: single precision leaves about 1e-14, and five digits 1e-10


def smaller_case(case: Case, answer: Fields, with_group: bool = False) -> Case:
    """The case on the answer's fitted columns, and without the rows that it sets aside. Incomplete rows stay so."""
    X = case.data.values
    rows = np.arange(len(X)) if with_group else np.delete(np.arange(len(X)), answer.get("set_aside", []))
    values = np.where(np.isfinite(X).all(axis=1, keepdims=True), X, np.nan)
    values = values[np.ix_(rows, implied.free_columns(answer, X.shape[1]))]
    return replace(case, data=Dataset(case.data.name + PART, values), twin=None, witness_of=None)


def reduced_problem(trial: Trial) -> Iterator[Equivalent]:
    """R's own call on the fitted columns and rows."""
    case, answer = trial.case, trial.candidate_fields
    if not implied.is_reduced(answer):
        return
    smaller = smaller_case(case, answer)
    # There the answer must be R's, or differ from it only by the method's other rules.
    option = "as_r" if set(answer[DEPARTURES]) <= _REDUCING else AS_GIVEN
    smaller = replace(smaller, options=case.options | {option: True})
    n, p = smaller.data.values.shape
    yield Equivalent(f"R's answer for the other {n} rows and {p} columns", smaller, partial(_lifted, case, answer))


def _lifted(case: Case, answer: Fields, part: Fields) -> Fields:
    """The answer to the smaller problem, with the other rows measured against it and the other columns put back."""
    X, schema = case.data.values, case.method.schema
    used, aside = np.isfinite(X).all(axis=1), answer.get("set_aside", np.empty(0, int))
    rows, fitted = np.delete(np.arange(len(X)), aside), implied.free_columns(answer, X.shape[1])
    whole = {"used": used, "exact_fit": "normals" in answer}
    for name, value in part.items():
        if schema[name].unit is Unit.ROWS:
            whole[name] = rows[np.asarray(value, int)]
        elif schema[name].is_per_row and name != "used":
            whole[name] = np.zeros(len(X), value.dtype)
            whole[name][rows] = value
        elif name not in (STREAM, "used", "exact_fit") and (
            "p" not in (schema[name].axes or "") or len(fitted) == X.shape[1]
        ):
            whole[name] = value
    stages = [stage for stage in ("", "raw_") if f"{stage}covariance" in part]
    for stage in stages:
        if f"{stage}distances" in whole:
            offsets = X[np.ix_(aside, fitted)] - part[f"{stage}center"]
            whole[f"{stage}distances"][aside] = implied.squared_distances(offsets, part[f"{stage}covariance"])
    cutoff = part.get("cutoff", implied.chi2(len(fitted)))  # which R does not give
    if "distances" not in whole:
        return {}
    is_off = used & _is_off(X, answer, used & (whole["distances"] < cutoff) & np.isin(np.arange(len(X)), rows))
    if "deleted_distances" in whole:
        whole["deleted_distances"][aside] = whole["distances"][aside]
    for name in whole.keys() & {"distances", "raw_distances", "deleted_distances"}:
        whole[name][is_off] = np.inf
    whole["outliers"] = used & (whole["distances"] >= cutoff)
    if np.count_nonzero(regular := used & ~whole["outliers"]) < len(fitted) + 2:
        regular = used & ~is_off if np.count_nonzero(used & ~is_off) >= len(fitted) + 2 else used
    for stage in stages if len(fitted) < X.shape[1] else ():
        center, covariance = part[f"{stage}center"], part[f"{stage}covariance"]
        completed = _completed(X[regular], fitted, center, covariance)
        whole[f"{stage}center"], whole[f"{stage}covariance"] = completed
    return whole


def _is_off(X: np.ndarray, answer: Fields, accepted: np.ndarray) -> np.ndarray:
    """The rows that violate a relation, as is checked with the hyperplanes, or are wild in a tied column."""
    used = np.isfinite(X).all(axis=1)
    is_off = ~np.isin(np.arange(len(X)), answer.get("hyperplane_rows", np.arange(len(X))))
    for column in X.T[answer.get("tied_columns", [])]:
        value = most_common(_rows_of_tie(column, used, answer))[0]
        misses = np.abs(column - value)
        if (is_other := used & (misses > 1e-15 * abs(value))).any():
            is_off |= misses > WILD * np.median(
                misses[is_other & accepted if (is_other & accepted).any() else is_other]
            )
    return is_off


def _rows_of_tie(column: np.ndarray, used: np.ndarray, answer: Fields) -> np.ndarray:
    """A column is tied in all the rows, or else in those that are left once a group is set aside."""
    if most_common(column[used])[1] >= 0.5:
        return column[used]
    return column[used & ~np.isin(np.arange(len(column)), answer.get("set_aside", []))]


def _completed(
    rows: np.ndarray, fitted: np.ndarray, center: np.ndarray, covariance: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """The centre and covariance for all the columns, by their regression on the fitted ones."""
    offsets = rows - rows[0]
    mean, offsets = rows[0] + offsets.mean(axis=0), offsets - offsets.mean(axis=0)
    units = np.sqrt(covariance.diagonal())
    slopes = np.linalg.lstsq(offsets[:, fitted] / units, offsets, rcond=1e-15)[0] / units[:, None]
    slopes[:, fitted] = np.eye(len(fitted))
    residuals = offsets - offsets[:, fitted] @ slopes
    whole = slopes.T @ covariance @ slopes + residuals.T @ residuals / max(len(rows) - 1, 1)
    return mean + (center - mean[fitted]) @ slopes, whole


def needless_reduction(trial: Trial) -> str | None:
    """Only a column that is tied may be left out as such, and only a group that R accepts may be set aside."""
    answer, X = trial.candidate_fields, trial.case.data.values
    used = np.isfinite(X).all(axis=1)
    for column in answer.get("tied_columns", ()):
        # Fewer ties can make an exact fit of the rows that reweighting keeps, and a quarter of the pairs make Qn zero.
        values = _rows_of_tie(X[:, column], used, answer)
        shares = np.unique(values, return_counts=True)[1] / len(values)
        if shares.max() < 0.5 and (shares @ shares < 0.15 or _is_plainly_regular(trial)):
            return f"We leave out column {column} as tied, but no value fills half of its rows."
    if "set_aside" not in answer:
        return None
    with_group, aside = smaller_case(trial.case, answer, with_group=True), answer["set_aside"]
    reference = trial.reference.run(with_group).fields or {}
    is_rs_own = set(answer[DEPARTURES]) <= _REDUCING | {"consistency"}
    # A PCA can flag a row for its orthogonal distance, though that row inflates its components.
    is_inflated = np.max(reference.get("eigenvalues", 0.0)) > 2 * np.max(answer.get("eigenvalues", np.inf))
    if is_rs_own and "outliers" in reference and reference["outliers"][aside].all() and not is_inflated:
        return "We set rows aside that R flags anyway, so R's answer should have stayed."
    untied = [j for j in range(X.shape[1]) if most_common(X[used, j])[1] < 0.5]
    columns = np.setdiff1d(untied, answer.get("redundant_columns", ()))
    why = why_no_group(X[np.ix_(used, columns)], np.isin(np.arange(len(X)), aside)[used])
    return why and f"We set {len(aside)} rows aside, but {why}."


def _is_plainly_regular(trial: Trial) -> bool:
    """Whether the tie is the only reason that we depart, and yet R's covariance has spread in every column."""
    answer, reference = trial.candidate_fields, trial.reference_fields
    is_only_tie = len(answer["tied_columns"]) == 1 and set(answer[DEPARTURES]) == {"tied_columns"}
    if not is_only_tie or "covariance" not in reference or reference.get("exact_fit"):
        return False
    return bool((reference["covariance"].diagonal() > 1e-6 * answer["covariance"].diagonal()).all())


def fits_the_rounding(trial: Trial) -> Iterator[str]:
    """Why R's own numbers are no yardstick: they rest on the last digits by which rows miss a relation."""
    answer, reference = trial.candidate_fields, trial.reference_fields
    sees_relation = "normals" in answer or "exact fit" in trial.candidate_outcome.message
    is_in_doubt = trial.candidate.is_ours and trial.case.options.get("as_r") and sees_relation and not trial.agrees
    if not is_in_doubt or "covariance" not in reference:
        return
    with np.errstate(all="ignore"):
        deviations = np.sqrt(reference["covariance"].diagonal())
        correlation = reference["covariance"] / deviations / deviations[:, None]
    if not np.isfinite(correlation).all() or np.linalg.eigvalsh(correlation)[0] > _ROUNDED_EIGENVALUE:
        return
    if "normals" in answer and reference.get("exact_fit"):  # both sides see it, so must agree if it holds exactly
        rows, normals = trial.case.data.values[answer["hyperplane_rows"]], answer["normals"]
        if (np.abs(rows @ normals.T - answer["offsets"]) <= 1e-13 * (np.abs(rows) @ np.abs(normals.T))).all():
            return
    yield "A relation among the columns holds to the data's last digits, and R's answer rests on those digits."


def unapplied_rule(trial: Trial) -> Iterator[str]:
    """Where a column is tied or R finds an exact fit, R's own answer is not robust, and agreeing with it is no pass."""
    case, answer = trial.case, trial.candidate_fields
    X = case.data.values[np.isfinite(case.data.values).all(axis=1)]
    is_exempt = case.method.takes_wide_data and (len(X) < 3 * X.shape[1] or "start" in case.options)
    if (
        not trial.candidate.is_ours
        or case.options.get("as_r")
        or AS_GIVEN in case.options
        or is_exempt
        or "covariance" not in answer
    ):
        return
    if tied := [j for j in implied.free_columns(answer, X.shape[1]) if most_common(X[:, j])[1] >= 0.5]:
        yield f"Column {tied[0]} is tied, and our default should have left it out."
    if answer.get("exact_fit") and not answer.get("refitted"):
        yield "Our default gives an exact fit, where it should have left out a column."


def all_tied(trial: Trial) -> Iterator[str]:
    """Why our default refuses by its rule, though R may answer."""
    X = trial.case.data.values
    X = X[np.isfinite(X).all(axis=1)]
    is_refused = trial.candidate.is_ours and trial.candidate_outcome.failure == "refused"
    if is_refused and len(X) and all(most_common(column)[1] >= 0.5 for column in X.T):
        yield "In every column one value fills half of the rows, and our default refuses that."


def reductions(for_one_column: Reference | None = None) -> tuple[Departure, Departure, Departure]:
    """The three rules of a fit. A package that takes no single column needs another reference for that."""

    def equivalents(trial: Trial) -> Iterator[Equivalent]:
        for each in reduced_problem(trial):
            if for_one_column and each.case and each.case.data.values.shape[1] == 1:
                each = replace(each, case=replace(each.case, reference=for_one_column))
            yield each

    return (
        Departure("tied_columns", "leave out tied columns", equivalents, needless_reduction),
        Departure("relations", "leave out one column of each relation", equivalents, needless_reduction),
        Departure("group", "set aside a group beyond a gap that R's fit accepts", equivalents, needless_reduction),
    )


REDUCTIONS = TIED_COLUMNS, RELATIONS, GROUP = reductions()
