"""The robust scales of each column."""

import math
from collections.abc import Iterator

import numpy as np

from harness.methods.spec import Spec
from harness.model.case import Case
from harness.model.fields import Field, Fields, Unit
from harness.model.method import Gives, Options, Reference
from harness.model.samples import Samples
from harness.model.tolerances import DEFAULT, Tolerance, magnified


class Scale(Spec):
    gives = Gives.SCALES
    main_fields = ("value",)
    fields = (Field("value", "p", Unit.SPREAD, "value"),)
    widest_table = math.inf
    reasons = {"qn": "R's Qn rounds differences to single precision, whose spacing this is."}

    def __init__(self, name: str, title: str, reference: Reference, least: Tolerance = DEFAULT) -> None:
        self.name, self.title, self.references, self.least = name, title, (reference,), least

    def tolerance(self, X: np.ndarray, options: Options, reference: Fields) -> Tolerance:
        """A scale comes without a centre, so the offset is read from the data."""
        with np.errstate(all="ignore"):
            offset = np.max(np.abs(np.median(X, axis=0)) / reference.get("value", 0.0))
        return max(self.least, magnified(offset, "offset"))

    def own_cases(self, samples: Samples) -> Iterator[Case]:
        yield self.case(samples.mostly_one_value)
        for n in (*range(2, 15), 1000, 20001):  # Qn has a table of factors up to n = 12
            yield self.case(samples.contaminated(n, 3))


SPECS = (
    Scale("mad", "MAD", Reference("mad", "stats")),
    Scale("qn", "Qn", Reference("Qn", "robustbase"), Tolerance(2.0**-23, "qn")),
    Scale("tau_scale", "τ scale", Reference("scaleTau2", "robustbase")),
)
