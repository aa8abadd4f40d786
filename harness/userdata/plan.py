"""From the estimators and options that a user names to the cases to run."""

import inspect
from collections.abc import Mapping, Sequence
from typing import Any

from harness.methods.catalogue import ESTIMATORS, estimator_named
from harness.model.case import Case, Dataset
from harness.model.errors import UsageError

DEFAULT_ESTIMATORS = ("mcd", "ogk", "olive_hawkins", "pca")
_NOT_OPTIONS = ("X", "x", "seed", "subset")


def plan_cases(
    data: Dataset, estimators: Sequence[str], options: Mapping[str, Any], seed: int, time_limit: float
) -> list[Case]:
    """One case an estimator. An option is "mcd.alpha", or "alpha" if only one of the estimators has it."""
    names = list(dict.fromkeys(estimator_named(name).name for name in estimators))
    for name in names:
        if not ESTIMATORS[name].takes_data:
            raise UsageError(
                f"{name} is computed from loadings, not from data. For a rotation, use pca.rotation=varimax."
            )
    inner = estimator_named(str(options.get("pca.estimator", options.get("estimator", "mcd")))).name
    given: dict[str, dict[str, Any]] = {name: {} for name in [*names, *([inner] if "pca" in names else [])]}
    for key, value in options.items():
        owner, option = _owner(key, list(given))
        given[owner][option] = value
    if "pca" in given:
        # PcaCov's own rule for k, since with every component kept there is no outlier map.
        given["pca"] = {"k": "auto"} | given["pca"]
        if "estimator" in given["pca"] or given[inner]:
            given["pca"] |= {"estimator": inner, "estimator_options": given[inner]}
    return [Case(name, name, reference_for(name, given[name]), data, given[name], seed, time_limit) for name in names]


def _options_of(name: str) -> list[str]:
    return [option for option in inspect.signature(ESTIMATORS[name].function).parameters if option not in _NOT_OPTIONS]


def _owner(key: str, names: list[str]) -> tuple[str, str]:
    prefix, _, option = key.rpartition(".")
    asked = [estimator_named(prefix).name] if prefix else names
    owners = [name for name in asked if name in names and option in _options_of(name)]
    if len(owners) > 1:
        raise UsageError(f"Say whose option {option} is: {' or '.join(f'{name}.{option}' for name in owners)}.")
    if not owners:
        known = "; ".join(f"{name}: {', '.join(_options_of(name)) or 'none'}" for name in names)
        raise UsageError(f"The chosen estimators have no option {key!r}. Their options are {known}.")
    return owners[0], option


def reference_for(name: str, options: Mapping[str, Any]) -> str:
    """The default reference, unless another is made for these options, as Olive's own code is for RMBA."""
    if name == "ogk" and options.get("scale", "tau") != "tau" and options.get("n_iter", 2) != 2:
        return "covOGK"  # with another scale, CovOgk stops at two iterations
    references = ESTIMATORS[name].references
    return next((r for r in references if r.options and r.options.items() <= options.items()), references[0]).name
