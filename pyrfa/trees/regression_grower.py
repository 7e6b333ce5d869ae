"""Growing least-squares regression trees, as ranger and randomForest do."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints, Record, Records
from pyrfa.compiled import inlined, kernel, merged, signed, step, summing, unsigned
from pyrfa.data.bins import Bins, Ranks, empty_bins
from pyrfa.trees.nodes import Trees, empty_stack, peek, push_children, push_root, start_node
from pyrfa.trees.regression_splits import (
    Histogram,
    Points,
    beats,
    best_level_set,
    best_threshold,
    empty_histogram,
    fill_histogram,
    two_valued_gain,
    write_level_set,
)
from pyrfa.trees.sampling import Samples, take_from_pool

# A node's outcome counts as constant when its spread is this small beside its size.
_PURE = 1e-13


class Patterns(NamedTuple):
    """The distinct rows of the covariates: training row i has x[of_row[i]]."""

    x: Floats
    ranks: Ranks
    is_factor: Bools
    of_row: Ints


class Limits(NamedTuple):
    mtry: int
    min_node_size: float
    min_bucket: float
    max_depth: int
    absent_outcome: float  # taken as the mean of a level absent from a node; NaN: the node's mean


class Workspace(NamedTuple):
    points: Points
    spare: Points
    histogram: Histogram
    bins: Bins
    columns: Ints
    stack: Ints


def make_workspace(patterns: Patterns) -> Workspace:
    size, n_columns = patterns.x.shape
    points, spare = (
        Points(np.empty(size, dtype=np.uint32), np.empty(size), np.empty(size)) for _ in range(2)
    )
    columns = np.empty(n_columns, dtype=np.int64)
    bins = empty_bins(size, size)
    return Workspace(points, spare, empty_histogram(size), bins, columns, empty_stack(size))


@inlined
def _merge_sample(rows: Ints, of_row: Ints, y: Floats, weights: Floats, points: Points) -> int:
    """Add up the sample's rows by pattern; return the number of patterns in it."""
    points.weights.fill(0.0)
    points.sums.fill(0.0)
    for row in rows:
        points.weights[of_row[row]] += weights[row]
        points.sums[of_row[row]] += weights[row] * y[row]
    size = unsigned(0)
    for pattern in range(len(points.rows)):
        weight, total = points.weights[pattern], points.sums[pattern]
        points.rows[size], points.weights[size], points.sums[size] = pattern, weight, total
        size += unsigned(weight > 0)
    return signed(size)


@summing
def _weight_and_mean(points: Points) -> tuple[float, float]:
    weight, total = 0.0, 0.0
    for i in range(len(points.rows)):
        weight += points.weights[i]
        total += points.sums[i]
    return weight, total / weight


@summing
def _centre(points: Points, mean: float) -> float:
    """Subtract the mean; return the sum of absolute deviations."""
    spread = 0.0
    for i in range(len(points.rows)):
        points.sums[i] -= mean * points.weights[i]
        spread += abs(points.sums[i])
    return spread


@merged
def _best_column(
    patterns: Patterns, points: Points, total: float, limits: Limits, stream: Ints, work: Workspace
) -> tuple[float, int, int]:
    """The gain, column and cut of the best among `mtry` random columns."""
    ranks, min_bucket = patterns.ranks, max(limits.min_bucket, total * 1e-12)
    best_gain, best_column, best_cut = -1.0, signed(-1), signed(0)
    for drawn in range(limits.mtry):
        column = take_from_pool(stream, work.columns, len(work.columns) - drawn)
        if ranks.counts[column] <= 2 and not patterns.is_factor[column]:
            gain, cut = two_valued_gain(ranks.ranks[column], points, total, min_bucket), 0
        else:
            n_bins = fill_histogram(ranks, column, points, work.bins, work.histogram)
            if patterns.is_factor[column]:
                gain, cut = best_level_set(work.histogram, n_bins, total, min_bucket)
            else:
                gain, cut = best_threshold(work.histogram, n_bins, total, min_bucket)
        if beats(gain, best_gain):
            best_gain, best_column, best_cut = gain, column, cut
    return best_gain, best_column, best_cut


@inlined
def _move(source: Points, i: int, target: Points, position: int) -> None:
    target.rows[position] = source.rows[i]
    target.weights[position] = source.weights[i]
    target.sums[position] = source.sums[i]


@inlined
def _partition(points: Points, keys: Ints, cut: int, spare: Points) -> int:
    """Move the points whose key is at most `cut` to the front; return how many they are."""
    n_left = n_right = unsigned(0)
    for i in range(len(points.rows)):
        left = keys[i] <= cut
        _move(points, i, spare, n_right)
        _move(points, i, points, n_left)
        n_left += unsigned(left)
        n_right += unsigned(not left)
    for i in range(signed(n_right)):
        _move(spare, i, points, n_left + unsigned(i))
    return signed(n_left)


