"""Our cases for a user's function of a vector, two samples, a regression, labelled groups or a table.

A recording names these data by their hash, so cases may be added here but never changed. They are made by integer
arithmetic and single divisions, which give the same bits on every machine.
"""

from collections.abc import Callable, Iterator

import numpy as np
import pandas as pd

from harness.model.calls import Formula
from harness.model.case import Dataset
from harness.model.errors import UsageError
from harness.model.samples import changed

SIZES = (*range(2, 14), 20, 49, 50, 101, 500)  # R has tables for small n, and changes its method at 50
_UNIT = 1_000_003  # near the standard deviation of a sum of twelve draws below 2**20


def _groups(n: int) -> np.ndarray:
    """Three groups of unequal size, interleaved."""
    return np.resize([0, 1, 0, 2, 1], n)


def _labels(n: int) -> pd.Categorical:
    return pd.Categorical(np.array(["a", "b", "c"])[_groups(n)])


def _columns(n: int) -> np.ndarray:
    """Three nearly normal columns. The second follows the first, and both it and the third depend on the group."""
    Z = np.random.RandomState(n).randint(0, 2**20, (12, n, 3), dtype=np.int64).sum(axis=0) - 6 * 2**20
    Z[:, 1] += Z[:, 0] // 2
    Z[:, 1:] += _groups(n)[:, None] * (_UNIT // 2)
    return Z / _UNIT


def _variants() -> Iterator[tuple[str, np.ndarray]]:
    yield from ((f"plain/n={n}", _columns(n)) for n in SIZES)
    for n in (7, 8, 30, 61):
        yield f"tied/tenths/n={n}", np.round(10 * _columns(n)) / 10 + 0.0
        yield f"tied/integers/n={n}", np.round(2 * _columns(n)) + 0.0
    Z = _columns(25)
    hard = {
        "n=0": Z[:0],
        "n=1": Z[:1],
        "constant": np.full_like(Z, 2.0),
        "first-constant": changed(Z, np.s_[:, 0], 2.0),
        "mostly-one-value": changed(Z, np.s_[:18], 0.5),
        "missing-values": changed(Z, ([3, 11], [0, 1]), np.nan),
        "far-outlier": changed(Z, 0, 1e6),
        "times-1e-8": Z * 1e-8,
        "times-1e8": Z * 1e8,
        "plus-1e9": Z + 1e9,
    }
    yield from ((f"hard/{name}", values) for name, values in hard.items())


def _two_samples(name: str, Z: np.ndarray) -> Dataset:
    """Most have equal lengths, so that they can be paired."""
    shorter = len(Z) // 4 if len(Z) % 4 == 1 and name.count("/hard/") == 0 else 0
    return Dataset(name, Z[:, 0].copy(), Z[shorter:, 1].copy())


def _regression(name: str, Z: np.ndarray) -> Dataset:
    frame = pd.DataFrame({"y": Z[:, 1], "x": Z[:, 0], "g": _labels(len(Z))})
    return Dataset(name, Formula("y ~ x + g"), data=frame)


SHAPES: dict[str, Callable[[str, np.ndarray], Dataset]] = {
    "vector": lambda name, Z: Dataset(name, Z[:, 0].copy()),
    "two-samples": _two_samples,
    "regression": _regression,
    "groups": lambda name, Z: Dataset(name, Z[:, : 1 + len(Z) % 3].copy(), _labels(len(Z))),
    "table": lambda name, Z: Dataset(name, Z[:, : 1 if len(Z) < 5 else 1 + len(Z) % 2].copy()),
}


def inputs_of(shape: str) -> list[Dataset]:
    """The data of one shape: plain ones of many sizes, tied ones, and hard ones."""
    if shape not in SHAPES:
        raise UsageError(f"There are no inputs {shape!r}. Choose from: {', '.join(SHAPES)}.")
    return [SHAPES[shape](f"{shape}/{name}", Z) for name, Z in _variants()]
