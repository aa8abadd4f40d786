"""How many of the calls in the examples of the installed rrcov we reproduce.

python -m harness.rrcov_examples

R runs the examples of every help page, with `set.seed(1)` before each fit or test. Each call is put into our terms, and
R must give the example's own result for that translation too: so an argument that we lack cannot go unnoticed. The call
is reproduced if our answer then has the verdict `match`, by default or with `as_r=True`. Plots and `predict` are not
counted as calls, though a rule's posteriors are compared.
"""

from collections import Counter
from collections.abc import Iterator
from dataclasses import replace
from enum import StrEnum
from typing import Any, NamedTuple

import numpy as np

from harness.judging.judge import judge
from harness.methods import make_case
from harness.model.case import Case, Dataset
from harness.model.method import Options
from harness.model.verdicts import Verdict
from harness.sides import LiveR, Ours
from r_bridge import RSession

_TIME_LIMIT = 900.0  # seconds for all the examples

# For each R function, our names for its arguments. The function is the reference of the same name.
_PCA = {"k": "k", "scale": "standardize", "crit.pca.distances": "quantile"}
_ARGUMENTS = {
    "CovMcd": {"alpha": "alpha", "nsamp": "nsamp", "use.correction": "correction"},
    "CovMrcd": {"alpha": "alpha", "rho": "rho", "target": "target", "maxcond": "max_condition"},
    "CovMve": {"alpha": "alpha", "nsamp": "nsamp"},
    "CovOgk": {"niter": "n_iter", "beta": "beta"},
    "CovSde": {"nsamp": "n_directions", "tune": "beta"},
    "CovSest": {"bdp": "breakdown", "nsamp": "nsamp"},
    "CovMMest": {"bdp": "breakdown", "eff": "efficiency"},
    "CovMest": {"r": "breakdown", "arp": "rejection"},
    "CovRobust": {},
    "CovClassic": {},
    "PcaHubert": _PCA | {"kmax": "kmax", "alpha": "alpha", "maxdir": "n_directions", "mcd": "use_mcd"},
    **dict.fromkeys(("PcaGrid", "PcaProj"), _PCA | {"method": "scale"}),
    **dict.fromkeys(("PcaClassic", "PcaCov", "PcaLocantore"), _PCA),
    **{name: {"method": "method", "prior": "prior", "alpha": "alpha"} for name in ("Linda", "QdaCov")},
    **{name: {"prior": "prior"} for name in ("LdaClassic", "QdaClassic")},
    "T2.test": {"mu": "mu", "method": "method"},
    "Wilks.test": {"method": "method", "nrep": "n_simulations"},
}
_METHODS = {"c": "classical", "mcdB": "mcd", "sde": "stahel_donoho", "M": "m_estimate", "sfast": "s_estimate"}
_CONTROLS = {"Mcd": "mcd", "Mrcd": "mrcd", "Mve": "mve", "Ogk": "ogk", "Sde": "stahel_donoho", "Sest": "s_estimate"}


class Standing(StrEnum):
    """What became of a call."""

    DEFAULT = "reproduced at our defaults"
    AS_R = "reproduced with as_r=True"
    DIFFERS = "with other numbers than R's"
    NO_COUNTERPART = "without a counterpart"


class Example(NamedTuple):
    """One call of an example, with its data, its other arguments and its main results."""

    page: str
    name: str
    text: str
    data: Dataset
    arguments: Options
    results: dict[str, Any]


def traced_examples() -> tuple[list[Example], list[str]]:
    """The calls, and the errors that the examples met in R."""
    with RSession() as r:  # of its own, since the examples attach packages and leave variables behind
        run = r.call("trace_examples", time_limit=_TIME_LIMIT).values
        calls = [r.call("traced_call", number=number + 1).values for number in range(run["count"])]
    return [_example(call) for call in calls], list(run["stopped"])


def _example(call: dict[str, Any]) -> Example:
    def part(prefix: str) -> dict[str, Any]:
        return {name.removeprefix(prefix): value for name, value in call.items() if name.startswith(prefix)}

    data = Dataset(call["page"], call["X"], **{name: call[name] for name in ("groups", "Y") if name in call})
    arguments = {name: _plain(value) for name, value in part("argument:").items()}
    return Example(call["page"], call["name"], call["text"], data, arguments, part("result:"))


def _plain(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return value.tolist()
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _translated(name: str, given: Options) -> tuple[str, Options]:
    """The reference and our options for a call. Arguments that we have no name for are left out."""
    control, method = given.get("control", "").removeprefix("CovControl"), given.get("method")
    if name == "CovRobust" and control:
        name = f"Cov{control}"
    if name == "CovSest" and method in ("bisquare", "rocke"):
        return f"CovSest_{method}", {}
    options = {ours: given[theirs] for theirs, ours in _ARGUMENTS[name].items() if theirs in given}
    if "method" in options:
        options["method"] = _METHODS.get(options["method"], options["method"])
    if method == "sdet":
        options["nsamp"] = "deterministic"
    if "xd" in given:
        options["null"] = [given["xd"], given["xq"]]
    if control in _CONTROLS and name in ("PcaCov", "Linda", "QdaCov"):
        options["estimator" if name == "PcaCov" else "method"] = _CONTROLS[control]
    return "pearson" if name == "CovClassic" else name, options


def _is_the_examples_call(case: Case, example: Example) -> bool:
    fields = LiveR().run(case).fields or {}
    return all(
        np.shape(fields.get(name, ())) == np.shape(value) and np.allclose(fields[name], value, rtol=1e-9, atol=0)
        for name, value in example.results.items()
    )


def standing_of(example: Example) -> tuple[Standing, str]:
    """What became of a call, and if our numbers are not R's, why."""
    if example.name not in _ARGUMENTS:
        return Standing.NO_COUNTERPART, ""
    reference, options = _translated(example.name, example.arguments)
    # R ignores some arguments, such as `bdp` in CovMMest. Its result is then that of the call without any.
    cases = (make_case(reference, example.data, each) for each in ({}, options))
    if not (case := next((case for case in cases if _is_the_examples_call(case, example)), None)):
        return Standing.NO_COUNTERPART, ""
    if (judgement := judge(case, Ours(), LiveR())).verdict is Verdict.MATCH:
        return Standing.DEFAULT, ""
    if "as_r" in case.method.parameters:
        judgement = judge(replace(case, options=case.options | {"as_r": True}), Ours(), LiveR())
    if judgement.verdict is Verdict.MATCH:
        return Standing.AS_R, ""
    return Standing.DIFFERS, f"{judgement.verdict}: {judgement.reason}"


def report(examples: list[Example]) -> Iterator[str]:
    """The counts, and then each call that is not reproduced."""
    standings = [standing_of(example) for example in examples]
    counts = Counter(standing for standing, _ in standings)
    reproduced = counts[Standing.DEFAULT] + counts[Standing.AS_R]
    yield f"We reproduce {reproduced} of the {len(examples)} calls ({reproduced / len(examples):.0%})."
    for kind in Standing:
        yield f"{counts[kind]} {kind}"
        for example, (standing, why) in zip(examples, standings, strict=True):
            if standing is kind and kind not in (Standing.DEFAULT, Standing.AS_R):
                yield f"  {example.page}: {example.text}" + (f"\n    {why}" if why else "")


if __name__ == "__main__":
    found, errors = traced_examples()
    print(f"The examples of rrcov {LiveR().versions()['rrcov']}", *report(found), sep="\n")
    for error in errors:
        print(f"An example stopped in R, so calls may be missing. {error}")
