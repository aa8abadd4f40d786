"""Spherical PCA. With `as_r` it is R's; by default it is confirmed from the definition, in plain R."""

from collections.abc import Iterable, Iterator
from dataclasses import replace

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.methods.components.common import Components, hbk, octane, wide_tables
from harness.methods.components.flags import FOR_WIDE_DATA
from harness.methods.loadings import FINISHED_ROTATION
from harness.model.case import Case, Dataset
from harness.model.guarantees import Guarantees
from harness.model.method import Options, Reference
from harness.model.samples import Samples
from harness.model.trial import Trial

_HANG_LIMIT = 2.0  # seconds; R needs a few hundredths, unless its search for the centre cycles
_OPTIONS: tuple[Options, ...] = ({}, {"k": "auto"}, {"k": 1, "quantile": 0.99}, {"k": 2, "standardize": True})


DEFINITION = Reference(
    "spherical",
    None,
    also_needs=("rrcov",),
    on_all_tables=({"k": 2},),
    on_a_few=_OPTIONS,
    on_hard_data=({"k": 1, "standardize": True},),
)


def _by_the_definition(trial: Trial) -> Iterator[Equivalent]:
    if trial.case.reference != DEFINITION:
        case = replace(trial.case, reference=DEFINITION, witness_of=None, time_limit=60.0)
        yield Equivalent("the definition in plain R, with the exact spatial median", case, is_binding=True)


def _with_eigenvalues_of_scores(trial: Trial) -> Iterable[Equivalent]:
    return () if trial.case.options.get("as_r") else _by_the_definition(trial)


class SphericalPca(Components):
    name = "spherical_pca"
    title = "Spherical PCA"
    guarantees = Guarantees(
        efficiency=0.5,
        bias=0.05,
        finds_groups=0.0,
        breakdown=0.25,
        takes_columns=(),
        follows="a common unit",
        is_calibrated=False,
    )
    references = (
        Reference(
            "PcaLocantore",
            "rrcov",
            on_all_tables=(),
            on_a_few=(*(options | {"as_r": True} for options in _OPTIONS), {"k": 2}),
            on_hard_data=(),
        ),
        DEFINITION,
    )
    departures = (
        *FOR_WIDE_DATA,
        Departure(
            "score_variances",
            "take the eigenvalues from the rows' scores and not from their directions, which frees the flags of units",
            _with_eigenvalues_of_scores,
        ),
        FINISHED_ROTATION,
    )

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        if trial.reference_outcome.failure == "timeout":
            yield from _by_the_definition(trial)
        yield from super().equivalents(trial)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data in samples.tables.values():
            if data.values.shape[1] <= self.widest_table:
                yield self.case(data, {"k": 2, "as_r": True}, time_limit=_HANG_LIMIT)
        for data in wide_tables(samples):
            yield from (self.case(data, options) for options in ({"k": 3}, {"k": 3, "as_r": True}))
        X = hbk(samples)
        for unit in (0.01, 1, 10):
            data = Dataset(f"hard/hbk-times-{unit}", X * unit)
            yield self.case(data, witness_of="eigenvalues_of_directions")
            yield self.case(data, {"as_r": True})
        yield self.case(octane(samples))
        yield self.case(Dataset("hard/one-column", X[:, :1]))
        yield self.case(Dataset("hard/hbk-with-a-constant", np.column_stack([X, np.ones(len(X))])))
        yield self.case(Dataset("hard/hbk-with-a-total", np.column_stack([X, X[:, 0] + X[:, 1]])))
        yield self.case(
            Dataset("hard/centre-on-a-row", np.array([[0.0, 0], [2, 0], [-1, 2], [-1, -1]])), time_limit=_HANG_LIMIT
        )
