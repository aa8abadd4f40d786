"""Our estimators as a side."""

from harness.model.case import Case
from harness.model.outcome import Outcome, Side, attempt


class Ours(Side):
    """The functions of py_estimators."""

    is_ours = True

    @property
    def name(self) -> str:
        return "py_estimators"

    def run(self, case: Case) -> Outcome:
        method = case.method
        return attempt(
            lambda: method.read(method.fit(case.data.values, case.seed, case.options), case),
            method.call(case.seed, case.options),
        )
