"""Our estimators as a side."""

from dataclasses import dataclass

import numpy as np

from harness.model.case import Case
from harness.model.fields import STREAM, Fields
from harness.model.outcome import Outcome, Side, attempt
from py_estimators import RRandom, get_threads, set_threads

THREADS = 3  # more than one on any machine, and no divisor of the usual numbers of pieces


@dataclass(frozen=True, kw_only=True)
class Ours(Side):
    """The functions of py_estimators.

    If `is_thorough`, each case is fitted twice: on one thread from its seed, and on several from an `RRandom`. The two
    must agree to the last bit, and the stream must end where R's does.
    """

    is_thorough: bool = False
    is_ours = True

    @property
    def name(self) -> str:
        return "py_estimators"

    def run(self, case: Case) -> Outcome:
        fit = _fit_twice if self.is_thorough else _fit
        shown = case.options | case.data.call.in_symbols().kwargs
        return attempt(lambda: fit(case), case.method.call(case.seed, shown))


def _fit(case: Case, stream: RRandom | None = None) -> Fields:
    return case.method.read(case.method.fit(case.data.values, stream or case.seed, case.keywords), case.data.values)


def _fit_twice(case: Case) -> Fields:
    usual, stream = get_threads(), RRandom(case.seed)
    try:
        set_threads(1)
        fields = _fit(case)
        set_threads(THREADS)
        again = _fit(case, stream)
    finally:
        set_threads(usual)
    is_same = all(
        np.asarray(value).tobytes() == np.asarray(again.get(name)).tobytes() for name, value in fields.items()
    )
    return {STREAM: float(stream.runif(1)[0]), **fields, "same_with_threads": is_same}
