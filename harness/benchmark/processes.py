"""What only a fresh process can show: start-up, peak memory, and a whole command."""

import json
import multiprocessing
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from statistics import median

import py_estimators
from harness.benchmark.fits import REPEATS, TIME_LIMIT, Row, seconds_of
from harness.benchmark.jobs import FUNCTIONS, SIZES, Shape, matrix
from r_bridge import RChoice, session

LARGE, SMALLER = (1_000_000, 10), (100_000, 10)
_FIT = "import numpy, py_estimators; fit = py_estimators.{}(numpy.random.default_rng(0).normal(size={}))"
_TEST = "; import timeit; print(timeit.timeit(lambda: py_estimators.outlier_test(fit), number=1))"
COMPILED = ("mcd", "ogk", "robpca", "pursuit_pca", "mrcd", "mm_estimate", "mve", "cov_rob")
_FIRST_TESTS = (
    ("mcd", (100, 9), 0.5),
    ("mcd", (500, 40), 0.7),
    ("mm_estimate", (500, 40), 1.3),
    ("mrcd", (140, 2000), 2.6),
)
_ONE_THREAD = {"ROBCONFORM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}


def _python(*arguments: object, **variables: str) -> tuple[float, str]:
    """The seconds that a new Python takes, and what it prints."""
    started = time.perf_counter()
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, env=os.environ | variables, capture_output=True, text=True, check=True)
    return time.perf_counter() - started, done.stdout


def _time_from_source(name: str) -> float:
    """The seconds of a first fit in a copy of the package that has no compiled code."""
    package = Path(py_estimators.__file__).parent
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(package, Path(folder, package.name), ignore=shutil.ignore_patterns("*.nbc"))
        return _python("-P", "-c", _FIT.format(name, SIZES[0]), PYTHONPATH=folder, NUMBA_CACHE_DIR="")[0]


def _time_first_test(name: str, shape: Shape, limit: float) -> Row:
    seconds = median(float(_python("-c", _FIT.format(name, shape) + _TEST)[1]) for _ in range(5))
    return {
        "title": f"A first `outlier_test`, of `{name}` at {shape[0]}×{shape[1]:,}",
        "seconds": seconds,
        "limit": limit,
    }


def time_start_up() -> list[Row]:
    rows = []
    for name in COMPILED:
        seconds, limit = _time_from_source(name), 8 if name == "mcd" else 20
        rows.append({"title": f"The first-ever `{name}`, with compiling", "seconds": seconds, "limit": limit})
    later = [_python("-c", _FIT.format("mcd", SIZES[0]))[0] for _ in range(5)]
    answers = [_python("-m", "harness", "--help")[0] for _ in range(5)]
    return [
        *rows,
        {"title": "A new process imports and fits", "seconds": median(later), "limit": 0.6},
        *(_time_first_test(*each) for each in _FIRST_TESTS),
        {"title": "`robconform --help`", "seconds": median(answers), "limit": 0.3},
    ]


def time_growth(position: int) -> Row:
    """Time and peak memory of FUNCTIONS[position] on a million rows."""
    return json.loads(_python("-m", __name__, position, **_ONE_THREAD)[1])


def _grow(position: int) -> Row:
    import resource

    job = FUNCTIONS[position]
    smaller, large = (seconds_of(job.call(matrix(shape, 1)), 1.0, REPEATS) for shape in (SMALLER, LARGE))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * (1 if sys.platform == "darwin" else 1024)
    return {"title": job.title, "seconds": large, "growth": large / smaller, "megabytes": peak / 1e6}


def time_compare(choice: RChoice) -> Row:
    """`compare` on a CSV file of a million rows, against reading, fitting and writing in R."""
    import pandas as pd

    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        pd.DataFrame(matrix(LARGE, 1)).add_prefix("x").to_csv(folder / "data.csv", index=False, float_format="%.6f")
        options = ("--python-only", "--estimator", "mcd", "--seeds", 1, "--out", folder / "out")
        ours = _python("-m", "harness", "compare", folder / "data.csv", *options, **_ONE_THREAD)[0]
        paths = {"path": str(folder / "data.csv"), "out": str(folder / "r.csv")}
        theirs = session(choice).call("time_file_workflow", time_limit=TIME_LIMIT, **paths).values["seconds"]
    return {"seconds": ours, "r_seconds": theirs, "ratio": theirs / ours}


if __name__ == "__main__":
    # A started process inherits its parent's peak of memory, and a fork does not.
    with multiprocessing.get_context("fork").Pool(1) as pool:
        print(json.dumps(pool.apply(_grow, [int(sys.argv[1])])))
