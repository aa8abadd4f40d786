"""The functions of a matrix of loadings: varimax and ψ."""

from collections.abc import Iterator

import numpy as np

from harness.model.case import Case, Dataset
from harness.model.fields import Field, Unit
from harness.model.method import Gives, Method, Reference
from harness.model.samples import Samples


def loading_matrices(samples: Samples) -> Iterator[tuple[Dataset, int]]:
    """Random loadings, each with a number of blocks for ψ's pattern."""
    for p, k, blocks in ((4, 2, 2), (9, 3, 3), (9, 2, 3), (9, 4, 3), (20, 5, 5), (30, 10, 10)):
        for seed in range(1, 5):
            yield Dataset(f"loadings/{p}x{k}/{seed}", samples.gaussian(p, k, seed) / 2), blocks


class Varimax(Method):
    name = "varimax"
    title = "Varimax"
    gives = Gives.OTHER
    main_fields = ("value",)
    fields = (Field("value", None, Unit.LENGTH, "value"),)
    references = (Reference("varimax", "stats"),)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        return (self.case(data) for data, _ in loading_matrices(samples))


class Psi(Method):
    name = "psi"
    title = "ψ"
    gives = Gives.OTHER
    main_fields = ("value",)
    fields = (Field("value", "", Unit.RATIO, "value"),)
    references = (Reference("psi", None),)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data, blocks in loading_matrices(samples):
            pattern = np.eye(blocks)[np.arange(len(data.values)) % blocks].tolist()
            yield from (self.case(data, {"reference": pattern, "aggregate": way}) for way in ("rss", "sum"))


SPECS = (Varimax(), Psi())
