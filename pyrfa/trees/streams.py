"""Random streams. A stream is a small array of state that kernels take as an argument.

Ours is SplitMix64, one stream per tree, so that threads cannot change a result. R's is the
Mersenne Twister with R's rules for seeding and for drawing an index, shared by all trees in turn.
"""

import math
from collections.abc import Sequence
from numbers import Integral
from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, keep_small, kernel, signed, step, unsigned

_WORDS = 624
R_DEFAULT_KINDS = 10403  # Mersenne-Twister, Inversion, Rejection

Seed = np.random.SeedSequence


def as_seed(random_state: Any) -> Seed:
    """The root of every draw in one fit. None takes fresh entropy, not NumPy's global state."""
    if isinstance(random_state, Seed):
        return random_state
    if isinstance(random_state, np.random.Generator | np.random.RandomState):
        random_state = int.from_bytes(random_state.bytes(16))
    if random_state is not None and (not isinstance(random_state, Integral) or random_state < 0):
        raise ValueError(
            "random_state must be a whole number from 0, a NumPy generator or None; "
            f"got {random_state!r}."
        )
    return Seed(None if random_state is None else int(random_state))


def child_seed(seed: Seed, stage: int) -> Seed:
    """An independent seed for one stage. Unlike `spawn`, it leaves the parent unchanged."""
    return Seed(seed.entropy, spawn_key=(*seed.spawn_key, stage))


def own_streams(seed: Seed, count: int) -> Ints:
    """One row of state per tree."""
    return seed.generate_state(count, np.uint64).reshape(count, 1)


def r_stream(r_seed: int | Sequence[int]) -> Ints:
    """One row of state, from a number as in `set.seed` or from a saved `.Random.seed`."""
    values = np.ravel(r_seed)
    if values.dtype.kind not in "iuf" or (values != np.round(values)).any():
        raise ValueError("r_seed must be a whole number or a saved .Random.seed.")
    if len(values) == 1:
        state, words = int(values[0]), []
        for _ in range(51 + _WORDS):
            state = (69069 * state + 1) % 2**32
            words.append(state)
        return np.array([[*words[51:], _WORDS]], dtype=np.uint64)
    if len(values) != _WORDS + 2 or values[0] != R_DEFAULT_KINDS or not 0 <= values[1] <= _WORDS:
        raise ValueError("r_seed must be a .Random.seed saved under R's default RNGkind().")
    return (np.append(values[2:], values[1]).astype(np.int64) % 2**32).astype(np.uint64)[None]


@inlined
def is_r_stream(stream: Ints) -> bool:
    return len(stream) > 1


@inlined
def next_bits(stream: Ints) -> int:
    """64 random bits from one of our own streams."""
    stream[0] += unsigned(0x9E3779B97F4A7C15)
    bits = stream[0]
    bits = (bits ^ (bits >> unsigned(30))) * unsigned(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> unsigned(27))) * unsigned(0x94D049BB133111EB)
    return bits ^ (bits >> unsigned(31))


@step
def _twister_word(stream: Ints) -> int:
    keep_small()
    if stream[_WORDS] == _WORDS:
        for i in range(_WORDS):
            joined = (stream[i] & 0x80000000) | (stream[(i + 1) % _WORDS] & 0x7FFFFFFF)
            twist = (joined >> 1) ^ (0x9908B0DF * (joined & 1))
            stream[i] = stream[(i + 397) % _WORDS] ^ twist
        stream[_WORDS] = 0
    word = signed(stream[stream[_WORDS]])
    stream[_WORDS] += unsigned(1)
    word ^= word >> 11
    word ^= (word << 7) & 0x9D2C5680
    word ^= (word << 15) & 0xEFC60000
    return int(word ^ (word >> 18))


@step
def _r_index_below(stream: Ints, bound: int) -> int:
    keep_small()
    bits = 0
    while (1 << bits) < bound:
        bits += 1
    while True:
        index = 0
        for _ in range(bits // 16 + 1):
            index = (index << 16) | (_twister_word(stream) >> 16)
        index &= (1 << bits) - 1
        if index < bound:
            return index


@inlined
def unit_interval(bits: int) -> float:
    return float(signed(bits >> unsigned(11))) * 2.0**-53


@inlined
def normal(stream: Ints) -> float:
    """From one of our own streams."""
    radius = math.sqrt(-2 * math.log(1 - unit_interval(next_bits(stream))))
    return radius * math.cos(2 * math.pi * unit_interval(next_bits(stream)))


@inlined
def uniform(stream: Ints) -> float:
    """A number in [0, 1)."""
    if is_r_stream(stream):
        return _twister_word(stream) * 2.0**-32
    return unit_interval(next_bits(stream))


@kernel
def fill_uniform(stream: Ints, out: Floats) -> None:
    for i in range(len(out)):
        out[i] = uniform(stream)


@inlined
def index_below(stream: Ints, bound: int) -> int:
    if is_r_stream(stream):
        return _r_index_below(stream, bound)
    return int(uniform(stream) * bound)
