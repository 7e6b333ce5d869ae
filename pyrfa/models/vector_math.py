"""exp and log without branches or calls, so that loops over them use vector instructions.

They agree with the C library's to a few units in the last place and are more than twice as fast.
"""

import math

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.compiled import fused, inlined, step

_LN2_HIGH, _LN2_LOW = 0.6931471803691238, 1.9082149292705877e-10
_ROUNDER = 1.5 * 2.0**52  # adding it leaves a number's nearest integer in the lowest bits
_ROUNDER_BITS = int(np.float64(_ROUNDER).view(np.int64))
_ROOT_HALF_BITS = int(np.float64(math.sqrt(0.5)).view(np.int64))
_EXP_SERIES = tuple(1 / math.factorial(power) for power in range(13, -1, -1))
_ATANH_SERIES = tuple(2 / power for power in range(21, 0, -2))


@fused
def _horner(coefficients: tuple[float, ...], x: float) -> float:
    total = 0.0
    for power in range(len(coefficients)):
        total = total * x + coefficients[power]
    return total


@inlined
def _exp(x: float) -> float:
    """Zero below -708, and no more than exp(709)."""
    bounded = min(max(x, -708.0), 709.0)
    shifted = bounded * (1 / math.log(2)) + _ROUNDER
    doublings = shifted - _ROUNDER
    rest = bounded - doublings * _LN2_HIGH - doublings * _LN2_LOW
    scale = np.int64((np.float64(shifted).view(np.int64) + 1023) << 52).view(np.float64)
    return 0.0 if x < -708.0 else _horner(_EXP_SERIES, rest) * scale


@inlined
def _log(x: float) -> float:
    """Minus infinity for anything but a normal positive number."""
    bits = np.float64(x).view(np.int64)
    doublings = (bits - _ROOT_HALF_BITS) >> 52
    rest = np.int64(bits - (doublings << 52)).view(np.float64)
    whole = np.int64(doublings + _ROUNDER_BITS).view(np.float64) - _ROUNDER
    ratio = (rest - 1) / (rest + 1)
    value = whole * _LN2_HIGH + (ratio * _horner(_ATANH_SERIES, ratio * ratio) + whole * _LN2_LOW)
    return value if 2.3e-308 < x < math.inf else -math.inf


@step
def exp_in_place(values: Floats, size: int) -> None:
    for i in range(size):
        values[i] = _exp(values[i])


@step
def log_in_place(values: Floats, size: int) -> None:
    for i in range(size):
        values[i] = _log(values[i])
