"""The error distributions behind the logit, probit, cloglog and loglog links."""

import math

from pyrfa.compiled import inlined, step

LOGISTIC, NORMAL, EXTREME, MAX_EXTREME = range(4)

_ROOT_TWO, _LOG_ROOT_TWO_PI = math.sqrt(2), 0.5 * math.log(2 * math.pi)


@inlined
def error_law(kind: int, z: float) -> tuple[float, float, float, float]:
    """F(z), 1 - F(z), the density, and the slope of the log density."""
    if kind == LOGISTIC:
        tail = math.exp(-abs(z))
        large = 1 / (1 + tail)
        small = tail * large
        below, above = (large, small) if z >= 0 else (small, large)
        return below, above, small * large, above - below
    if kind == NORMAL:
        small = 0.5 * math.erfc(abs(z) / _ROOT_TWO)
        below, above = (1 - small, small) if z >= 0 else (small, 1 - small)
        return below, above, math.exp(-0.5 * z * z - _LOG_ROOT_TWO_PI), -z
    rate = math.exp(min(z if kind == EXTREME else -z, 700.0))
    below, above = -math.expm1(-rate), math.exp(-rate)
    if kind == EXTREME:
        return below, above, rate * above, 1 - rate
    return above, below, rate * above, rate - 1


@inlined
def log_density(kind: int, z: float) -> tuple[float, float, float]:
    """The log density, its slope, and minus its second derivative."""
    if kind == NORMAL:
        return -0.5 * z * z - _LOG_ROOT_TWO_PI, -z, 1.0
    if kind == LOGISTIC:
        _, _, density, slope = error_law(kind, z)
        return math.log(density), slope, 2 * density
    sign = 1.0 if kind == EXTREME else -1.0
    rate = math.exp(sign * z)
    return sign * z - rate, sign * (1 - rate), rate


@step
def _normal_quantile(probability: float) -> float:
    """Newton's method from zero approaches the root from one side."""
    z, change = 0.0, 1.0
    while abs(change) > 1e-13:
        below, _, density, _ = error_law(NORMAL, z)
        change = (min(probability, 1 - probability) - below) / density
        z += change
    return z if probability < 0.5 else -z


@inlined
def error_quantile(kind: int, probability: float) -> float:
    """For the three links of binomial models."""
    if kind == LOGISTIC:
        return math.log(probability / (1 - probability))
    return _normal_quantile(probability) if kind == NORMAL else math.log(-math.log1p(-probability))
