"""What every PCA's spec says of what R lacks: calibrated flags, the default k of wide data, rotated shares."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.evidence.implied import probed_rows
from harness.methods.spec import Spec
from harness.model.case import Case
from harness.model.fields import CHECKED_ALONE, DEPARTURES, Field, Fields, Unit, to_fields
from harness.model.method import Options
from harness.model.trial import Trial
from py_estimators import PCAResult, spatial_median

R_FLAGS = "r_flags"  # an option that keeps R's cut-offs, and all our other rules

_CUTOFFS = ("score_cutoff", "orthogonal_cutoff")
_TESTED = ("tested_score_distances", "tested_orthogonal_distances")
_MEASURED = ("scores", "score_distances", "orthogonal_distances")

OWN_FIELDS = (
    Field("component_correlations", "kk", Unit.ABSOLUTE, CHECKED_ALONE),
    Field("rotated_variance_ratio", "k", Unit.ABSOLUTE, CHECKED_ALONE),
    *(Field(name, "n", Unit.DISTANCE, CHECKED_ALONE) for name in _TESTED),
    *(Field(f"new_{name}", None, Unit.DISTANCE, CHECKED_ALONE) for name in _TESTED),
)


def _complete(case: Case) -> np.ndarray:
    return case.data.values[np.isfinite(case.data.values).all(axis=1)]


def _with_rs_flags(trial: Trial) -> Iterator[Equivalent]:
    n, p = _complete(trial.case).shape
    if n < 2 * p and not trial.case.options.get(R_FLAGS):
        yield Equivalent(
            "R's answer in all but the flags and their cut-offs",
            trial.case_with(**{R_FLAGS: True}),
            lambda fields: {name: value for name, value in fields.items() if name not in ("outliers", *_CUTOFFS)},
        )


def _with_few_components(trial: Trial) -> Iterator[Equivalent]:
    rows = _complete(trial.case)
    if len(rows) <= rows.shape[1] and "k" not in trial.case.options:
        k = min(_count_for_wide_data(rows / trial.candidate_fields["scale"]), trial.case.options.get("kmax", 10))
        yield Equivalent(f"R's answer with k = {k}", trial.case_with(k=k))


def _count_for_wide_data(rows: np.ndarray) -> int:
    """The rule as the manual states it."""
    (n, p), offsets = rows.shape, rows - spatial_median(rows)
    lengths = np.hypot.reduce(offsets, axis=1, keepdims=True)
    values = np.linalg.svd(offsets / np.where(lengths > 0, lengths, 1.0), compute_uv=False)
    holding_most = 1 + np.count_nonzero(np.cumsum(values**2) < 0.8 * np.sum(values**2))
    above_noise = np.count_nonzero(values > np.polyval([0.56, -0.95, 1.82, 1.43], n / p) * np.median(values))
    return max(int(np.min([holding_most, above_noise, 10, n // 5])), 1)


FOR_WIDE_DATA = (
    Departure("calibrated_flags", "flag by held-out distances where the rows are few for the columns", _with_rs_flags),
    Departure("few_components", "keep only the leading components of wide data", _with_few_components),
)


class Flagging(Spec):
    """A PCA. Calibrated flags must follow from the tested distances, and the cases under truth/ hold their level."""

    def python_options(self, options: Options) -> Options:
        keywords = super().python_options(options)
        return (
            keywords | {"as_r": ["calibrated_flags"]} if options.get(R_FLAGS) and not options.get("as_r") else keywords
        )

    def read(self, result: Any, X: np.ndarray) -> Fields:
        """With what the result makes of a few of the rows when they are given as new ones."""
        fields = super().read(result, X)
        if not isinstance(result, PCAResult):
            return fields
        new = X[probed_rows(X)]
        projection, names = result.project(new), [*_MEASURED]
        if result.options["as_r"] or "calibrated_flags" in fields[DEPARTURES]:  # else these would take ten more fits
            fields["new_contributions"] = np.asarray(result.contributions(new))
            names += ["outliers", *_TESTED]
        return fields | to_fields({f"new_{name}": getattr(projection, name) for name in names}, self.schema)

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = self.implied_by_rs_rules(case, fields) | _of_rotation(fields)
        is_calibrated = fields.keys() >= {*_TESTED}
        if is_calibrated:
            implied = {name: value for name, value in implied.items() if name not in _CUTOFFS}
            for prefix in ("", "new_"):
                beyond = [
                    fields[prefix + name] > fields[cutoff] for name, cutoff in zip(_TESTED, _CUTOFFS, strict=True)
                ]
                implied[f"{prefix}outliers"] = np.any(beyond, axis=0)
            implied["outliers"][fields.get("set_aside", [])] = True
        if "new_contributions" in fields:
            implied["new_contributions"] = _adding_up(fields, _TESTED if is_calibrated else _MEASURED[1:])
        return implied

    def implied_by_rs_rules(self, case: Case, fields: Fields) -> Fields:
        """`implied`, were the flags R's."""
        return super().implied(case, fields)


def _of_rotation(fields: Fields) -> Fields:
    """The rotated components' correlations and shares, from the loadings before and after the rotation."""
    if not fields.keys() >= {"rotated_variance_ratio", "components", "eigenvalues", "explained_variance_ratio"}:
        return {}
    pattern, values = fields["loadings"], fields["eigenvalues"]
    axes = np.linalg.pinv((fields["components"] / np.sqrt(values)).T @ pattern)
    structure = fields["components"] * np.sqrt(values) @ axes.T
    shares = (pattern * structure).sum(axis=0) / values.sum() * fields["explained_variance_ratio"].sum()
    return {"component_correlations": axes @ axes.T, "rotated_variance_ratio": shares}


def _adding_up(fields: Fields, distances: tuple[str, ...]) -> np.ndarray:
    """The contributions, changed if they do not sum to the squared distances in units of their cut-offs."""
    ratios = (fields[f"new_{name}"] / fields[cutoff] for name, cutoff in zip(distances, _CUTOFFS, strict=True))
    parts, total = fields["new_contributions"], np.nansum([ratio**2 for ratio in ratios], axis=0)
    surplus = parts.sum(axis=1) - total
    return parts - np.where(np.abs(surplus) > 1e-6 * np.abs(parts).sum(axis=1), surplus, 0.0)[:, None]
