"""R's random number generators. A case's data are the parameters, one a column, which the generator recycles."""

from collections.abc import Iterator
from typing import Any

import numpy as np

from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.fields import Field, Fields, Unit
from harness.model.method import Gives, Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance
from py_estimators import RRandom

DRAWS = 5_000
SEEDS = (1, -2024)

# Each branch of each algorithm has a set of parameters.
PARAMETERS: dict[str, list[list[tuple[float, ...]]]] = {
    "runif": [[(0, 1)], [(-1, 3), (2, 2)]],
    "rnorm": [[(0, 1)], [(1, 2), (5, 0), (-3, 1e-3)]],
    "rexp": [[(1,)], [(3,), (0.5,)]],
    "rgamma": [[(0.05, 1)], [(0.5, 3)], [(1, 1)], [(2.5, 3)], [(7, 1)], [(50, 1)], [(0, 1), (0.3, 2), (4, 2)]],
    "rchisq": [[(1,)], [(3,), (40,)]],
    "rt": [[(3,)], [(1,), (4.5,), (np.inf,)]],
    "rbinom": [[(1, 0.3)], [(59, 0.5)], [(100, 0.3)], [(1000, 0.7)], [(1e6, 0.2)], [(5, 0), (200, 0.4), (20, 0.9)]],
}


def _arguments(X: np.ndarray, options: Options) -> list[Any]:
    match options["generator"]:
        case "mvrnorm":
            return [options["n"], X[:, 0], X[:, 1:]]
        case "sample" if X.size == 1:
            return [int(X.item()), options["n"], options["replace"]]
        case "sample":
            return [len(X), options["n"], options["replace"], X[:, 0]]
    return [options["n"], *X.T]


class Generators(Spec):
    name = "rrandom"
    title = "RRandom"
    gives = Gives.OTHER
    reference_is_definition = True
    known_differences = ()
    main_fields = ("value",)
    fields = (Field("value", None, Unit.LENGTH, "value"), Field("state", None, Unit.DISCRETE, "random stream"))
    references = (
        *(Reference(name, "stats", options={"generator": name}) for name in PARAMETERS),
        Reference("sample", "base", options={"generator": "sample"}),
        Reference("mvrnorm", "MASS", options={"generator": "mvrnorm"}),
    )

    @property
    def function(self) -> type[RRandom]:
        return RRandom

    def is_random(self, options: Options) -> bool:
        return True

    def fit(self, X: Any, seed: Any, options: Options) -> Fields:
        rng = seed if isinstance(seed, RRandom) else RRandom(seed)
        rng.sample_kind = options.get("sample_kind", "Rejection")
        draws = getattr(rng, options["generator"])(*_arguments(X, options))
        return {"value": draws, "state": rng.state}

    def call(self, seed: int, options: Options) -> str:
        kind = f", {options['sample_kind']!r}" if "sample_kind" in options else ""
        return f"RRandom({seed}{kind}).{options['generator']}(...)"

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        is_whole = options["generator"] in ("sample", "rbinom")
        return Tolerance(0.0, "exact") if is_whole else DEFAULT

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for generator, label, X, options in _problems():
            data = Dataset(f"parameters/{label}", np.array(X, np.float64))
            yield from (self.case(data, {"n": DRAWS} | options, seed, generator) for seed in SEEDS)


def _problems() -> Iterator[tuple[str, str, Any, Options]]:
    """The generator, a name for its parameters, the parameters, and options."""
    for generator, choices in PARAMETERS.items():
        for rows in choices:
            yield generator, "+".join(",".join(f"{value:g}" for value in row) for row in rows), rows, {}
    for sampler in ({}, {"sample_kind": "Rounding"}):
        for size, replace in ((77, True), (65_536, True), (DRAWS, False), (2e7, False), (1e12, False)):
            yield "sample", f"{size:g}", [[size]], {"replace": replace, **sampler}
        for size, n, replace in ((30, DRAWS, True), (1000, DRAWS, True), (150, 100, False)):
            weights = np.arange(1, size + 1) * 7 % 11  # with ties and zeros
            yield "sample", f"{size}-weights", weights[:, None], {"n": n, "replace": replace, **sampler}
    lags = np.abs(np.subtract.outer(range(4), range(4)))
    for label, Sigma in (("identity", np.eye(4)), ("equicorrelated", 0.5 ** np.sign(lags)), ("serial", 0.7**lags)):
        yield "mvrnorm", label, np.column_stack([range(4), Sigma]), {"n": 200}


SPECS = (Generators(),)
