"""Compile ahead of time whatever the public functions need, by running them on small data.

Nothing here names a kernel. Each public name's example is run, and each function of a table also runs on tables of
several shapes, and with each choice that its documentation lists.

Run as a script, it compiles for the families of processors in `kernels/cache.py`, as the build of a wheel does.
"""

import contextlib
import doctest
import inspect
import io
import itertools
import multiprocessing
import os
import re
import sys
import tempfile
import warnings
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from typing import Any

import numpy as np
from numba.core.codegen import get_host_cpu_features

import py_estimators
from py_estimators import InputError, RRandom
from py_estimators.covariance.stacked import FEWEST_TABLES
from py_estimators.kernels.cache import AVX2, level_of
from py_estimators.kernels.jit import Kernel

# Short, long and wide tables and single columns go to different kernels.
_SHAPES_FOR_CHOICES = ((40, 3), (520, 3))
_FURTHER_SHAPES = ((9001, 4), (90, 20), (12, 16), (40, 1))
_TOO_SLOW = "exact"  # as a number of starts: all subsets
_SIMULATIONS = 20  # which reach the same kernels as thousands do
_MOST_CELLS_TESTED = 200  # a test for outliers simulates hundreds of fits


def compile_all(workers: int | None = None) -> set[str]:
    """Fill the cache, with a process for each core unless `workers` is given. Returns all that is then compiled."""
    # Numba compiles one thing at a time in a process, and reads which processor it is for when that starts.
    context = multiprocessing.get_context("spawn")
    with ProcessPoolExecutor(workers or py_estimators.get_threads(), context, _be_quiet) as pool:
        return set().union(*pool.map(exercise, py_estimators.__all__))


def compile_for_wheel() -> None:
    """Compile for each family of x86-64 processors whose code this machine can run, or else for it alone."""
    own = level_of(get_host_cpu_features())
    if own is None:
        compile_all()
        return
    for level in {own, AVX2}:
        os.environ.update(NUMBA_CPU_NAME=level.name, NUMBA_CPU_FEATURES=level.features)
        compile_all()


def _be_quiet() -> None:
    """Or each process would tell the user that it is compiling. An error still reaches the parent."""
    sys.stderr = io.StringIO()


def exercise(name: str) -> set[str]:
    """Use a public name in every way. Returns each kernel that this process now has, with its arguments' types."""
    public = getattr(py_estimators, name)
    py_estimators.set_threads(2)  # even on one core, since some kernels serve only to share work
    with warnings.catch_warnings(action="ignore"):
        _run_example(public, name)
        if public is RRandom:
            _draw_everything(RRandom(1))
        elif inspect.isfunction(public) and next(iter(inspect.signature(public).parameters), "") in ("X", "x"):
            for X in map(_table, _SHAPES_FOR_CHOICES):
                for options in _choices(public):
                    _fit_and_use(public, X, options)
            for X in map(_table, (*_SHAPES_FOR_CHOICES, *_FURTHER_SHAPES)):
                _fit_and_use(public, X, {})
            for X in _layouts(_table((90, 3))):
                _fit_and_use(public, X, {})
    return {f"{each.py_func.__name__}{signature}" for each in loaded_kernels() for signature in each.signatures}


def loaded_kernels() -> set[Kernel]:
    modules = [module for name, module in list(sys.modules.items()) if name.startswith("py_estimators.")]
    return {item for module in modules for item in vars(module).values() if isinstance(item, Kernel)}


def _run_example(public: Any, name: str) -> None:
    """What it prints or writes is of no interest here. The tests check that it works."""
    names = vars(sys.modules[public.__module__]).copy()
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), contextlib.redirect_stdout(io.StringIO()):
        doctest.run_docstring_examples(public, names, name=name)


def _choices(function: Callable[..., Any]) -> Iterator[dict[str, Any]]:
    """Each flag turned over, and each value that the docstring gives in quotes, alone and in pairs."""
    words = []
    for name, parameter in inspect.signature(function).parameters.items():
        if isinstance(parameter.default, bool):
            yield {name: not parameter.default}
        for kinds in re.findall(rf"(?m)^ *{name} : (.*)", function.__doc__ or ""):
            others = set(re.findall(r'"([\w-]+)"', kinds)) - {parameter.default, _TOO_SLOW}
            words += [{name: word} for word in sorted(others)]
    yield from words
    yield from (first | second for first, second in itertools.combinations(words, 2) if first.keys() != second.keys())


def _table(shape: tuple[int, int]) -> np.ndarray:
    X = np.random.default_rng(0).standard_t(3, shape)
    X[: len(X) // 5] += 30  # a group apart, for the searches that only such data set off
    return X


def _layouts(X: np.ndarray) -> Iterator[np.ndarray]:
    """The table in each form that Numba takes for another type. A DataFrame's values are read-only."""
    for laid_out in (X.copy("C"), X.copy("F"), X.repeat(2, axis=1)[:, ::2]):
        yield laid_out
        yield np.broadcast_to(laid_out, X.shape)


def _fit_and_use(function: Callable[..., Any], X: np.ndarray, options: dict[str, Any]) -> None:
    if "groups" in inspect.signature(function).parameters:
        options = options | {"groups": np.arange(len(X)) % 2}
    if "n_simulations" in inspect.signature(function).parameters:
        options = options | {"n_simulations": _SIMULATIONS}
    with contextlib.suppress(InputError):  # not every method takes every shape or choice
        result = function(X, **options)
        for method in ("mahalanobis", "project", "predict"):
            if hasattr(result, method):
                getattr(result, method)(X)
        if not options and X.size <= _MOST_CELLS_TESTED and isinstance(result, py_estimators.Estimate):
            py_estimators.fit_each(function, np.stack([X] * FEWEST_TABLES))
            py_estimators.outlier_test(result)


def _draw_everything(rng: RRandom) -> None:
    for draw in (rng.runif, rng.rnorm, rng.rexp):
        draw(2)
    for draw_with_degrees in (rng.rchisq, rng.rt):
        draw_with_degrees(2, 3)
    rng.rbinom(2, 9, 0.5)
    for replace in (False, True):
        for weights in (None, np.ones(300)):
            rng.sample(300, 2, replace, weights)


if __name__ == "__main__":
    compile_for_wheel()
