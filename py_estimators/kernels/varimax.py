"""Varimax rotation of a stack of small matrices."""

import math

from .buffers import Doubles
from .jit import inlined, inner, kernel
from .simd import peek

_TOLERANCE = 1e-5  # the least relative gain that is worth another round, as in stats::varimax
_ROUNDS, _SWEEPS = 1000, 60
_STALLED = 1e-3  # an iteration has stalled if turning one pair of columns raises the criterion by this share
_FLAT = 1e-10  # for each row: a pair whose criterion varies by less has no best angle


@inner
def _multiply(left: Doubles, transposed: bool, right: Doubles, out: Doubles) -> None:
    """left @ right, or left.T @ right."""
    for i in range(len(out)):
        row = out[i]
        for j in range(len(row)):
            row[j] = 0.0
        for m in range(len(right)):
            weight, source = left[m, i] if transposed else left[i, m], right[m]
            for j in range(len(row)):
                row[j] += weight * peek(source, j)


@inlined
def _turn(first: Doubles, second: Doubles, cosine: float, sine: float) -> None:
    for m in range(len(first)):
        first[m], second[m] = cosine * first[m] + sine * second[m], cosine * second[m] - sine * first[m]


@inner
def _diagonalize(matrix: Doubles, left: Doubles, right: Doubles) -> float:
    """Kogbetliantz's SVD, which turns the rows of `left` and `right` along. Returns the sum of the singular values."""
    k = len(matrix)
    for _ in range(_SWEEPS):
        turned = False
        for i in range(k):
            for j in range(i):
                a, b, c, d = matrix[i, i], matrix[i, j], matrix[j, i], matrix[j, j]
                if abs(b) + abs(c) <= 1e-16 * (abs(a) + abs(d)) + 1e-100:
                    continue
                # Turn the rows so that the 2 by 2 block is symmetric; then both sides by Jacobi's angle.
                length = math.sqrt((a + d) ** 2 + (c - b) ** 2)
                cosine, sine = ((a + d) / length, (c - b) / length) if length else (1.0, 0.0)
                gap, off = cosine * (a - d) + sine * (c + b), 2.0 * (cosine * b + sine * d)
                tangent = off / (gap + math.copysign(math.sqrt(gap * gap + off * off), gap)) if off else 0.0
                right_cosine = 1.0 / math.sqrt(1.0 + tangent * tangent)
                right_sine = tangent * right_cosine
                cosine, sine = cosine * right_cosine - sine * right_sine, sine * right_cosine + cosine * right_sine
                _turn(matrix[i], matrix[j], cosine, sine)
                _turn(left[i], left[j], cosine, sine)
                _turn(matrix[:, i], matrix[:, j], right_cosine, right_sine)
                _turn(right[i], right[j], right_cosine, right_sine)
                matrix[i, j] = matrix[j, i] = 0.0
                turned = True
        if not turned:
            break
    trace = 0.0
    for i in range(k):
        trace += abs(matrix[i, i])
        for j in range(k):
            left[i, j] *= math.copysign(1.0, matrix[i, i])
    return trace


@inner
def _gradient(normalized: Doubles, rotation: Doubles, rotated: Doubles, squares: Doubles, out: Doubles) -> None:
    """The transposed gradient of the varimax criterion. `rotated` and `squares` are scratch space."""
    p, k = normalized.shape
    _multiply(normalized, False, rotation, rotated)
    for j in range(k):
        squares[j] = 0.0
    for i in range(p):
        for j in range(k):
            squares[j] += rotated[i, j] * rotated[i, j] / p
    for i in range(p):
        for j in range(k):
            rotated[i, j] *= rotated[i, j] * rotated[i, j] - squares[j]
    _multiply(rotated, True, normalized, out)


@inner
def _best_turn(rotated: Doubles, i: int, j: int) -> tuple[float, float]:
    """Kaiser's angle for a pair of columns, and what it adds to the criterion."""
    p = len(rotated)
    sum_u = sum_v = squares = products = 0.0
    for m in range(p):
        x, y = rotated[m, i], rotated[m, j]
        u, v = x * x - y * y, 2.0 * x * y
        sum_u += u
        sum_v += v
        squares += u * u - v * v
        products += 2.0 * u * v
    sine, cosine = products - 2.0 * sum_u * sum_v / p, squares - (sum_u * sum_u - sum_v * sum_v) / p
    amplitude = math.sqrt(sine * sine + cosine * cosine)
    if amplitude < _FLAT * p:
        return 0.0, 0.0
    return math.atan2(sine, cosine) / 4.0, (amplitude - cosine) / 4.0


@inner
def _finish(normalized: Doubles, rotation: Doubles, rotated: Doubles, criterion: float) -> None:
    """Where the iteration has stalled, turn the pairs of columns in order until none moves.

    With two clusters of variables of one size, it swings from one side of the optimum to the other and gains nothing.
    """
    k, largest_gain = len(rotation), 0.0
    _multiply(normalized, False, rotation, rotated)
    for i in range(k):
        for j in range(i + 1, k):
            largest_gain = max(largest_gain, _best_turn(rotated, i, j)[1])
    for _ in range(_ROUNDS if largest_gain > _STALLED * criterion else 0):
        largest_angle = 0.0
        for i in range(k):
            for j in range(i + 1, k):
                angle = _best_turn(rotated, i, j)[0]
                _turn(rotated[:, i], rotated[:, j], math.cos(angle), math.sin(angle))
                _turn(rotation[:, i], rotation[:, j], math.cos(angle), math.sin(angle))
                largest_angle = max(largest_angle, abs(angle))
        if largest_angle < 1e-13:
            break


@kernel
def varimax_rotations(stack: Doubles, finishes: bool, rotated: Doubles, work: Doubles, out: Doubles) -> None:
    """For each matrix A, find the rotation T that maximises the summed variances of the squares in each column of AT.

    Each round takes T = UV' from the SVD UDV' of that criterion's gradient, starting from the last round's U and V.

    Parameters
    ----------
    stack : (count, p, k)
        The matrices, whose rows have at most unit length.
    finishes
        Whether an iteration that has stalled goes on by turning pairs of columns.
    rotated, work : (p, k) and (4, k, k)
        Scratch space.
    out : (count, k, k)
        Gets the rotations.
    """
    k, left, right, matrix, spare = stack.shape[2], work[0], work[1], work[2], work[3]
    for s in range(len(stack)):
        rotation, criterion = out[s], 0.0
        for i in range(k):
            for j in range(k):
                rotation[i, j] = left[i, j] = right[i, j] = i == j
        for _ in range(_ROUNDS if k > 1 else 0):
            _gradient(stack[s], rotation, rotated, spare[0], matrix)
            _multiply(right, False, matrix, spare)
            for i in range(k):
                for j in range(i):
                    spare[i, j], spare[j, i] = spare[j, i], spare[i, j]
            _multiply(left, False, spare, matrix)
            previous, criterion = criterion, _diagonalize(matrix, left, right)
            _multiply(left, True, right, rotation)
            if criterion < previous * (1 + _TOLERANCE):
                break
        if finishes:
            _finish(stack[s], rotation, rotated, criterion)
