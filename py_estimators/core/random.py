"""R's default random number generator, as an object."""

import math
import sys
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, DTypeLike, NDArray

from py_estimators.core.errors import InputError, check_choice, check_flag, check_integer, check_number
from py_estimators.core.inputs import as_array, as_doubles
from py_estimators.core.sampling import draw_equally, draw_weighted
from py_estimators.kernels import gamma, variates
from py_estimators.kernels.binomial import fill_binomial
from py_estimators.kernels.buffers import Doubles
from py_estimators.kernels.stream import WORDS, Stream, seed_stream

Count = int | tuple[int, ...]

_LARGEST_INTEGER = 2**31 - 1  # R's
_LARGEST_POPULATION = 4_500_000_000_000_000  # R's
_KINDS = {
    "Rejection": 10403,
    "Rounding": 403,
}  # how .Random.seed names each sampler with Mersenne-Twister and Inversion


class _Range(NamedTuple):
    """The values that a parameter may have, and how a message says so."""

    least: float
    most: float
    wording: str


_FINITE = _Range(-sys.float_info.max, sys.float_info.max, "finite")
_NOT_NEGATIVE = _Range(0.0, sys.float_info.max, "finite and not negative")
_POSITIVE = _Range(sys.float_info.min, sys.float_info.max, "finite and positive")
_DEGREES = _Range(sys.float_info.min, math.inf, "positive")
_PROBABILITY = _Range(0.0, 1.0, "from 0 to 1")
_TRIALS = _Range(0, _LARGEST_INTEGER - 1, f"a whole number from 0 to {_LARGEST_INTEGER - 1:,}")


