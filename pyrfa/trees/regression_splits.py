"""The least-squares split of one node of a regression tree."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints, Record
from pyrfa.compiled import inlined, merged, signed, step, summing
from pyrfa.data.bins import Bins, Ranks, assign_bins, sort_by
from pyrfa.trees.control import TIE

# Up to here, counting the smaller means beats sorting, as it has no branches.
_FEW_LEVELS = 32


class Points(NamedTuple):
    """A node's distinct points, with their weights and their weighted, centred outcome sums."""

    rows: Ints
    weights: Floats
    sums: Floats


class Histogram(NamedTuple):
    """A node's points gathered by the value of one column, and buffers for ordering levels."""

    weights: Floats
    sums: Floats
    keys: Ints
    means: Floats
    order: Ints


def empty_histogram(size: int) -> Histogram:
    keys, order = np.empty(size, dtype=np.uint32), np.empty(size, dtype=np.uint32)
    return Histogram(np.empty(size), np.empty(size), keys, np.empty(size), order)


@inlined
def gain_of(left_weight: float, left_sum: float, total: float, min_bucket: float) -> float:
    """The fall in squared error, divided by the node's weight; -1 if a side is too light."""
    right_weight = total - left_weight
    gain = left_sum * left_sum / (left_weight * right_weight)
    return gain if min(left_weight, right_weight) >= min_bucket else -1.0


@inlined
def beats(gain: float, best_gain: float) -> bool:
    """Equal gains go to the first, so that units and rounding cannot change a tree."""
    return gain - TIE * abs(gain) > best_gain


@inlined
def fill_histogram(ranks: Ranks, column: int, points: Points, bins: Bins, out: Histogram) -> int:
    n_bins = assign_bins(ranks.ranks[column], ranks.counts[column], points.rows, bins)
    for position in range(n_bins):
        out.weights[position] = out.sums[position] = 0.0
    for i in range(len(points.rows)):
        position = bins.of_row[i]
        out.weights[position] += points.weights[i]
        out.sums[position] += points.sums[i]
        out.keys[position] = bins.keys[i]
    return n_bins


@inlined
def best_threshold(
    histogram: Histogram, n_bins: int, total: float, min_bucket: float
) -> tuple[float, int]:
    """The best gain, and the highest rank that then goes left."""
    best_gain, best_bin, left_weight, left_sum = -1.0, 0, 0.0, 0.0
    for position in range(n_bins - 1):
        left_weight += histogram.weights[position]
        left_sum += histogram.sums[position]
        gain = gain_of(left_weight, left_sum, total, min_bucket)
        best_bin = position if beats(gain, best_gain) else best_bin
        best_gain = max(best_gain, gain)
    return best_gain, signed(histogram.keys[best_bin])


@summing
def two_valued_gain(ranks: Ints, points: Points, total: float, min_bucket: float) -> float:
    """A column with two values has one cut, so it needs no histogram."""
    weight, outcome = 0.0, 0.0
    for i in range(len(points.rows)):
        is_upper = float(ranks[points.rows[i]])
        weight += is_upper * points.weights[i]
        outcome += is_upper * points.sums[i]
    return gain_of(weight, outcome, total, min_bucket)


@merged
def _order_by_mean(histogram: Histogram, n_bins: int) -> int:
    """Fill `means` and `order`, with empty bins last. Returns the number of the others."""
    means, order, n_levels = histogram.means, histogram.order, 0
    for position in range(n_bins):
        weight = histogram.weights[position]
        means[position] = histogram.sums[position] / weight if weight > 0 else np.inf
        order[position] = position
        n_levels += weight > 0
    if n_bins > _FEW_LEVELS:
        sort_by(order[:n_bins], means)
        return n_levels
    for position in range(n_bins):
        mean, before = means[position], 0
        for other in range(n_bins):
            before += (means[other] < mean) | ((means[other] == mean) & (other < position))
        order[before] = position
    return n_levels


@step
def best_level_set(
    histogram: Histogram, n_bins: int, total: float, min_bucket: float
) -> tuple[float, int]:
    """Order the levels by mean, which is exact. Returns the gain and how many go left."""
    n_levels = _order_by_mean(histogram, n_bins)
    best_gain, n_left, left_weight, left_sum = -1.0, 0, 0.0, 0.0
    for i in range(n_levels - 1):
        position, following = histogram.order[i], histogram.order[i + 1]
        left_weight += histogram.weights[position]
        left_sum += histogram.sums[position]
        gain = gain_of(left_weight, left_sum, total, min_bucket)
        gain = gain if histogram.means[position] < histogram.means[following] else -1.0
        is_best = beats(gain, best_gain)
        best_gain, n_left = max(best_gain, gain), n_left + is_best * (i + 1 - n_left)
    return best_gain, n_left


@step
def write_level_set(
    histogram: Histogram, n_bins: int, n_left: int, absent_mean: float, node: Record, levels: Ints
) -> None:
    """Record the split of `best_level_set`. Absent levels go where `absent_mean` would."""
    highest_left = histogram.means[histogram.order[n_left - 1]]
    lowest_right = histogram.means[histogram.order[n_left]]
    middle = highest_left + (0.5 + TIE) * (lowest_right - highest_left)
    node["left_share"] = 1.0 if absent_mean <= middle else 0.0
    for position in range(n_bins):
        if histogram.weights[position] > 0:
            entry = 2 * signed(histogram.keys[position]) + (
                histogram.means[position] > highest_left
            )
            levels[node["level_start"] + node["level_count"]] = entry
            node["level_count"] += 1
