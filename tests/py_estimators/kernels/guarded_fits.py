"""A script that reaches every kernel, with guard bytes on both sides of each buffer. It prints the results as JSON."""

import ctypes
import importlib
import json
import pkgutil
import threading
import warnings

import numpy as np
from numpy.lib.array_utils import byte_bounds

import py_estimators as pe
from py_estimators import kernels
from py_estimators.kernels.jit import Kernel

GUARD_BYTES, CACHE_LINE = 512, 64
FILLINGS = (0xFF, 0xC7)  # as doubles, NaN and a huge negative number
# Rows that fill no whole vector, and columns on both sides of the kernels' block sizes.
SHAPES = [(23, 1), (33, 3), (47, 8), (81, 17)]


def data(n, p):
    return np.random.default_rng(n).standard_t(3, (n, p))


def fits():
    """Each call's result. A new kernel needs a call here that reaches it."""
    for X in (data(*shape) for shape in SHAPES):
        yield pe.mcd(X, nsamp=20).covariance
        yield pe.spearman(X).correlation
        yield pe.olive_hawkins(X).covariance
        yield pe.qn(X[:, 0])
    for X in (data(*shape) for shape in SHAPES[1:]):
        yield pe.mcd(X, nsamp="deterministic").covariance
        yield pe.mcd(np.where(np.eye(*X.shape), np.nan, X), nsamp=20, missing="use").covariance
        yield pe.ogk(X).covariance
        stack = np.stack([X**power for power in (1, 3) for _ in range(8)])  # with gaps, for a second search
        yield from (pe.fit_each(method, stack).covariance for method in (pe.mcd, pe.ogk, pe.olive_hawkins))
        yield pe.ogk(X, scale="qn").covariance
        yield pe.mrcd(X).covariance
        yield pe.mm_estimate(X, nsamp=20).covariance
        yield pe.mve(X, nsamp=20).covariance
        yield pe.m_estimate(X, nsamp=20).covariance
        yield pe.s_estimate(X, method="bisquare", nsamp=20).covariance
        yield pe.s_estimate(X, method="rocke", nsamp=20).covariance
        yield pe.stahel_donoho(X, n_directions=1001).covariance
        yield pe.cov_rob(X, nsamp=20).covariance
        yield pe.cov_rob(X, method="mcd", nsamp=20).covariance
        yield pe.robpca(X, k=2, use_mcd=False, rotation="varimax").eigenvalues
        yield pe.spherical_pca(X, k=2).eigenvalues
        yield pe.pursuit_pca(X, k=2).eigenvalues
        yield pe.pursuit_pca(X, k=2, search="rows").eigenvalues
        yield pe.pursuit_pca(X, k=1, search="rows", scale="qn").eigenvalues
    yield pe.mm_estimate(
        np.vstack([data(70, 3)[:, :1], data(40, 3)[:, :1] / 50 + 400]), breakdown=0.2
    ).center  # a gap is tested on all rows
    yield pe.mcd(data(9001, 6)).covariance  # long enough for groups, threads and the sampled selection
    yield pe.pursuit_pca(data(203, 3), k=1).eigenvalues  # too long to sort side by side, as is the next
    yield pe.ogk(data(515, 3)).covariance
    yield pe.stahel_donoho(data(515, 2)).covariance
    yield from draws(pe.RRandom(1))
    yield from rare_paths()


def rare_paths():
    """Even counts, ties, singular starts and far rows take other branches of the same kernels."""
    smooth = data(32, 3)
    levels = np.random.default_rng(1).integers(0, 4, (48, 3)).astype(float)
    far = np.vstack([smooth, 1e200 * data(4, 3)])
    for X in (smooth, levels, far):
        for method in (pe.mcd, pe.mve, pe.cov_rob, pe.s_estimate, pe.m_estimate):
            yield method(X, nsamp=20).covariance
        for method in ("bisquare", "rocke"):
            yield pe.s_estimate(X, method=method, nsamp=20).covariance
        for method in (pe.ogk, pe.olive_hawkins, pe.mrcd):
            yield method(X).covariance
        yield pe.spearman(X).correlation
        yield pe.qn(X[:, 0])
    for X in (smooth, levels):
        yield pe.mcd(X[:14], nsamp="exact").covariance
        yield pe.cov_rob(X[:14], nsamp="exact").covariance
        yield pe.s_estimate(X, nsamp=20, as_r=True).covariance
        yield pe.spherical_pca(X).eigenvalues
        for scale in ("mad", "sd"):
            yield pe.pursuit_pca(X, scale=scale).eigenvalues
    yield pe.mcd(np.where(np.eye(32, 3) + np.eye(32, 3, 1), np.nan, smooth), nsamp=20, missing="use").covariance
    yield pe.mcd(np.column_stack([smooth, smooth.sum(axis=1)]), nsamp=20, as_r=True).center  # an exact fit
    yield pe.spearman(1 + 1e-13 * smooth).correlation  # values that differ in their last bits
    yield pe.ogk(data(600, 3).round()).covariance
    yield pe.pursuit_pca(data(204, 3), k=1).eigenvalues


