"""teststat="maximum": the largest standardised score sum, and its p-value."""

import math

from pyrfa.arrays import Floats
from pyrfa.compiled import inlined, step
from pyrfa.trees.scores import Extent, Scores
from pyrfa.trees.tails import (
    Simulation,
    level_correlation,
    score_correlation,
    simulated_tail,
    wedge_tail,
)

_NEGLIGIBLE_VARIANCE = 1e-20


@inlined
def _varies(scores: Scores, extent: Extent, k: int) -> bool:
    return scores.covariance[k, k] > _NEGLIGIBLE_VARIANCE * extent.largest_variance


@inlined
def largest_standardised(scores: Scores, extent: Extent, sums: Floats, spread: float) -> float:
    """`sums` has one entry per score, for a centred covariate whose sum of squares is `spread`."""
    largest = 0.0
    for k in range(len(scores.covariance)):
        if _varies(scores, extent, k):
            largest = max(largest, sums[k] ** 2 / scores.covariance[k, k])
    return math.sqrt(largest * (extent.total - 1) / (extent.total * spread))


@inlined
def _fill_loadings(scores: Scores, extent: Extent, loadings: Floats) -> int:
    """Write each varying score as a unit vector in the whitened space; return their number."""
    n_scores = 0
    for k in range(len(scores.covariance)):
        if _varies(scores, extent, k):
            for direction in range(extent.rank):
                scale = math.sqrt(scores.spectrum[direction] / scores.covariance[k, k])
                loadings[n_scores, direction] = scale * scores.directions[direction, k]
            n_scores += 1
    return n_scores


@inlined
def _angle(correlation: float) -> float:
    return math.acos(max(-1.0, min(correlation, 1.0)))


@inlined
def _three_axes_tail(bound: float, first: float, second: float) -> float:
    """Three axes in a plane, given the angles from one of them to the others."""
    gaps = wedge_tail(bound, first) + wedge_tail(bound, second)
    return gaps + wedge_tail(bound, math.pi - first - second)


@step
def log_maximum_cdf(
    bound: float, scores: Scores, extent: Extent, shares: Floats, is_factor: bool, work: Simulation
) -> float:
    """`shares` are the levels' shares of the rows; a numeric covariate acts as two levels."""
    n_scores, rank = _fill_loadings(scores, extent, work.loadings), extent.rank
    if rank == 1 and len(shares) == 2:
        tail = math.erfc(bound / math.sqrt(2))
    elif rank == 1 and len(shares) == 3:
        first = _angle(-level_correlation(shares, 0, 1))
        tail = _three_axes_tail(bound, first, _angle(-level_correlation(shares, 0, 2)))
    elif n_scores == 2 and len(shares) == 2:
        tail = _three_axes_tail(bound, _angle(score_correlation(work.loadings, 2, 0, 1)), 0.0)
    elif rank == 2 and n_scores == 3 and len(shares) == 2 and _surround_origin(work.loadings):
        first = _angle(-score_correlation(work.loadings, 2, 0, 1))
        tail = _three_axes_tail(bound, first, _angle(-score_correlation(work.loadings, 2, 0, 2)))
    else:
        tail = simulated_tail(bound, n_scores, rank, shares, work)
    tail = min(tail, 1 - 1e-15)
    # R integrates 1 - p for several statistics, so there all p-values below 1e-16 tie.
    return math.log(1 - tail) if is_factor or n_scores > 1 else math.log1p(-tail)


@inlined
def _surround_origin(loadings: Floats) -> bool:
    """True for the indicators of three classes, which add up to zero once centred."""
    first, second = score_correlation(loadings, 2, 0, 1), score_correlation(loadings, 2, 0, 2)
    return max(first, second, score_correlation(loadings, 2, 1, 2)) <= 0