class RRandom:
    """R's default random stream: the same draws as R 4.5 makes after ``set.seed(seed)``.

    The methods have the names and arguments of R's functions, and recycle vectors of parameters as R does. Where
    their `n` is a shape, the array is filled by columns: ``rng.rnorm((n, p))`` is ``matrix(rnorm(n * p), n)``.
    An estimator that gets the object as its `seed` leaves it where R's function leaves R's stream.

    Parameters
    ----------
    seed : int
        R's seed.
    sample_kind : {"Rejection", "Rounding"}
        R's ``sample.kind``. "Rounding" gives the results of `sample` before R 3.6, and affects nothing else.

    References
    ----------
    Matsumoto and Nishimura (1998), Mersenne Twister. ACM Transactions on Modeling and Computer Simulation 8, 3-30.

    Examples
    --------
    >>> rng = RRandom(1)
    >>> rng.runif(2)
    array([0.26550866, 0.3721239 ])
    >>> rng.sample(10, 3)
    array([6, 0, 1])
    """

    def __init__(self, seed: int, sample_kind: str = "Rejection") -> None:
        self._stream = _seeded(seed)
        self.sample_kind = sample_kind

    @property
    def sample_kind(self) -> str:
        """The sampler. Setting it is ``RNGkind(sample.kind = ...)``, and leaves the stream where it is."""
        return self._sample_kind

    @sample_kind.setter
    def sample_kind(self, kind: str) -> None:
        check_choice("sample_kind", kind, tuple(_KINDS))
        self._sample_kind = kind

    @classmethod
    def from_state(cls, state: ArrayLike) -> "RRandom":
        """Go on from where an R session's stream stands.

        Parameters
        ----------
        state : array_like of 626 integers
            R's ``.Random.seed``, under the default ``RNGkind()`` or with ``sample.kind = "Rounding"``.
        """
        values = as_doubles(as_array(state, "state"), "state").ravel()
        values = np.where(np.isnan(values), -(2**31), values)  # R shows this word as NA
        if not len(values) or (values != np.round(values)).any() or (np.abs(values) > 2**31).any():
            raise InputError("state must be R's .Random.seed, a vector of integers")
        sample_kind = next((kind for kind, code in _KINDS.items() if code == values[0]), None)
        if sample_kind is None:
            raise InputError(
                f"state starts with {values[0]:.0f}, not 10403 or 403: only R's default generator is supported, "
                'RNGkind("Mersenne-Twister", "Inversion"), with either sampler'
            )
        if len(values) != WORDS + 2:
            raise InputError(f"state must have the {WORDS + 2} integers of .Random.seed, not {len(values)}")
        position, words = values[1], values[2:].astype(np.int64)
        if not 0 < position <= WORDS or not words[1:].any():
            raise InputError("state is damaged: the Mersenne Twister never reaches it")
        rng = cls(0, sample_kind)
        rng._stream[:WORDS], rng._stream[WORDS] = words, position
        return rng

    @property
    def state(self) -> NDArray[np.int32]:
        """A copy of the state: the 626 integers of R's ``.Random.seed``."""
        opening = [_KINDS[self._sample_kind], self._stream[WORDS]]
        return np.concatenate((opening, self._stream[:WORDS])).astype(np.int32)

    def __copy__(self) -> "RRandom":
        return self.from_state(self.state)

    def runif(self, n: Count, min: ArrayLike = 0.0, max: ArrayLike = 1.0) -> Doubles:
        """Draw `n` uniform values between `min` and `max`."""
        lows, highs = _parameter("min", min, _FINITE), _parameter("max", max, _FINITE)
        if len(lows) == len(highs) == 1:
            in_order = lows[0] <= highs[0]
        else:
            in_order = (np.resize(lows, _shape(n)) <= np.resize(highs, _shape(n))).all()
        if not in_order:
            raise InputError("min must not be above max")
        return self._draw(variates.fill_uniform, n, lows, highs)

    def rnorm(self, n: Count, mean: ArrayLike = 0.0, sd: ArrayLike = 1.0) -> Doubles:
        """Draw `n` normal values, by inversion (Wichura, 1988)."""
        means, deviations = _parameter("mean", mean, _FINITE), _parameter("sd", sd, _NOT_NEGATIVE)
        return self._draw(variates.fill_normal, n, means, deviations)

    def rexp(self, n: Count, rate: ArrayLike = 1.0) -> Doubles:
        """Draw `n` exponential values with mean 1 / `rate` (Ahrens and Dieter, 1972)."""
        return self._draw(variates.fill_exponential, n, 1 / _parameter("rate", rate, _POSITIVE))

    def rgamma(
        self, n: Count, shape: ArrayLike, rate: ArrayLike | None = None, scale: ArrayLike | None = None
    ) -> Doubles:
        """Draw `n` gamma values (Ahrens and Dieter, 1974 and 1982). Give a `rate` or a `scale`; the default is 1."""
        if rate is None:
            scales = _parameter("scale", 1.0 if scale is None else scale, _POSITIVE)
        elif scale is None:
            scales = 1 / _parameter("rate", rate, _POSITIVE)
        else:
            raise InputError("give either rate or scale, not both")
        return self._draw(gamma.fill_gamma, n, _parameter("shape", shape, _NOT_NEGATIVE), scales)

    def rchisq(self, n: Count, df: ArrayLike) -> Doubles:
        """Draw `n` χ² values with `df` degrees of freedom."""
        return self._draw(gamma.fill_gamma, n, _parameter("df", df, _NOT_NEGATIVE) / 2, np.array([2.0]))

    def rt(self, n: Count, df: ArrayLike) -> Doubles:
        """Draw `n` values of Student's t with `df` degrees of freedom."""
        return self._draw(gamma.fill_t, n, _parameter("df", df, _DEGREES))

    def rbinom(self, n: Count, size: ArrayLike, prob: ArrayLike) -> NDArray[np.int64]:
        """Draw `n` counts of successes in `size` trials (Kachitvichyanukul and Schmeiser, 1988)."""
        sizes = _parameter("size", size, _TRIALS)
        if np.count_nonzero(sizes % 1):
            raise InputError(f"size must be {_TRIALS.wording}")
        return self._draw(fill_binomial, n, sizes, _parameter("prob", prob, _PROBABILITY), dtype=np.int64)

    def sample(
        self, x: int | ArrayLike, size: int | None = None, replace: bool = False, prob: ArrayLike | None = None
    ) -> np.ndarray:
        """Draw positions, or elements of a vector.

        Parameters
        ----------
        x : int or array_like of shape (n,)
            A number n gives positions from 0 to n - 1: R's ``sample(n, ...) - 1``. A vector gives its elements, even
            if it has only one.
        size : int, default n
            How many to draw.
        replace : bool
            Whether one may be drawn again.
        prob : array_like of shape (n,), optional
            Weights, which need not sum to 1.

        Returns
        -------
        ndarray of shape (size,)
        """
        population = as_array(x, "x")
        if population.ndim == 1:
            return population[self.sample(len(population), size, replace, prob)]
        if population.ndim:
            raise InputError("x must be a number or a vector: to draw rows, use X[rng.sample(len(X), size)]")
        n = check_integer("x", population.item(), 0, _LARGEST_POPULATION)
        size = check_integer("size", n if size is None else size, 0, _LARGEST_INTEGER)
        check_flag("replace", replace)
        if size and not n:
            raise InputError("there is nothing to draw from")
        if size > n and not replace:
            raise InputError(f"cannot draw {size} of {n} without replacement")
        rounding = self._sample_kind == "Rounding"
        if prob is None:
            return draw_equally(self._stream, n, size, replace, rounding)
        weights = _parameter("prob", prob, _NOT_NEGATIVE)
        if len(weights) != n:
            raise InputError(f"prob must have {n} values, not {len(weights)}")
        return draw_weighted(self._stream, weights, size, bool(replace), rounding)

    def mvrnorm(self, n: int, mu: ArrayLike, Sigma: ArrayLike, tol: float = 1e-6) -> Doubles:
        """Draw multivariate normal rows, as ``MASS::mvrnorm``.

        Parameters
        ----------
        n : int
            The number of rows.
        mu : array_like of shape (p,)
            The mean.
        Sigma : array_like of shape (p, p)
            The covariance: symmetric and positive semidefinite.
        tol : float
            How far below zero an eigenvalue may be, as a share of the largest.

        Returns
        -------
        ndarray of shape (n, p)
            A matrix even for n = 1, where R gives a vector.
        """
        mean = _parameter("mu", mu, _FINITE)
        root = _covariance_root(Sigma, len(mean), check_number("tol", tol, 0, 1))
        return mean + self.rnorm((n, len(mean))) @ root.T

    def _draw(
        self, fill: Callable[..., None], n: Count, *parameters: Doubles, dtype: DTypeLike = np.float64
    ) -> np.ndarray:
        values = np.empty(_shape(n), dtype, order="F")
        fill(self._stream, *parameters, values.ravel("F"))
        return values