def draws(rng):
    yield from (rng.runif(701), rng.rnorm(5), rng.rexp(5), rng.rgamma(5, 2), rng.rt(5, 3), rng.rbinom(5, 90, 0.4))
    yield from (rng.runif(5, [0, 1], [2, 3, 4]), rng.rnorm(5, [0, 1], [1, 0]), rng.rgamma(50, [0.5, 5, 20]))
    yield rng.rbinom(50, [5, 90, 900], [0.1, 0.9])
    for replace in (False, True):
        yield rng.sample(9, 9, replace=replace)
        for n in (9, 301):
            yield rng.sample(n, 9, replace=replace, prob=np.arange(n) + 100.0)


class GuardedCopy:
    """A copy of the whole allocation under an array, at the same place in its cache line, between guard bytes."""

    def __init__(self, owner, filling):
        self.start, stop = byte_bounds(owner)
        self.original = np.ctypeslib.as_array((ctypes.c_uint8 * (stop - self.start)).from_address(self.start))
        self.before, self.filling = self.original.copy(), filling
        self.memory = np.full(len(self.before) + 2 * GUARD_BYTES + CACHE_LINE, filling, np.uint8)
        self.offset = GUARD_BYTES + (self.start - self.memory.ctypes.data) % CACHE_LINE
        self.inside = self.memory[self.offset :][: len(self.before)]
        self.inside[:] = self.before

    def view_like(self, array):
        offset = self.offset + array.ctypes.data - self.start
        view = np.ndarray(array.shape, array.dtype, self.memory, offset, array.strides)
        view.flags.writeable = array.flags.writeable
        return view

    def write_back(self):
        """Returns whether the guards are whole."""
        np.copyto(self.original, self.inside, where=self.inside != self.before)
        self.inside[:] = self.filling
        return (self.memory == self.filling).all()


def with_guards(value, copies, filling):
    if isinstance(value, tuple):
        items = [with_guards(item, copies, filling) for item in value]
        return type(value)(*items) if hasattr(value, "_fields") else tuple(items)
    if not isinstance(value, np.ndarray):
        return value
    owner = value
    while isinstance(owner.base, np.ndarray):
        owner = owner.base
    if id(owner) not in copies:
        copies[id(owner)] = GuardedCopy(owner, filling)
    return copies[id(owner)].view_like(value)


def guarded_call(filling, reached):
    """A stand-in for `Kernel.__call__`."""
    one_at_a_time = threading.Lock()

    def call(kernel, *arguments):
        reached.add(kernel)
        with one_at_a_time:
            copies = {}
            result = super(Kernel, kernel).__call__(*with_guards(arguments, copies, filling))
            for copy in copies.values():
                assert copy.write_back(), f"{kernel.__name__} wrote outside a buffer"
        return result

    return call


def every_kernel():
    for found in pkgutil.walk_packages(kernels.__path__, f"{kernels.__name__}."):
        yield from (item for item in vars(importlib.import_module(found.name)).values() if isinstance(item, Kernel))


if __name__ == "__main__":
    pe.set_threads(2)
    for expected in (pe.TwoPopulationsWarning, pe.ExactFitWarning):
        warnings.simplefilter("ignore", expected)
    reached, results = set(), []
    for filling in FILLINGS:
        Kernel.__call__ = guarded_call(filling, reached)
        results.append([np.ravel(result).tolist() for result in fits()])
    unreached = sorted({f"{kernel.__module__}.{kernel.__name__}" for kernel in set(every_kernel()) - reached})
    print(json.dumps({"results": results, "unreached": unreached}))
