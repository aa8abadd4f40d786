"""Promax rotation."""

from collections.abc import Iterator

from harness.methods.loadings import Varimax, loading_matrices
from harness.model.case import Case
from harness.model.method import Reference
from harness.model.samples import Samples


class Promax(Varimax):
    name = "promax"
    title = "Promax"
    references = (Reference("promax", "stats"),)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data, _ in loading_matrices(samples):
            yield from (self.case(data, options) for options in ({}, {"power": 2.5}, {"as_r": True}))