def stream_of(seed: int | RRandom) -> Stream:
    """A new stream for an integer, or an `RRandom`'s own, which the caller then advances in place."""
    if isinstance(seed, RRandom):
        return seed._stream
    if not isinstance(seed, int) and isinstance(seed, np.random.Generator | np.random.RandomState):
        raise InputError("seed must be a whole number or an RRandom: NumPy's generators do not give R's draws")
    return _seeded(seed)


def _seeded(seed: int) -> Stream:
    stream = np.empty(WORDS + 1, np.uint32)
    seed_stream(check_integer("seed", seed, -_LARGEST_INTEGER, _LARGEST_INTEGER), stream)
    return stream


def _shape(n: Count) -> list[int]:
    lengths = n if isinstance(n, tuple) else (n,)
    return [check_integer("n", length, 0, _LARGEST_INTEGER) for length in lengths]


def _parameter(name: str, value: ArrayLike, allowed: _Range) -> Doubles:
    """The checked values of a parameter, as a new vector. A matrix is read by columns, as in R."""
    if isinstance(value, float | int) and allowed.least <= value <= allowed.most:
        return np.array([value], np.float64)
    values = as_doubles(as_array(value, name), name).flatten("F")
    if not len(values):
        raise InputError(f"{name} is empty")
    valid = (allowed.least <= values) & (values <= allowed.most)
    if not valid.all():
        raise InputError(f"{name} must be {allowed.wording}, not {values[~valid][0]:g}")
    return values


def _covariance_root(Sigma: ArrayLike, p: int, tolerance: float) -> Doubles:
    """The eigenvectors times the roots of their falling eigenvalues."""
    from scipy.linalg import eigh

    matrix = np.atleast_2d(as_doubles(as_array(Sigma, "Sigma"), "Sigma"))
    if matrix.shape != (p, p):
        raise InputError(f"Sigma must be {p} by {p} to match mu, not of shape {matrix.shape}")
    if not np.isfinite(matrix).all() or np.abs(matrix - matrix.T).max() > 1e-6 * np.abs(matrix).max():
        raise InputError("Sigma must be finite and symmetric")
    # The eigenvectors' signs decide the sample, and only this LAPACK driver gives R's.
    values, vectors = eigh(matrix, lower=True, driver="evr", check_finite=False)
    if values[0] < -tolerance * abs(values[-1]):
        raise InputError(f"Sigma must be positive semidefinite, but has the eigenvalue {values[0]:g}")
    return vectors[:, ::-1] * np.sqrt(np.maximum(values[::-1], 0.0))
