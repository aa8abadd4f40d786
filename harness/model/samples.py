"""The data from which the suite and each method's spec make their cases."""

import contextlib
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from harness.model.case import Dataset
from r_bridge import RError, RSession

CLASSIC = (
    *("aircraft", "bushfire", "coleman", "delivery", "education", "hbk"),
    *("heart", "milk", "phosphor", "salinity", "starsCYG", "wood"),
)


@dataclass
class Samples:
    """Data sets from an R and from its random stream.

    `scenarios` are the published study's. Each has an `id` and an `n`, and can `draw` a replicate.
    """

    r: RSession
    scenarios: Sequence[Any] = ()

    @cached_property
    def tables(self) -> dict[str, Dataset]:
        """The numeric columns of the tables in robustbase and rrcov."""
        tables = self.r.call("package_datasets", package="robustbase").values
        with contextlib.suppress(RError):  # without rrcov, its cases are not_run
            tables |= self.r.call("package_datasets", package="rrcov").values
        return {name: Dataset(f"data/{name}", values) for name, values in tables.items() if values.shape[1] > 1}

    @property
    def classic(self) -> list[Dataset]:
        """Twelve tables that the literature uses most."""
        return [self.tables[name] for name in CLASSIC]

    @cached_property
    def few(self) -> list[Dataset]:
        """Four small data sets, on which every option is tried."""
        return [self.tables["bushfire"], self.tables["wood"], self.contaminated(101, 3), self.contaminated(200, 6)]

    @cached_property
    def tied(self) -> list[Dataset]:
        """Discrete data, where rounding can decide which of two equally near rows is taken."""
        found = []
        for n, p in ((30, 2), (100, 2), (60, 3), (200, 4), (700, 3)):
            X = self.gaussian(n, p, seed=n)
            kinds = {
                "tenths": np.round(X, 1),
                "integers": np.round(2 * X),
                "five-levels": np.clip(np.round(1.5 * X), -2, 2),
                "repeated-rows": X[np.arange(n) // 3],
            }
            found += [Dataset(f"tied/{kind}/{n}x{p}", values) for kind, values in kinds.items()]
        return found

    @cached_property
    def mostly_one_value(self) -> Dataset:
        return Dataset("hard/one-column/7-of-10-equal", np.array([[1.0]] * 7 + [[2.0], [3.0], [5.0]]))

    @cached_property
    def large(self) -> Dataset:
        """Enough rows for every pass over them to be cut into pieces for threads."""
        return self.contaminated(150000, 8)

    def paper(self, replicates: Mapping[int, int] | None = None) -> Iterator[tuple[Dataset, int]]:
        """The study's data and seeds: two replicates a scenario, or as many as are given for its n."""
        for scenario in self.scenarios:
            for number in range(1, (replicates[scenario.n] if replicates else 2) + 1):
                values, seed = scenario.draw(number)
                yield Dataset(f"paper/{scenario.id}/{number}", values), seed

    def gaussian(self, n: int, p: int, seed: int = 1) -> np.ndarray:
        """R's `set.seed(seed); matrix(rnorm(n * p), n)`."""
        return self.r.call("gaussian_matrix", n=n, p=p, seed=seed).values["X"]

    def contaminated(self, n: int, p: int) -> Dataset:
        """Correlated Gaussian rows, the first eighth of them shifted."""
        X = np.cumsum(self.gaussian(n, p, seed=n + p), axis=1)
        X[: n // 8, 0] += 8
        return Dataset(f"grid/{n}x{p}", X)

    @cached_property
    def sizes(self) -> list[Dataset]:
        """Shapes on both sides of each point where a search changes course."""
        shapes = (
            *((22, 2), (23, 2), (17, 3), (18, 3), (15, 4), (16, 4), (14, 5), (15, 5)),  # every start, or 500
            *((50, 10), (60, 30), (200, 6), (599, 3)),
            *((600, 3), (601, 2), (899, 4), (900, 3), (1199, 2), (1201, 3), (1499, 3), (1500, 3), (2000, 5)),  # groups
            *((5000, 2), (5001, 2)),  # ten fits finished, or one
        )
        return [self.contaminated(n, p) for n, p in shapes]


def changed(X: np.ndarray, where: Any, value: Any) -> np.ndarray:
    """A copy with `value` in some of its cells."""
    X = X.copy()
    X[where] = value
    return X
