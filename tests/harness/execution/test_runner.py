import contextlib
import itertools
import operator
import os
import signal
import subprocess
import sys
import time
from functools import partial

import psutil
import pytest

from harness.execution.runner import TaskFailure, run_tasks

BUSY_PARENT = """
import sys
from busy import spin
from harness.execution.runner import run_tasks
list(run_tasks(spin, sys.argv[1:], workers=2))
"""
BUSY = """
import re
from pathlib import Path
from r_bridge import session

def spin(where):
    session().versions()
    Path(where).touch()
    if where == "r":
        session().call("Sys.sleep", time=600, time_limit=None)
    re.match("(a+)+b", "a" * 99)  # never lets go of the interpreter lock
"""


def test_a_task_that_raises_crashes_or_hangs_costs_only_itself():
    tasks = [partial(int, "x"), partial(os._exit, 9), partial(time.sleep, 600), partial(abs, -1)]
    results = dict(run_tasks(operator.call, tasks, workers=2, time_limit=6))
    assert "ValueError" in results[tasks[0]].message
    assert "exit status 9" in results[tasks[1]].message
    assert results[tasks[2]] == TaskFailure("no answer within 6 s")
    assert results[tasks[3]] == 1


def test_tasks_are_drawn_lazily():
    endless = itertools.count()
    with contextlib.closing(run_tasks(operator.neg, endless, workers=2)) as finished:
        assert all(result == -task for task, result in itertools.islice(finished, 50))
    assert next(endless) <= 52


@pytest.mark.parametrize("how", [signal.SIGINT, signal.SIGKILL])
def test_no_process_outlives_its_parent(r, tmp_path, how):
    r.versions()
    (tmp_path / "busy.py").write_text(BUSY)
    parent = subprocess.Popen(
        [sys.executable, "-c", BUSY_PARENT, "r", "python"],
        cwd=tmp_path,
        stderr=subprocess.DEVNULL,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    )
    while parent.poll() is None and not ((tmp_path / "r").exists() and (tmp_path / "python").exists()):
        time.sleep(0.05)
    family = [psutil.Process(parent.pid), *psutil.Process(parent.pid).children(recursive=True)]
    assert len(family) == 5
    parent.send_signal(how)
    deadline = time.monotonic() + 2
    while any(map(is_alive, family)):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    parent.wait()


def is_alive(process):
    try:
        return process.status() != psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return False
