"""Arguments of the generators that no case has, and draws so rare that the stream has to be set up for them."""

import numpy as np
import pytest

from py_estimators import RRandom


def stream_giving(*words):
    """A state whose next words are these, by undoing the tempering of Matsumoto and Nishimura (1998)."""
    state = RRandom(1).state
    state[1] = 1
    for position, word in enumerate(words, 3):
        for shift, mask in ((-18, 0xFFFFFFFF), (15, 0xEFC60000), (7, 0x9D2C5680), (-11, 0xFFFFFFFF)):
            tempered = word
            for _ in range(5):
                word = tempered ^ ((word << shift if shift > 0 else word >> -shift) & mask)
        state[position] = np.uint32(word).astype(np.int32)
    return state


def test_the_far_tails_of_the_normal_are_those_of_r(in_r):
    top = 2**32 - 1
    state = stream_giving(1, 1, 1, 2**8, 1, 2**16, 1, 2**22, 1, 2**23, 1, 2**24, top, top - 2**12, top, top - 2**22)
    drawn = RRandom.from_state(state).rnorm(8)
    assert np.abs(drawn).min() > 6.4
    assert np.array_equal(drawn, in_r(".Random.seed <- as.integer(state); rnorm(8)", state=state))


def test_a_gammas_scale_and_a_matrix_of_parameters_are_read_as_in_r(in_r):
    M, rng = np.arange(1.0, 7).reshape(2, 3), RRandom(3)
    ours = [rng.rgamma(9, 2.5, scale=[3, 0.5]), rng.rgamma(9, 2.5), rng.rnorm(9, M, M.T), rng.rbinom(9, M, 1 / M.T)]
    theirs = "c(rgamma(9, 2.5, scale = c(3, 0.5)), rgamma(9, 2.5), rnorm(9, M, t(M)), rbinom(9, M, 1 / t(M)))"
    assert np.array_equal(np.concatenate(ours), in_r(f"set.seed(3); {theirs}", M=M))


@pytest.mark.parametrize("kind", ["Rejection", "Rounding"])
def test_the_sampler_can_be_read_back(kind):
    assert RRandom.from_state(RRandom(1, kind).state).sample_kind == kind
