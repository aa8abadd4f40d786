"""Running checks inside a copy of the project: the cases of `validate`, and as a plugin, pytest's tests.

Each check adds one line to the log when it starts and one when it ends, so that a crash or a hang has a name.
A case is stored with R's answers the first time, which leaves only our own side to be run for each mutant.
"""

import contextlib
import hashlib
import json
import pickle
import resource
import signal
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from .probes import FLAGS

JOB = "job.json"
LOG = "log.jsonl"
MOST_MEMORY = 12 * 2**30  # bytes; a mutant may ask for any amount


def _log(**entry):
    with Path(LOG).open("a") as log:
        print(json.dumps(entry), file=log)


@contextlib.contextmanager
def _logged(name, limit):
    """Gives the entry that the check fills in. The process ends if it computes for more than `limit` seconds."""
    flags = np.memmap(FLAGS, np.uint8) if Path(FLAGS).exists() else np.zeros(0)
    flags[:] = 0
    _log(name=name, passed=False)
    entry, started = {"passed": True}, time.perf_counter()
    signal.setitimer(signal.ITIMER_PROF, limit)
    yield entry
    signal.setitimer(signal.ITIMER_PROF, 0)
    _log(name=name, seconds=time.perf_counter() - started, reached=np.flatnonzero(flags).tolist(), **entry)


class _Tests:
    """Runs the job's tests in its order."""

    def __init__(self, limits):
        self.limits, self.entry = limits, {}

    @pytest.hookimpl(trylast=True)
    def pytest_collection_modifyitems(self, items):
        if self.limits:
            by_name = {item.nodeid: item for item in items}
            items[:] = [by_name[name] for name in self.limits if name in by_name]

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_protocol(self, item):
        with _logged(item.nodeid, self.limits.get(item.nodeid, 0)) as self.entry:
            return (yield)

    def pytest_runtest_logreport(self, report):
        self.entry["passed"] &= not report.failed


def run_tests(limits, files):
    """All tests of these files; or those in `limits`, up to the first that fails."""
    options = ["-q", "-m", "not browser and not widths", "-p", "no:cacheprovider", *(["--exitfirst"] if limits else [])]
    status = pytest.main([*options, *files], [_Tests(limits)])
    sys.exit(0 if status == pytest.ExitCode.NO_TESTS_COLLECTED else status)


def run_cases(limits, store, estimators):
    """All cases of these estimators; or those in `limits`, up to the first that fails."""
    from harness.execution.runner import limit_threads

    limit_threads()
    for name in limits or _stored_cases(store, estimators):
        path = _path_of(store, name)
        case, answers = pickle.loads(path.read_bytes())
        with _logged(name, limits.get(name, 0)) as entry:
            entry["passed"], answer = _judged(case, answers)
            entry["answer"] = hashlib.sha256(answer).hexdigest()[:16]
        if not limits:
            path.write_bytes(pickle.dumps((case, answers)))
        elif not entry["passed"]:
            sys.exit(1)


def _path_of(store, name):
    return Path(store, hashlib.sha256(name.encode()).hexdigest())


def _stored_cases(store, estimators):
    from harness.methods import all_methods
    from harness.suite.cases import all_cases
    from harness.truth.run import truth_cases
    from r_bridge import session

    methods = [method for name, method in all_methods().items() if name in estimators or not estimators]
    cases = [*all_cases(session(), estimators), *truth_cases(methods, is_ours=True)]
    for case in cases:
        path = _path_of(store, case.id)
        answers = pickle.loads(path.read_bytes())[1] if path.exists() else {}
        path.write_bytes(pickle.dumps((case, answers)))
    return [case.id for case in cases]


def _judged(case, answers):
    """Whether `validate` would let the case pass, and our answer to it."""
    from harness.judging.judge import judge
    from harness.model.verdicts import FAILING
    from harness.sides import LiveR, Ours
    from harness.sides.recording import Recorder
    from harness.truth.run import TruthCase, _run_case

    ours = Ours(is_thorough=True)
    if isinstance(case, TruthCase):
        record = _run_case(ours, case)
        return record.holds, repr(record.measured).encode()
    judgement = judge(case, ours, Recorder(LiveR(), answers))
    answer = b"".join(np.asarray(value).tobytes() for _, value in sorted((judgement.candidate.fields or {}).items()))
    return judgement.verdict not in FAILING and not judgement.unconfirmed, answer


if __name__ == "__main__":
    resource.setrlimit(resource.RLIMIT_AS, (MOST_MEMORY, MOST_MEMORY))
    job = json.loads(Path(JOB).read_text())
    {"validate": run_cases, "pytest": run_tests}[job.pop("by")](**job)
