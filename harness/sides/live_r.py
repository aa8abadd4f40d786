"""A running R as a side."""

from dataclasses import dataclass, field

from harness.methods import r_packages
from harness.methods.user import RFunction
from harness.model.case import Case
from harness.model.outcome import Outcome, Side
from harness.model.records import Failure
from r_bridge import RChoice, RError, session

R_FAILURES: dict[str, Failure] = {
    "error": "error",
    "timeout": "timeout",
    "crash": "crash",
    "missing_package": "unsupported",
    "unsupported": "unsupported",
}


@dataclass(frozen=True)
class LiveR(Side):
    """Answers each case through its reference's adapter, or through a user's own R function.

    `packages` are those whose versions are wanted, beyond the packages of our own references.
    """

    choice: RChoice = field(default_factory=RChoice)
    packages: tuple[str, ...] = ()

    @property
    def name(self) -> str:
        return describe_r(self.versions())

    def versions(self) -> dict[str, str]:
        return session(self.choice).versions(*r_packages(), *self.packages)

    def run(self, case: Case) -> Outcome:
        try:
            if isinstance(case.reference, RFunction):
                return case.reference.ask(self.choice, case)
            return self._through_adapter(case)
        except RError as error:
            failure = "refused" if error.kind == "error" and error.call else R_FAILURES[error.kind]
            return Outcome(None, failure, error.message, error.warnings, error.call)

    def _through_adapter(self, case: Case) -> Outcome:
        reference, r = case.reference, session(self.choice)
        if reference.package:
            r.load(reference.package)
        reply = r.call(
            reference.adapter, X=case.data.values, seed=case.seed, options=case.keywords, time_limit=case.time_limit
        )
        call = reply.values.pop("call")
        return Outcome(reply.values, warnings=reply.warnings, call=call, seconds=reply.seconds)


def describe_r(versions: dict[str, str]) -> str:
    """R's version, with those of the reference packages."""
    packages = ", ".join(f"{name} {versions[name]}" for name in r_packages() if name in versions)
    return f"R {versions['R']} ({packages})" if packages else f"R {versions['R']}"
