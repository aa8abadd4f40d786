"""The functions of a matrix of loadings: varimax, oblimin and ψ."""

import math
from collections.abc import Iterable, Iterator
from typing import Any

import numpy as np

from harness.evidence.equivalents import Departure, Equivalent
from harness.methods.spec import Spec
from harness.model.case import Case, Dataset
from harness.model.fields import Field, Fields, Unit
from harness.model.method import Gives, Options, Reference
from harness.model.samples import Samples
from harness.model.trial import Trial

FINISH = "finish_rotation"  # has the adapter take a stalled varimax on to its optimum
_STALLS = "loadings/two-clusters"


def finished_rotation(trial: Trial) -> Iterator[Equivalent]:
    """For a case that rotates its loadings."""
    if FINISH not in trial.case.options:
        yield Equivalent(
            "R's answer once plain R has taken its varimax on to the optimum",
            trial.case_with(**{FINISH: True}),
            defect="stops its varimax rotation short of the optimum",
        )


def _where_r_stalls(trial: Trial) -> Iterable[Equivalent]:
    return (
        finished_rotation(trial)
        if trial.failing and (trial.case.options.get("rotation") or trial.case.method.gives is Gives.OTHER)
        else ()
    )


FINISHED_ROTATION = Departure("finished_rotation", "take varimax on to its optimum where R's stalls", _where_r_stalls)


def two_clusters(samples: Samples) -> Dataset:
    """Two independent pairs of variables, on which R's varimax of two components stalls."""
    X = samples.gaussian(200, 6)
    return Dataset("hard/two-clusters", X[:, [0, 0, 1, 1]] + X[:, 2:] / 3)


def loading_matrices(samples: Samples) -> Iterator[tuple[Dataset, int]]:
    """Random loadings, each with a number of blocks for ψ's pattern."""
    for p, k, blocks in ((4, 2, 2), (9, 3, 3), (9, 2, 3), (9, 4, 3), (20, 5, 5), (30, 10, 10)):
        for seed in range(1, 5):
            yield Dataset(f"loadings/{p}x{k}/{seed}", samples.gaussian(p, k, seed) / 2), blocks
    mixed = np.repeat([[0.8, 0.5], [-0.5, 0.8]], 2, axis=0)
    yield Dataset(_STALLS, mixed + samples.gaussian(4, 2) / 1000), 2


class Varimax(Spec):
    name = "varimax"
    title = "Varimax"
    gives = Gives.OTHER
    main_fields = ("value",)
    fields = (Field("value", None, Unit.LENGTH, "value"),)
    references = (Reference("varimax", "stats"),)
    adapter_options = (FINISH,)
    departures = (FINISHED_ROTATION,)

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        for data, _ in loading_matrices(samples):
            yield self.case(data, witness_of="stalled_varimax" if data.name == _STALLS else None)
            yield self.case(data, {"as_r": True})
            yield self.case(data, {"normalize": False})


def _in_usual_unit(trial: Trial) -> Iterator[Equivalent]:
    longest = np.hypot.reduce(trial.case.data.values, axis=1).max()
    is_settled = any(trial.case.options.get(option) for option in ("normalize", "as_r", "search_unit"))
    if not (is_settled or 0.5 <= longest <= 4):
        yield Equivalent(
            "R's answer for the loadings scaled by a power of two, continued at 32 times that size",
            trial.case_with(search_unit=2.0 ** (math.floor(math.log2(longest)) + 1)),
        )


class Oblimin(Spec):
    name = "oblimin"
    title = "Oblimin"
    gives = Gives.OTHER
    main_fields = ("value",)
    fields = (Field("value", None, Unit.LENGTH, "value"), Field("correlations", None, Unit.RATIO, "value"))
    references = (Reference("oblimin", "GPArotation"),)
    adapter_options = ("search_unit",)
    departures = (Departure("usual_unit", "rotate loadings in a unit that suits R's stopping rule", _in_usual_unit),)

    def fit(self, X: Any, seed: Any, options: Options) -> Fields:
        rotated = self.function(X, **self.python_options(options), full=True)
        return {"value": rotated.loadings, "correlations": rotated.correlations}

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        choices: tuple[Options, ...] = ({}, {"normalize": True}, {"gamma": -1}, {"gamma": 0.3})
        for data in _correlated_clusters(samples):
            yield from (self.case(data, options) for options in choices)
            for unit in (1e-3, 0.1, 3, 20):  # at 100, R can diverge to numbers that are only rounding error
                yield self.case(Dataset(f"{data.name}/times-{unit:g}", data.values * unit))
        yield from (self.case(data) for data, _ in loading_matrices(samples))


def _correlated_clusters(samples: Samples) -> Iterator[Dataset]:
    """The principal loadings of k clusters of variables, whose factors are correlated."""
    for p, k in ((4, 2), (9, 3), (20, 5), (40, 8)):
        draws = samples.gaussian(200, p + k + 1)
        factors = draws[:, :k] + 0.7 * draws[:, [k]]
        values, vectors = np.linalg.eigh(np.corrcoef((factors[:, np.arange(p) % k] + draws[:, k + 1 :]).T))
        loadings = (vectors * np.sign(vectors[0]) * np.sqrt(values))[:, ::-1][:, :k]
        yield Dataset(f"loadings/{k}-clusters", loadings.round(6))


class Psi(Spec):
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


SPECS = (Varimax(), Oblimin(), Psi())
