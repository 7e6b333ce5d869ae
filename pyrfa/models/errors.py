"""The error distributions behind the logit, probit, cloglog and loglog links."""

import math

from pyrfa.compiled import inlined, step

LOGISTIC, NORMAL, EXTREME, MAX_EXTREME = range(4)

# As good as infinite for every law, yet products of two densities there are still normal numbers.
FAR = 300.0


@inlined
def exponent(kind: int, z: float) -> float:
    """Each law needs one exponential. Taking it apart lets a caller compute many at once."""
    z = min(max(z, -FAR), FAR)
    return -0.5 * z * z if kind == NORMAL else z if kind == EXTREME else -z


@inlined
def law_given(kind: int, z: float, power: float) -> tuple[float, float, float, float]:
    """F(z), 1 - F(z), the density, and the slope of the log density; `power` is exp(exponent)."""
    if kind == LOGISTIC:
        below = 1 / (1 + power)
        above = power * below
        return below, above, below * above, above - below
    if kind == NORMAL:
        small = 0.5 * math.erfc(abs(z) / math.sqrt(2))
        below, above = (1 - small, small) if z >= 0 else (small, 1 - small)
        return below, above, power / math.sqrt(2 * math.pi), -z
    above = math.exp(-power)
    below = 1 - above if power > 0.01 else -math.expm1(-power)
    if kind == EXTREME:
        return below, above, power * above, 1 - power
    return above, below, power * above, power - 1


@inlined
def error_law(kind: int, z: float) -> tuple[float, float, float, float]:
    return law_given(kind, z, math.exp(exponent(kind, z)))


@inlined
def density_given(kind: int, z: float, power: float) -> tuple[float, float, float, float]:
    """The density as exp(a) * b: a, b, the slope of its log, and minus the second derivative."""
    if kind == NORMAL:
        return -0.5 * z * z, 1 / math.sqrt(2 * math.pi), -z, 1.0
    if kind == LOGISTIC:
        _, _, density, slope = law_given(kind, z, power)
        return 0.0, density, slope, 2 * density
    sign = 1.0 if kind == EXTREME else -1.0
    return sign * z - power, 1.0, sign * (1 - power), power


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
