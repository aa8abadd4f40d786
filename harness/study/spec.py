"""The study file: its schema, and reading it."""

import tomllib
from pathlib import Path
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import Field

from harness.study.distributions import AnyDistribution, Distribution, SampleSizes, Table

PAPER_FILE = Path(__file__).with_name("paper.toml")


class Correlation(Table):
    blocks: list[list[list[float]]]

    def full(self) -> np.ndarray:
        from scipy.linalg import block_diag

        return block_diag(*self.blocks)


class Study(Table):
    format_version: int = 1
    title: str = "Monte Carlo study"
    seed: int = 1
    replicates: Annotated[int, Field(ge=1)] = 1000
    sample_sizes: SampleSizes
    k: int
    rotation: Literal["varimax", "none"] = "varimax"
    aggregate: Literal["rss", "sum"] = "rss"
    correlation: Correlation
    scenarios: list[AnyDistribution]
    estimators: list[dict[str, Any]]

    def sizes_of(self, distribution: Distribution) -> list[int]:
        return distribution.sample_sizes or self.sample_sizes


def load_study(source: str | Path) -> Study:
    return Study.model_validate(tomllib.loads((PAPER_FILE if source == "paper" else Path(source)).read_text("utf-8")))
