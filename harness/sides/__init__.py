"""The sides of a comparison: our estimators, a live R, or (from candidates.py) anyone's code."""

from dataclasses import dataclass, field

from harness.methods.catalogue import ESTIMATORS
from harness.model.case import Case
from harness.model.outcome import Failure, Outcome, attempt
from harness.sides.candidates import Candidate
from r_bridge import RChoice, RError, session

__all__ = ["Candidate", "LiveR", "Ours", "describe_r"]

R_FAILURES: dict[str, Failure] = {
    "error": "error",
    "timeout": "timeout",
    "crash": "crash",
    "missing_package": "unsupported",
    "unsupported": "unsupported",
}


@dataclass(frozen=True)
class Ours:
    name: str = "py_estimators"

    def run(self, case: Case) -> Outcome:
        estimator = ESTIMATORS[case.estimator]
        options = case.options | ({"scale": "qn"} if case.options.get("scale") == "double_qn" else {})
        return attempt(lambda: estimator.fit(case.data.values, case.seed, options), estimator.call(case.seed, options))


@dataclass(frozen=True)
class LiveR:
    choice: RChoice = field(default_factory=RChoice)

    @property
    def name(self) -> str:
        return describe_r(self.versions())

    def versions(self) -> dict[str, str]:
        return session(self.choice).versions()

    def run(self, case: Case) -> Outcome:
        r = session(self.choice)
        reference = ESTIMATORS[case.estimator].reference(case.reference)
        try:
            if reference.package:
                r.load(reference.package)
            reply = r.call(
                reference.adapter, X=case.data.values, seed=case.seed, options=case.options, time_limit=case.time_limit
            )
        except RError as error:
            failure = "refused" if error.kind == "error" and error.call else R_FAILURES[error.kind]
            return Outcome(None, failure, error.message, error.warnings, error.call)
        call = reply.values.pop("call")
        return Outcome(reply.values, warnings=reply.warnings, call=call, seconds=reply.seconds)


def describe_r(versions: dict[str, str]) -> str:
    packages = ", ".join(f"{name} {versions[name]}" for name in ("robustbase", "rrcov", "WRS2") if name in versions)
    return f"R {versions['R']} ({packages})" if packages else f"R {versions['R']}"
