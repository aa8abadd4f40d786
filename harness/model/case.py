"""A case is data: what to fit, on which bytes, against which reference."""

import hashlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.model.method import Method, Options, Reference


@dataclass(frozen=True, eq=False)
class Dataset:
    """A named matrix of doubles."""

    name: str
    values: np.ndarray

    @cached_property
    def sha256(self) -> str:
        """The hash of the shape and the little-endian doubles, row by row."""
        digest = hashlib.sha256(repr(self.values.shape).encode())
        digest.update(np.ascontiguousarray(self.values, dtype="<f8").data)
        return digest.hexdigest()


@dataclass(frozen=True)
class Twin:
    """A harmless problem whose estimate, times `scale` plus `shift`, must be that of a hard case."""

    property: str  # in words, for the report
    data: Dataset
    scale: float | list[float] = 1.0
    shift: float | list[float] = 0.0
    options: Options | None = None  # by default, the case's
    is_exact: bool = True  # if not, it can confirm an answer, but a right answer need not follow from it


@dataclass(frozen=True)
class Case:
    """One question, put to a candidate and to a reference."""

    id: str
    method: Method
    reference: Reference
    data: Dataset
    options: Options = field(default_factory=dict)
    seed: int = 1
    time_limit: float = 60.0  # seconds for R
    twin: Twin | None = None
    robustbase_below: str | None = None  # the case means something only with such an R
    witness_of: str | None = None  # a known difference, departure or fault of R that must show here

    @classmethod
    def named(
        cls, method: Method, reference: Reference, data: Dataset, options: Options, seed: int, **more: Any
    ) -> Self:
        """A case with the id method/reference/data/options, and /seed where the seed matters."""
        parts = [method.name, reference.name, data.name, ",".join(_words(options)) or "default"]
        if method.is_random(options):
            parts.append(f"seed={seed}")
        return cls("/".join(parts), method, reference, data, options, seed, **more)


def _words(options: Options) -> Iterator[str]:
    for name, value in options.items():
        if isinstance(value, dict):
            yield from _words(value)
        elif isinstance(value, list):
            yield name
        else:
            yield f"{name}={value}"
