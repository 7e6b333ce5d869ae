"""A node's scores, centred and whitened, so that every statistic is a sum of squares."""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, merged, signed, step, unsigned
from pyrfa.data.bins import Bins, Ranks, assign_bins
from pyrfa.models.linalg import add_multiple, diagonalise, dot, total_of
from pyrfa.trees.control import TOLERANCE

# A variance this small beside the scores' own size is rounding.
_ROUNDING = 1e-24


class Scores(NamedTuple):
    """Buffers for a set of rows. `raw` and `white` hold one score per row, times the counts."""

    rows: Ints
    counts: Floats
    raw: Floats
    white: Floats
    covariance: Floats
    spectrum: Floats  # the kept eigenvalues of the covariance
    directions: Floats  # their eigenvectors, in rows
    scratch: Floats


class Extent(NamedTuple):
    """How much of a `Scores` is in use."""

    size: int
    total: float
    rank: int
    largest_variance: float


def empty_scores(n_rows: int, n_scores: int) -> Scores:
    # Sums take scores in pairs, and loops without branches write one row ahead.
    room, paired = n_rows + 1, n_scores + n_scores % 2
    square = (n_scores, n_scores)
    return Scores(
        np.zeros(room, dtype=np.uint32),
        np.zeros(room),
        np.zeros((paired, room)),
        np.zeros((paired, room)),
        np.empty(square),
        np.empty(n_scores),
        np.empty(square),
        np.empty(square),
    )


@inlined
def _centre(scores: Scores, size: int, total: float) -> float:
    """Centre `raw` and fill `covariance`. Returns the largest squared mean."""
    unweighted, largest = scores.white[0], 0.0
    for k in range(len(scores.covariance)):
        mean = total_of(scores.raw[k], size) / total
        add_multiple(scores.raw[k], -mean, scores.counts, size)
        largest = max(largest, mean * mean)
        for i in range(size):
            unweighted[i] = scores.raw[k, i] / scores.counts[i]
        for j in range(k + 1):
            covariance = dot(unweighted, scores.raw[j], size) / total
            scores.covariance[k, j] = scores.covariance[j, k] = covariance
    return largest


@merged
def _keep_directions(scores: Scores, floor: float) -> int:
    """The covariance's eigenvectors, less those with a negligible eigenvalue."""
    n_scores, largest, rank = len(scores.covariance), 0.0, 0
    for k in range(n_scores):
        for j in range(n_scores):
            scores.scratch[k, j] = scores.covariance[k, j]
    diagonalise(scores.scratch, scores.directions, n_scores)
    for k in range(n_scores):
        largest = max(largest, scores.scratch[k, k])
    for k in range(n_scores):
        if scores.scratch[k, k] >= TOLERANCE * largest and scores.scratch[k, k] > floor:
            scores.spectrum[rank] = scores.scratch[k, k]
            for j in range(n_scores):
                scores.directions[rank, j] = scores.directions[k, j]
            rank += 1
    return rank


@step
def standardise(scores: Scores, size: int, scale: float) -> Extent:
    """Centre and whiten the first `size` rows. `scale` is a variance that they derive from."""
    total = total_of(scores.counts, size)
    if size < 2 or total <= 1:
        return Extent(size, total, 0, 0.0)
    rank = _keep_directions(scores, _ROUNDING * max(scale, _centre(scores, size, total)))
    largest_variance = 0.0
    for k in range(len(scores.covariance)):
        largest_variance = max(largest_variance, scores.covariance[k, k])
    for direction in range(rank):
        white, unit = scores.white[direction], 1 / math.sqrt(scores.spectrum[direction])
        white[:size].fill(0.0)
        for k in range(len(scores.covariance)):
            add_multiple(white, unit * scores.directions[direction, k], scores.raw[k], size)
    return Extent(size, total, rank, largest_variance)


@merged
def keep_observed(node: Scores, extent: Extent, ranks: Ranks, column: int, out: Scores) -> Extent:
    """Standardise anew over the rows that have the column, whose last rank means missing."""
    column_ranks, missing = ranks.ranks[column], ranks.counts[column] - 1
    size = unsigned(0)
    for i in range(extent.size):
        out.rows[size], out.counts[size] = node.rows[i], node.counts[i]
        for k in range(len(node.covariance)):
            out.raw[k, size] = node.raw[k, i]
        size += unsigned(column_ranks[node.rows[i]] != missing)
    return standardise(out, signed(size), extent.largest_variance)


class LevelSums(NamedTuple):
    """Counts and score sums for each value of a column that the rows have, ascending."""

    counts: Floats
    sums: Floats
    keys: Ints
    bins: Bins


@step
def sum_by_value(
    scores: Scores, values: Floats, size: int, ranks: Ranks, column: int, out: LevelSums
) -> int:
    """Add up `values`, which are some rows of `raw` or `white`. Returns the number of levels."""
    bins = out.bins
    n_bins = assign_bins(ranks.ranks[column], ranks.counts[column], scores.rows[:size], bins)
    out.counts[:n_bins].fill(0.0)
    for i in range(size):
        out.counts[bins.of_row[i]] += scores.counts[i]
        out.keys[bins.of_row[i]] = bins.keys[i]
    for k in range(len(values)):
        out.sums[k, :n_bins].fill(0.0)
        for i in range(size):
            out.sums[k, bins.of_row[i]] += values[k, i]
    n_levels = 0
    while n_levels < n_bins and out.counts[n_levels] > 0:
        n_levels += 1
    for position in range(n_levels, n_bins):
        count = out.counts[position]
        out.counts[n_levels], out.keys[n_levels] = count, out.keys[position]
        for k in range(len(values)):
            out.sums[k, n_levels] = out.sums[k, position]
        n_levels += count > 0
    return n_levels


@inlined
def largest_level_spread(counts: Floats, total: float) -> float:
    """The largest sum of squares of a centred level indicator."""
    largest = 0.0
    for count in counts:
        largest = max(largest, count * (1 - count / total))
    return largest
