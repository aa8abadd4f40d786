"""A scenario is a distribution at one sample size. A replicate is one draw from it, with a seed for the estimators.

>>> scenario = paper_scenarios()[0]
>>> data, seed = scenario.draw(1)
>>> scenario.id, data.shape
('normal/n100', (100, 9))
"""

import hashlib
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from harness.study.distributions import Distribution
from harness.study.spec import Study, load_study


class Replicate(NamedTuple):
    data: np.ndarray
    seed: int  # valid for R's set.seed


@dataclass(frozen=True, eq=False)
class Scenario:
    distribution: Distribution
    n: int
    root: np.ndarray  # upper Cholesky factor of the true correlation matrix
    study_seed: int

    @property
    def name(self) -> str:
        return self.distribution.name

    @property
    def label(self) -> str:
        return self.distribution.label or self.name

    @property
    def id(self) -> str:
        return f"{self.name}/n{self.n}"

    def draw(self, replicate: int) -> Replicate:
        """The replicate of this number (from 1). Each has its own random stream, so the order of drawing is free."""
        digest = hashlib.sha256(f"{self.study_seed}/{self.id}/{replicate}".encode()).digest()
        rng = np.random.Generator(np.random.PCG64(int.from_bytes(digest[:16])))
        data = rng.standard_normal((self.n, len(self.root))) @ self.root
        self.distribution.contaminate(data, rng)
        return Replicate(data, int.from_bytes(digest[16:20]) >> 1)


def scenarios_of(study: Study) -> list[Scenario]:
    """Every distribution of the study at each of its sample sizes, the smallest size first."""
    root = np.linalg.cholesky(study.correlation.full()).T
    scenarios = [Scenario(each, n, root, study.seed) for each in study.scenarios for n in study.sizes_of(each)]
    return sorted(scenarios, key=lambda scenario: scenario.n)


def paper_scenarios() -> list[Scenario]:
    """The paper's twelve scenarios: seven at n = 100, then five at n = 1000."""
    return scenarios_of(load_study("paper"))