@inlined
def _split_at_threshold(ranks: Ranks, cut: int, points: Points, node: Record, keys: Ints) -> None:
    """Put the threshold half way between the node's values on either side."""
    column = node["column"]
    column_ranks, lowest_right = ranks.ranks[column], ranks.counts[column]
    for i in range(len(points.rows)):
        keys[i] = column_ranks[points.rows[i]]
        lowest_right = min(lowest_right, signed(keys[i]) if keys[i] > cut else lowest_right)
    values = ranks.values[ranks.starts[column] :]
    middle = values[cut] / 2 + values[lowest_right] / 2
    node["threshold"] = middle if middle < values[lowest_right] else values[cut]


@step
def _split_levels(
    patterns: Patterns,
    points: Points,
    total: float,
    min_bucket: float,
    absent_mean: float,
    node: Record,
    levels: Ints,
    work: Workspace,
) -> None:
    """Record the factor's best split, and key each point 0 for left or 1 for right."""
    n_bins = fill_histogram(
        patterns.ranks, signed(node["column"]), points, work.bins, work.histogram
    )
    _, n_left = best_level_set(work.histogram, n_bins, total, max(min_bucket, total * 1e-12))
    write_level_set(work.histogram, n_bins, n_left, absent_mean, node, levels)
    means = work.histogram.means
    highest_left = means[work.histogram.order[n_left - 1]]
    for i in range(len(points.rows)):
        work.bins.keys[i] = means[work.bins.of_row[i]] > highest_left


@merged
def _grow_tree(
    patterns: Patterns,
    size: int,
    limits: Limits,
    stream: Ints,
    work: Workspace,
    nodes: Records,
    levels: Ints,
    means: Floats,
    gains: Floats,
) -> tuple[int, int]:
    n_nodes = n_levels = signed(0)
    top = push_root(work.stack, size)
    while top > 0:
        top -= 1
        start, stop, parent, depth = peek(work.stack, top)
        index, n_nodes = n_nodes, n_nodes + 1
        start_node(nodes, index, parent)
        rows, weights, sums = work.points
        points = Points(rows[start:stop], weights[start:stop], sums[start:stop])
        total, shift = _weight_and_mean(points)
        # The sums are still centred on the parent's mean.
        means[index] = shift + (0.0 if index == 0 else means[parent if parent >= 0 else index - 1])
        if total <= limits.min_node_size or stop - start < 2 or depth == limits.max_depth:
            continue
        if _centre(points, shift) <= _PURE * total * (abs(shift) + abs(means[index])):
            continue
        gain, column, cut = _best_column(patterns, points, total, limits, stream, work)
        if column < 0:
            continue
        node = nodes[index]
        node["column"], node["level_start"] = column, n_levels
        gains[column] += gain * total
        if patterns.is_factor[column]:
            absent = (
                0.0 if np.isnan(limits.absent_outcome) else limits.absent_outcome - means[index]
            )
            _split_levels(patterns, points, total, limits.min_bucket, absent, node, levels, work)
            n_levels, cut = n_levels + node["level_count"], signed(0)
        else:
            _split_at_threshold(patterns.ranks, cut, points, node, work.bins.keys)
        middle = start + _partition(points, work.bins.keys, cut, work.spare)
        top = push_children(work.stack, top, start, middle, stop, index, depth)
    return n_nodes, n_levels


@kernel
def grow_regression_trees(
    patterns: Patterns,
    y: Floats,
    weights: Floats,
    samples: Samples,
    limits: Limits,
    streams: Ints,
    work: Workspace,
    trees: Trees,
    means: Floats,
    gains: Floats,
) -> None:
    """Fill `trees` and each node's mean; add each split's fall in squared error to its column."""
    for tree in range(len(streams)):
        rows = samples.rows[samples.starts[tree] : samples.starts[tree + 1]]
        size = _merge_sample(rows, patterns.of_row, y, weights, work.points)
        for column in range(len(work.columns)):
            work.columns[column] = column
        first_node, first_level = trees.starts[tree], trees.level_starts[tree]
        nodes, levels = trees.nodes[first_node:], trees.levels[first_level:]
        n_nodes, n_levels = _grow_tree(
            patterns, size, limits, streams[tree], work, nodes, levels, means[first_node:], gains
        )
        trees.starts[tree + 1] = first_node + n_nodes
        trees.level_starts[tree + 1] = first_level + n_levels
