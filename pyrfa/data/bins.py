"""Putting a node's rows in order without comparing them, from ranks computed once per forest."""

from typing import Any, NamedTuple

import numpy as np
from numba import types
from numba.extending import intrinsic

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, keep_small, signed, step, unsigned

_FEW_ROWS = 12


class Ranks(NamedTuple):
    """Column j has `counts[j]` distinct values; row i has values[starts[j] + ranks[j, i]]."""

    ranks: Ints
    counts: Ints
    starts: Ints
    values: Floats


def rank_columns(x: Floats) -> Ranks:
    """A missing value ranks last."""
    ranks = np.empty(x.shape[::-1], dtype=np.uint32)
    distinct = []
    for column in range(x.shape[1]):
        values, ranks[column] = np.unique(x[:, column], return_inverse=True)
        distinct.append(values)
    counts = np.array([len(values) for values in distinct])
    return Ranks(ranks, counts, np.append(0, counts.cumsum()), np.concatenate(distinct))


class Bins(NamedTuple):
    """Buffers for `assign_bins`. The bitmaps are all zero between calls."""

    keys: Ints
    of_row: Ints
    words: Ints
    summary: Ints
    before: Ints


def empty_bins(n_rows: int, n_keys: int) -> Bins:
    return Bins(
        np.empty(n_rows, dtype=np.uint32),
        np.empty(n_rows, dtype=np.uint32),
        np.zeros(n_keys // 64 + 1, dtype=np.uint64),
        np.zeros(n_keys // 4096 + 1, dtype=np.uint64),
        np.empty(n_keys // 64 + 1, dtype=np.uint32),
    )


@intrinsic
def _count_bits(typing_context: Any, word: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        return builder.ctpop(args[0])

    return types.uint64(types.uint64), emit


@inlined
def _bit(position: Any) -> int:
    return unsigned(1) << (unsigned(position) & unsigned(63))


@inlined
def _bins_by_counting(keys: Ints, bins: Ints) -> int:
    for i in range(len(keys)):
        smaller = 0
        for other in keys:
            smaller += other < keys[i]
        bins[i] = smaller
    return len(keys)


@inlined
def _bins_by_bitmap(keys: Ints, n_keys: int, work: Bins) -> int:
    """Set one bit per key; a key's bin is then the number of bits below it."""
    words, summary = work.words, work.summary
    for key in keys:
        words[key >> np.uint32(6)] |= _bit(key)
        summary[key >> np.uint32(12)] |= _bit(key >> np.uint32(6))
    n_bins = unsigned(0)
    for group in range(n_keys // 4096 + 1):
        used, summary[group] = summary[group], 0
        while used:
            lowest = _count_bits(~used & (used - unsigned(1)))
            word = unsigned(64 * group) + lowest
            work.before[word] = n_bins
            n_bins += _count_bits(words[word])
            used &= used - unsigned(1)
    for i in range(len(keys)):
        word = keys[i] >> np.uint32(6)
        work.of_row[i] = work.before[word] + _count_bits(
            words[word] & (_bit(keys[i]) - unsigned(1))
        )
    for key in keys:
        words[key >> np.uint32(6)] = 0
    return signed(n_bins)


@inlined
def assign_bins(ranks: Ints, n_keys: int, rows: Ints, work: Bins) -> int:
    """Give the rows bins in the order of their ranks, and return the number of bins.

    Afterwards row i of the node has rank `work.keys[i]` and bin `work.of_row[i]`. Rows share a bin
    exactly if they share a rank. There are at most as many bins as rows, and some can be empty.
    """
    keys = work.keys[: len(rows)]
    if n_keys <= len(rows):
        for i in range(len(rows)):
            keys[i] = work.of_row[i] = ranks[rows[i]]
        return n_keys
    for i in range(len(rows)):
        keys[i] = ranks[rows[i]]
    if len(rows) <= _FEW_ROWS:
        return _bins_by_counting(keys, work.of_row)
    return _bins_by_bitmap(keys, n_keys, work)


@step
def sort_by(order: Ints, values: Floats) -> None:
    """Sort `order` so that values[order] ascends. Shell's method, as it needs no buffer."""
    keep_small()
    gap = 1
    while gap < len(order) // 3:
        gap = 3 * gap + 1
    while gap > 0:
        for i in range(gap, len(order)):
            item, place = order[i], i
            while place >= gap and values[order[place - gap]] > values[item]:
                order[place] = order[place - gap]
                place -= gap
            order[place] = item
        gap //= 3
