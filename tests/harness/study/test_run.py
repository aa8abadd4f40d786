"""Long runs, through the command: every way of getting there gives the same cells.csv."""

import json
import os
import resource
import signal
import subprocess
import sys
import time

import pytest

REPLICATES = 1400  # seven batches a scenario, of 140 kB each
LOOPBACK = ("--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0")


def wait_until(condition):
    deadline = time.monotonic() + 120
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.005)


def some_are_saved(folder):
    checkpoint = folder / "checkpoint.sqlite"
    return lambda: checkpoint.exists() and checkpoint.stat().st_size > 400_000


@pytest.fixture
def start():
    started = []

    def start(module, *arguments, **options):
        command = [sys.executable, "-m", module, *map(str, arguments)]
        started.append(subprocess.Popen(command, **{"stdout": subprocess.DEVNULL, "text": True} | options))
        return started[-1]

    yield start
    for process in started:
        with process:
            process.kill()


@pytest.fixture(scope="module")
def study(small_file):
    return "simulate", small_file, "--python-only", "--replicates", REPLICATES, "--out"


@pytest.fixture(scope="module")
def expected(robconform, study, tmp_path_factory):
    folder = tmp_path_factory.mktemp("one_worker")
    assert robconform(*study, folder, "--workers", 1).returncode == 0
    return (folder / "cells.csv").read_bytes()


def test_a_run_goes_on_after_a_full_disk_ctrl_c_and_a_kill(start, robconform, study, expected, tmp_path):
    def small_disk():
        resource.setrlimit(resource.RLIMIT_FSIZE, (300_000, 300_000))

    run = start("harness", *study, tmp_path, "--workers", 1, stderr=subprocess.PIPE, preexec_fn=small_disk)
    assert "What was saved is safe" in run.communicate()[1]
    assert run.returncode == 3
    checkpoint = tmp_path / "checkpoint.sqlite"
    for ending, status in ((signal.SIGINT, 130), (signal.SIGKILL, -signal.SIGKILL)):
        size = checkpoint.stat().st_size + 200_000
        run = start("harness", *study, tmp_path, "--workers", 1, stderr=subprocess.PIPE)
        wait_until(lambda size=size: checkpoint.stat().st_size > size)
        run.send_signal(ending)
        assert "Traceback" not in run.communicate()[1]
        assert run.returncode == status
    last = robconform(*study, tmp_path, "--workers", 2)
    assert "already saved" in last.stderr
    assert (tmp_path / "cells.csv").read_bytes() == expected


@pytest.fixture
def cluster(start, tmp_path):
    """A real scheduler's address, and a function that starts one more worker process."""
    file = tmp_path / "scheduler.json"
    start("dask", "scheduler", *LOOPBACK, "--port", 0, "--scheduler-file", file)
    wait_until(lambda: file.exists() and file.read_text().endswith("}"))
    address = json.loads(file.read_text())["address"]

    def add_worker(**environment):
        options = (*LOOPBACK, "--no-nanny", "--nthreads", 1, "--local-directory", tmp_path)
        return start("dask", "worker", address, *options, env=os.environ | environment)

    return address, add_worker


def test_dask_survives_a_killed_worker_and_runs_r(start, robconform, cluster, study, small_file, expected, tmp_path, r):
    address, add_worker = cluster
    victim, _ = add_worker(), add_worker()
    run = start("harness", *study, tmp_path / "out", "--scheduler", address)
    wait_until(some_are_saved(tmp_path / "out"))
    victim.kill()
    assert run.wait(120) == 0
    assert (tmp_path / "out" / "cells.csv").read_bytes() == expected
    assert "16 match" in robconform("simulate", small_file, "--scheduler", address, cwd=tmp_path).stdout


def test_a_dask_worker_with_other_versions_is_refused(robconform, cluster, study, tmp_path):
    address, add_worker = cluster
    (tmp_path / "robconform-0.0.1.dist-info").mkdir()
    (tmp_path / "robconform-0.0.1.dist-info" / "METADATA").write_text("Name: robconform\nVersion: 0.0.1\n")
    add_worker(PYTHONPATH=str(tmp_path))
    run = robconform(*study, tmp_path / "out", "--scheduler", address)
    assert run.returncode == 2
    assert "robconform 0.0.1 instead of" in run.stderr
