import numpy as np
import pytest

from py_estimators.kernels.stream import WORDS, draw_without_replacement, seed_stream


def seeded(seed):
    stream = np.empty(WORDS + 1, np.uint32)
    seed_stream(seed, stream)
    return stream


def uniforms(stream, count):
    """What NumPy's Mersenne Twister makes of the same state."""
    generator = np.random.MT19937()
    generator.state = {"bit_generator": "MT19937", "state": {"key": stream[:WORDS], "pos": WORDS}}
    return generator.random_raw(count) / 2**32


def test_seed_one_starts_as_in_r():
    assert uniforms(seeded(1), 2) == pytest.approx([0.2655086631421, 0.37212389963679], abs=1e-13)


@pytest.mark.parametrize(("n", "count"), [(1, 1), (1024, 1024), (1499, 1499), (100_000, 1500)])
def test_each_draw_takes_its_place_among_the_rows_left(n, count):
    left = list(range(n))
    expected = [left.pop(int(u * len(left))) for u in uniforms(seeded(-7), count)]
    drawn = np.empty(count, np.int32)
    draw_without_replacement(seeded(-7), np.zeros(n + 1, np.int32), drawn)
    assert drawn.tolist() == expected
