"""Classical principal components."""

from collections.abc import Iterator

import numpy as np

from harness.evidence.equivalents import Equivalent
from harness.methods.components.common import Components, hbk, other_case, wide_tables
from harness.methods.loadings import two_clusters
from harness.model.case import Case, Dataset
from harness.model.guarantees import Guarantees
from harness.model.method import Reference
from harness.model.samples import Samples
from harness.model.trial import Trial

_PER_COLUMN = ("center", "scale", "components", "loadings")


class ClassicalPca(Components):
    name = "classical_pca"
    title = "Classical PCA"
    is_robust = False
    guarantees = Guarantees(
        efficiency=0.999,
        breakdown=0.0,
        takes_columns=(),
        follows="a common unit",
        is_calibrated=False,
        covers_with=(0,),
    )
    references = (
        Reference(
            "PcaClassic",
            "rrcov",
            on_all_tables=({"k": 2},),
            on_a_few=(
                {},
                {"k": "auto"},
                {"k": 1, "quantile": 0.99},
                *({"k": 2, "standardize": scale} for scale in (True, "mad")),
                *({"k": 2, "rotation": rotation} for rotation in ("varimax", "promax")),
            ),
            on_hard_data=({"k": 1},),
        ),
    )

    def equivalents(self, trial: Trial) -> Iterator[Equivalent]:
        X = trial.case.data.values
        if X.shape[1] == 1:
            yield Equivalent(
                "R's answer with a column of zeros beside the data",
                other_case(trial.case, np.column_stack([X, np.zeros(len(X))]), "widened"),
                lambda fields: fields | {name: fields[name][:1] for name in _PER_COLUMN} | {"orthogonal_cutoff": 0.0},
            )
        yield from super().equivalents(trial)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield self.case(two_clusters(samples), {"k": 2, "rotation": "promax"})
        for data in wide_tables(samples):
            yield from (self.case(data, options) for options in ({}, {"k": 3}, {"k": "auto", "standardize": True}))
        yield self.case(Dataset("hard/one-column", hbk(samples)[:, :1]))
