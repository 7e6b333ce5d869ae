"""Choosing the cut in the chosen variable. A search returns the cut's value, 0 if there is none."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints, Record
from pyrfa.compiled import inlined, merged, signed, step
from pyrfa.data.bins import Ranks, sort_by
from pyrfa.trees.control import NO_GAIN, TIE
from pyrfa.trees.partitions import LEFT, RIGHT, UNDECIDED, side_of
from pyrfa.trees.scores import Extent, LevelSums, Scores

MAX_EXHAUSTIVE_LEVELS = 12
_REFINEMENTS = 4


class Cuts(NamedTuple):
    """Buffers: one entry per possible cut, or per level."""

    counts: Floats
    sums: Floats
    squares: Floats
    order: Ints
    sides: Ints
    direction: Floats


def empty_cuts(n_rows: int, n_scores: int) -> Cuts:
    size = max(n_rows, 2 ** (MAX_EXHAUSTIVE_LEVELS - 1))
    order, sides = np.empty(size, dtype=np.uint32), np.empty(size, dtype=np.uint32)
    return Cuts(np.empty(size), np.empty(size), np.empty(size), order, sides, np.empty(n_scores))


@inlined
def _first_maximum(work: Cuts, n_cuts: int, total: float, minbucket: float) -> tuple[int, float]:
    """The best admissible cut, or -1, from one side's count and squared score sum for each."""
    best, best_value = -1, 0.0
    for cut in range(n_cuts):
        count, other = work.counts[cut], total - work.counts[cut]
        value = max(work.squares[cut] / (count * other), NO_GAIN)
        if value > best_value * (1 + TIE) and min(count, other) >= minbucket:
            best, best_value = cut, value
    return best, best_value


@step
def scan_in_order(
    levels: LevelSums, n_levels: int, extent: Extent, minbucket: float, work: Cuts
) -> tuple[int, float]:
    """The last position in `work.order` that goes left in the best cut, and that cut's value."""
    count = 0.0
    for cut in range(n_levels - 1):
        count += levels.counts[work.order[cut]]
        work.counts[cut], work.squares[cut] = count, 0.0
    for k in range(extent.rank):
        total = 0.0
        for cut in range(n_levels - 1):
            total += levels.sums[k, work.order[cut]]
            work.squares[cut] += total * total
    return _first_maximum(work, n_levels - 1, extent.total, minbucket)


@inlined
def _subset_sums(values: Floats, n_levels: int, out: Floats) -> None:
    """out[j] adds up level i + 1 for each bit i that is set in j."""
    out[0] = 0.0
    for bit in range(n_levels - 1):
        upper = out[1 << bit :]
        for subset in range(1 << bit):
            upper[subset] = out[subset] + values[bit + 1]


@step
def _try_all_subsets(
    levels: LevelSums, n_levels: int, extent: Extent, minbucket: float, work: Cuts
) -> float:
    n_subsets = 1 << (n_levels - 1)
    _subset_sums(levels.counts, n_levels, work.counts)
    work.squares[:n_subsets].fill(0.0)
    for k in range(extent.rank):
        _subset_sums(levels.sums[k], n_levels, work.sums)
        for subset in range(n_subsets):
            work.squares[subset] += work.sums[subset] ** 2
    best, value = _first_maximum(work, n_subsets, extent.total, minbucket)
    for level in range(n_levels):
        work.sides[level] = (2 * best >> level) & 1
    return value


@merged
def _order_along_direction(levels: LevelSums, n_levels: int, rank: int, work: Cuts) -> None:
    for level in range(n_levels):
        work.order[level], work.sums[level] = level, 0.0
        for k in range(rank):
            work.sums[level] += work.direction[k] * levels.sums[k, level] / levels.counts[level]
    sort_by(work.order[:n_levels], work.sums)


