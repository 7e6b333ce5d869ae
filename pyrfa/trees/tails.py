"""log(1 - p) for the test statistics, accurate for tiny p."""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, step
from pyrfa.trees.streams import normal, uniform

_NODES, _WEIGHTS = np.polynomial.legendre.leggauss(64)
_SIMULATIONS = 4000


@inlined
def _lower_gamma_series(shape: float, x: float) -> float:
    term = total = 1 / shape
    while term > 1e-17 * total:
        shape += 1
        term *= x / shape
        total += term
    return total


@inlined
def _upper_gamma_sum(shape: float, x: float) -> float:
    """The finite sum that whole and half-whole shapes allow, relative to x^shape e^-x / Gamma."""
    total, term = 0.0, 1 / x
    while shape >= 1:
        total += term
        shape -= 1
        term *= shape / x
    return total


@step
def log_chi_square_cdf(statistic: float, df: int) -> float:
    x, shape = statistic / 2, df / 2
    if x <= 0:
        return -math.inf
    if df == 2:
        return math.log1p(-math.exp(-x)) if x > 1 else math.log(-math.expm1(-x))
    if df == 1:
        root = math.sqrt(x)
        return math.log1p(-math.erfc(root)) if x > 1 else math.log(math.erf(root))
    log_front = shape * math.log(x) - x - math.lgamma(shape)
    if x < shape:
        return log_front + math.log(_lower_gamma_series(shape, x))
    tail = math.exp(log_front) * _upper_gamma_sum(shape, x)
    return math.log1p(-tail - (math.erfc(math.sqrt(x)) if df % 2 else 0.0))


@step
def wedge_tail(bound: float, gap: float) -> float:
    """In the plane: the chance beyond `bound` between two axes that lie at the angle `gap`.

    Summed over the gaps between neighbouring axes, it is P(max |Z| > bound) for normals of rank 2.
    """
    total = 0.0
    for i in range(len(_NODES)):
        angle = (_NODES[i] + 1) * gap / 4
        total += _WEIGHTS[i] * math.exp(-0.5 * (bound / math.cos(angle)) ** 2)
    return total * gap / (2 * math.pi)


class Simulation(NamedTuple):
    """Buffers for `simulated_tail`."""

    stream: Ints
    loadings: Floats  # scores x rank; rows have length 1
    normals: Floats
    draws: Floats  # scores x levels


@inlined
def _normal_beyond(bound: float, stream: Ints) -> float:
    while True:
        if bound < 1:
            value = abs(normal(stream))
            if value > bound:
                return value
        else:
            value = math.sqrt(bound * bound - 2 * math.log1p(-uniform(stream)))
            if uniform(stream) * value < bound:
                return value


@inlined
def score_correlation(loadings: Floats, rank: int, a: int, b: int) -> float:
    total = 0.0
    for direction in range(rank):
        total += loadings[a, direction] * loadings[b, direction]
    return total


@inlined
def level_correlation(shares: Floats, a: int, b: int) -> float:
    if a == b:
        return 1.0
    return -math.sqrt(shares[a] * shares[b] / ((1 - shares[a]) * (1 - shares[b])))


@inlined
def _draw_statistics(work: Simulation, n_scores: int, rank: int, shares: Floats) -> None:
    """The standardised score sums of each level, when the factor has no effect."""
    for level in range(len(shares)):
        for direction in range(rank):
            work.normals[direction] = normal(work.stream) * math.sqrt(shares[level])
        for k in range(n_scores):
            work.draws[k, level] = 0.0
            for direction in range(rank):
                work.draws[k, level] += work.loadings[k, direction] * work.normals[direction]
    for k in range(n_scores):
        total = 0.0
        for level in range(len(shares)):
            total += work.draws[k, level]
        for level, share in enumerate(shares):
            work.draws[k, level] -= share * total
            work.draws[k, level] /= math.sqrt(share * (1 - share))


@step
def simulated_tail(
    bound: float, n_scores: int, rank: int, shares: Floats, work: Simulation
) -> float:
    """P(max |Z| > bound), with a relative error of about 1% however small it is.

    Force one coordinate beyond the bound and count how many then are: the mean of 1 / count is the
    share of the union bound that is not counted twice. The draws are the same in every call.
    """
    work.stream[0] = 0
    n_cells = n_scores * len(shares)
    rounds, total = n_cells * max(_SIMULATIONS // n_cells, 1), 0.0
    for round_ in range(rounds):
        score, level = divmod(round_ % n_cells, len(shares))
        _draw_statistics(work, n_scores, rank, shares)
        shift = _normal_beyond(bound, work.stream) - work.draws[score, level]
        beyond = 0
        for k in range(n_scores):
            along = shift * score_correlation(work.loadings, rank, k, score)
            for j in range(len(shares)):
                beyond += (
                    abs(work.draws[k, j] + along * level_correlation(shares, j, level)) > bound
                )
        total += 1 / max(beyond, 1)
    return n_cells * math.erfc(bound / math.sqrt(2)) * total / rounds
