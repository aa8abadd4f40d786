"""A case is data: what to fit, on which bytes, against which reference."""

import hashlib
import json
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, Self

import numpy as np

from harness.model.calls import Call
from harness.model.method import Method, Options, Reference
from harness.model.r_values import r_arguments


class Dataset:
    """The named arguments of a call. For one of our methods, that is a matrix of doubles and any named arrays."""

    def __init__(self, name: str, /, *args: Any, **kwargs: Any) -> None:
        self.name, self.call = name, Call(*args, **kwargs)

    @classmethod
    def of(cls, name: str, call: Call) -> Self:
        return cls(name, *call.args, **call.kwargs)

    @property
    def values(self) -> np.ndarray:
        """The first argument, or an empty matrix if that is no array."""
        first = self.call.args[0] if self.call.args else None
        return first if isinstance(first, np.ndarray) else np.empty((0, 0))

    @property
    def shape(self) -> tuple[int, ...]:
        """That of the largest array."""
        return max((np.shape(array) for array in self.call.arrays()), key=np.prod, default=())

    @cached_property
    def sha256(self) -> str:
        """For one matrix, the hash of its shape and its doubles, row by row. Otherwise that of all that R gets."""
        if self.call.is_one_matrix:
            return _hash_of(self.values)
        described = json.dumps(
            r_arguments(self.call), default=lambda array: _hash_of(np.where(np.isnan(array), np.nan, array))
        )
        return hashlib.sha256(described.encode()).hexdigest()


def _hash_of(values: np.ndarray) -> str:
    digest = hashlib.sha256(repr(values.shape).encode())
    digest.update(np.ascontiguousarray(values, dtype="<f8").ravel().data)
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

    @property
    def keywords(self) -> Options:
        """The options, with the named arguments among the data."""
        return self.options | self.data.call.kwargs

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
