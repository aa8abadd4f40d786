"""Projection pursuit, and the spatial median that it is centred on.

A further option, `exact_center`, gives R the spatial median to full precision in place of pcaPP's.
"""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.evidence.equivalents import Equivalent
from harness.methods.components.common import ROBUST_SCALE, Components, hbk, octane, other_case, wide_tables
from harness.methods.components.flags import FOR_WIDE_DATA
from harness.methods.loadings import FINISHED_ROTATION
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.fields import DEPARTURES, Field, Fields, Unit
from harness.model.guarantees import Guarantees
from harness.model.method import Gives, Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import Tolerance
from harness.model.trial import Trial

INEXACT_CENTER = Tolerance(1e-5, "inexact_center")


class _OnSpatialMedian(Spec):
    adapter_options = ("exact_center", *Components.adapter_options)
    reasons = {
        INEXACT_CENTER.reason: "pcaPP stops its search for the spatial median after about six digits. The cases with "
        "exact_center give R the exact one, and are held to the default tolerance."
    }

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        least = super().tolerance(X, options, reference)
        return least if options.get("exact_center") else max(least, INEXACT_CENTER)

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        yield from super().equivalents(trial)
        if not trial.case.options.get("exact_center"):
            yield Equivalent(
                "R's answer with the exact spatial median, at which the unit vectors to the rows balance",
                trial.case_with(exact_center=True),
                defect="stops short of the spatial median",
            )


class SpatialMedian(_OnSpatialMedian):
    name = "spatial_median"
    title = "Spatial median"
    gives = Gives.OTHER
    main_fields = ("value",)
    fields = (Field("value", "p", Unit.LOCATION, "value"),)
    references = (Reference("l1median", "pcaPP"),)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        X = hbk(samples)
        hard = {"times-1e6": X * 1e6, "times-1e-6": X * 1e-6, "with-its-median": np.vstack([X, np.median(X, axis=0)])}
        for data in (*samples.classic, *wide_tables(samples)):
            yield from (self.case(data, options) for options in ({}, {"exact_center": True}))
        yield from (self.case(Dataset(f"hard/hbk-{name}", values)) for name, values in hard.items())


def _reference(name: str, options: Options) -> Reference:
    return Reference(
        name,
        "rrcov",
        also_needs=("pcaPP",),
        options=options,
        on_all_tables=({"k": 2},),
        on_a_few=(
            {},
            *({"k": 2, "scale": scale, "exact_center": True} for scale in ("mad", "qn", "sd")),
            {"k": 1, "scale": "qn", "quantile": 0.99},
            {"k": 2, "standardize": True},
        ),
        on_hard_data=(),  # their twins do not hold: the spatial median moves a little with a far row
    )


class PursuitPca(_OnSpatialMedian, Components):
    name = "pursuit_pca"
    title = "Projection pursuit PCA"
    reasons = _OnSpatialMedian.reasons | Components.reasons
    departures = (*FOR_WIDE_DATA, ROBUST_SCALE, FINISHED_ROTATION)
    guarantees = Guarantees(
        efficiency=0.01,
        bias=0.1,
        finds_groups=0.0,
        breakdown=0.25,
        takes_columns=(),
        follows="a common unit",
        is_calibrated=False,
    )
    references = (_reference("PcaGrid", {}), _reference("PcaProj", {"search": "rows"}))

    def read(self, result: Any, X: np.ndarray) -> Fields:
        fields = super().read(result, X)
        for name in fields.keys() & {"explained_variance_ratio", "rotated_variance_ratio"}:
            fields[name] = np.nan_to_num(fields[name])  # shares of an unknown total are NaN, which would equal nothing
        return fields

    def implied(self, case: Case, fields: Fields) -> Fields:
        implied = super().implied(case, fields)
        has_count = case.options.get("k") or "few_components" in fields.get(DEPARTURES, ())
        if has_count and fields.keys() >= {"eigenvalues", "orthogonal_distances"}:
            implied["all_eigenvalues"] = fields["eigenvalues"]
            if np.nanmax(fields["orthogonal_distances"]) > 0:
                implied["explained_variance_ratio"] = np.zeros_like(fields["eigenvalues"])
        return implied

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        case = trial.case
        if case.options.get("standardize") not in (True, "sd", "mad"):
            yield from super().equivalents(trial)
            return
        X = case.data.values
        rows = X[np.isfinite(X).all(axis=1)]
        scale = rows.std(axis=0, ddof=1)
        if case.options["standardize"] == "mad":
            scale = 1.4826 * np.median(np.abs(rows - np.median(rows, axis=0)), axis=0)
            # The grid orders its axes by their MADs, which are now equal. We keep their order; R's rounding would not.
            scale /= 1 + 1e-9 * np.arange(len(scale)) * (len(scale) <= len(rows))
        scale[scale == 0] = 1.0
        yield Equivalent(
            "R's answer for columns that were divided by their scales beforehand",
            other_case(case, X / scale, "scaled", standardize=False),
            lambda fields: fields | {"center": fields["center"] * scale, "scale": scale},
            defect="does not scale the rows that it scores",
            is_binding=True,
        )

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        X, ones = hbk(samples), np.ones((75, 2))
        hard = {
            "times-1e-6": X * 1e-6,
            "times-1e6": X * 1e6,
            "with-two-constants": np.column_stack([X, ones]),
            "with-a-missing-value": np.vstack([X, [1, np.nan, 1]]),
        }
        for reference in self.references:
            for data in wide_tables(samples):
                for options in ({"k": 3}, {"k": 2, "scale": "qn", "exact_center": True}):
                    yield self.case(data, options, reference=reference.name)
            yield self.case(octane(samples), {"k": 2, "standardize": True}, reference=reference.name)
            yield from (self.case(data, {"k": 1}, reference=reference.name) for data in samples.tied)
            for name, values in hard.items():
                yield self.case(Dataset(f"hard/hbk-{name}", values), reference=reference.name)
        total = Dataset("hard/hbk-with-a-total", np.column_stack([X, X[:, 0] + X[:, 1]]))
        yield from (self.case(data, reference="PcaProj") for data in (total, octane(samples)))