@merged
def _search_directions(
    levels: LevelSums, n_levels: int, extent: Extent, minbucket: float, work: Cuts
) -> float:
    """Order the levels along each score axis; then along the best cut's own contrast, repeatedly."""
    best_value = 0.0
    for axis in range(extent.rank):
        for k in range(extent.rank):
            work.direction[k] = k == axis
        previous = 0.0
        for _ in range(_REFINEMENTS if extent.rank > 1 else 1):
            _order_along_direction(levels, n_levels, extent.rank, work)
            cut, value = scan_in_order(levels, n_levels, extent, minbucket, work)
            if cut < 0 or value <= previous * (1 + TIE):
                break
            previous = value
            if value > best_value * (1 + TIE):
                best_value = value
                for position in range(n_levels):
                    work.sides[work.order[position]] = position > cut
            for k in range(extent.rank):
                work.direction[k] = 0.0
                for level in work.order[: cut + 1]:
                    work.direction[k] -= levels.sums[k, level]
    return best_value


@merged
def cut_at_threshold(
    levels: LevelSums,
    n_levels: int,
    extent: Extent,
    minbucket: float,
    values: Floats,
    node: Record,
    work: Cuts,
) -> tuple[float, int]:
    """The threshold is one of the column's distinct `values`, as in R. Also returns its rank."""
    for level in range(n_levels):
        work.order[level] = level
    cut, value = scan_in_order(levels, n_levels, extent, minbucket, work)
    if cut < 0:
        return 0.0, 0
    node["threshold"], node["level_count"] = values[levels.keys[cut]], 0
    return value, signed(levels.keys[cut])


@merged
def cut_levels(
    levels: LevelSums,
    n_levels: int,
    extent: Extent,
    minbucket: float,
    values: Floats,
    node: Record,
    level_list: Ints,
    work: Cuts,
) -> float:
    """Split an unordered factor. The first level present goes left."""
    if n_levels <= MAX_EXHAUSTIVE_LEVELS:
        value = _try_all_subsets(levels, n_levels, extent, minbucket, work)
    else:
        value = _search_directions(levels, n_levels, extent, minbucket, work)
    if value > 0:
        node["level_count"] = n_levels
        for level in range(n_levels):
            goes_right = work.sides[level] != work.sides[0]
            level_list[node["level_start"] + level] = (
                2 * int(values[levels.keys[level]]) + goes_right
            )
    return value


@step
def assign_sides(
    ranks: Ranks, last_left: int, rows: Ints, node: Record, levels: Ints, sides: Ints
) -> bool:
    """Fill `sides` and the node's `left_share`. Returns whether any value is missing.

    From the column's ranks, which the search has just brought into the cache.
    """
    column = node["column"]
    of_row, values = (
        ranks.ranks[column],
        ranks.values[ranks.starts[column] : ranks.starts[column + 1]],
    )
    missing = len(values) - np.isnan(values[-1])
    n_left = n_right = 0
    for i in range(len(rows)):
        rank = of_row[rows[i]]
        side = UNDECIDED if rank == missing else signed(rank > last_left)
        if node["level_count"] > 0:
            side = side_of(node, levels, values[rank])
        sides[i] = side
        n_left += side == LEFT
        n_right += side == RIGHT
    node["left_share"] = n_left / (n_left + n_right)
    node["missing_left"] = n_left >= n_right
    return n_left + n_right < len(rows)


@inlined
def _sum_on_side(values: Floats, sides: Ints, side: int) -> float:
    total = 0.0
    for i in range(len(sides)):
        total += values[i] * (sides[i] == side)
    return total


@step
def missing_fit_left(scores: Scores, extent: Extent, sides: Ints) -> bool:
    """Whether the node's missing rows separate the children better by joining the left one."""
    with_missing = without = 0.0
    for k in range(extent.rank):
        left = _sum_on_side(scores.white[k], sides, LEFT)
        with_missing += (left + _sum_on_side(scores.white[k], sides, UNDECIDED)) ** 2
        without += left**2
    count = _sum_on_side(scores.counts, sides, LEFT)
    joined = count + _sum_on_side(scores.counts, sides, UNDECIDED)
    value = with_missing / (joined * (extent.total - joined))
    return value * (1 + TIE) >= without / (count * (extent.total - count))
