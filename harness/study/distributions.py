"""The kinds of scenario. Each turns rows from N(0, K) into its own, and is also its table in a study file."""

from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, ConfigDict, Field

from harness.model.errors import UsageError
from harness.study.user_code import Function

Share = Annotated[float, Field(ge=0, le=1)]
Magnitude = Annotated[float, Field(ge=-1e100, le=1e100)]
Name = Annotated[str, Field(pattern=r"^[A-Za-z0-9][A-Za-z0-9._-]*$", max_length=60)]
SampleSizes = Annotated[list[Annotated[int, Field(ge=3, le=10_000_000)]], Field(min_length=1)]


class Table(BaseModel):
    """A table of a study file: unknown keys and values of another type are refused."""

    model_config = ConfigDict(extra="forbid", frozen=True, strict=True, allow_inf_nan=False)


class Grid(Table):
    """Which point of a grid a scenario or an estimator is. Reading a study file fills this in."""

    family: str
    label: str
    point: dict[str, Any]


class Distribution(Table):
    name: Name
    label: str | None = None
    sample_sizes: SampleSizes | None = None
    grid: Grid | None = None

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        """Change the normal rows in place."""


class Normal(Distribution):
    kind: Literal["normal"]


class ScaleContamination(Distribution):
    """With probability `share` a row comes from N(0, scale²·K)."""

    kind: Literal["scale"]
    share: Share
    scale: Annotated[Magnitude, Field(gt=0)]

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        rows[rng.random(len(rows)) < self.share] *= self.scale


class ShiftContamination(Distribution):
    """With probability `share` a row comes from N(location, K)."""

    kind: Literal["shift"]
    share: Share
    location: list[Magnitude]

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        rows[rng.random(len(rows)) < self.share] += self.location


class StudentT(Distribution):
    """Multivariate t with scatter K."""

    kind: Literal["t"]
    df: Annotated[float, Field(ge=0.1)]

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        rows /= np.sqrt(rng.chisquare(self.df, (len(rows), 1)) / self.df)


class DecimalError(Distribution):
    """Exactly round(share·n) rows are multiplied by `factor`."""

    kind: Literal["decimal"]
    share: Share
    factor: Magnitude

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        rows[rng.choice(len(rows), round(self.share * len(rows)), replace=False)] *= self.factor


class Cellwise(Distribution):
    """With probability `share` a single cell is replaced by `value`."""

    kind: Literal["cellwise"]
    share: Share
    value: Magnitude

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        rows[rng.random(rows.shape) < self.share] = self.value


class PointMass(Distribution):
    """With probability `share` a row comes from N(location, spread²·K): the point itself at spread 0."""

    kind: Literal["point_mass"]
    share: Share
    location: list[Magnitude]
    spread: Annotated[Magnitude, Field(ge=0)] = 0.0

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        hit = rng.random(len(rows)) < self.share
        rows[hit] = rows[hit] * self.spread + self.location


class Custom(Distribution):
    """The user's `function(rows, rng, …)` returns the sample. It is also given all further keys of its table."""

    model_config = ConfigDict(extra="allow")

    kind: Literal["custom"]
    function: Function

    def contaminate(self, rows: np.ndarray, rng: np.random.Generator) -> None:
        sample = self.function.function(rows, rng, **self.model_extra or {})
        if np.shape(sample) != rows.shape:
            raise UsageError(
                f"{self.function.name} must return a sample of shape {rows.shape}, not {np.shape(sample)}."
            )
        rows[:] = sample


AnyDistribution = Annotated[
    Normal | ScaleContamination | ShiftContamination | StudentT | DecimalError | Cellwise | PointMass | Custom,
    Field(discriminator="kind"),
]
