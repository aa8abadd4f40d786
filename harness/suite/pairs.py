"""The suite for a user's pair of functions: classic, generated, tied and hard data."""

from collections.abc import Iterator
from pathlib import Path

from harness.judging.shrinking import kind_of, shrink
from harness.methods.user import UserPair
from harness.model.case import Case, Dataset
from harness.model.method import Options
from harness.model.outcome import Side
from harness.model.records import CaseRecord
from harness.model.samples import Samples
from harness.model.verdicts import Verdict
from harness.suite.hard import hard_data
from r_bridge import RSession

GENERATED = ((12, 1), (101, 1), (10, 2), (25, 2), (40, 3), (101, 3), (200, 6), (60, 12), (1000, 4))
KINDS_SHRUNK = 5


def pair_cases(method: UserPair, r: RSession, options: Options) -> list[Case]:
    """Its cases. Nothing is presumed of the function, so no case has a twin; and the seed varies, in case it counts."""
    samples = Samples(r)
    cases = [method.case(data, options) for data in samples.classic]
    return cases + [method.case(data, options, seed) for seed, data in enumerate(_other_data(method, samples), start=2)]


def _other_data(method: UserPair, samples: Samples) -> Iterator[Dataset]:
    yield from (samples.contaminated(n, p) for n, p in GENERATED)
    yield from (data for data, _ in hard_data(method, samples, is_scale_equivariant=False))


def with_shrunk(
    cases: list[Case], records: list[CaseRecord], candidate: Side, reference: Side, folder: Path
) -> list[CaseRecord]:
    """The records, with the first mismatch of each kind shrunk. Its scripts go beside those of the whole case."""
    by_id = {case.id: case for case in cases}
    firsts: dict[tuple[str, ...], CaseRecord] = {}
    for record in records:
        if record.verdict is Verdict.MISMATCH:
            firsts.setdefault(kind_of(record), record)
    noted = {}
    for record in list(firsts.values())[:KINDS_SHRUNK]:
        if record.scripts and (shrunk := shrink(by_id[record.id], record, candidate, reference)):
            shrunk.write(folder / record.scripts, candidate)
            noted[record.id] = shrunk.noted_in(record)
    return [noted.get(record.id, record) for record in records]
