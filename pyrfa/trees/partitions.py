"""Dividing one node's rows between its children."""

import numpy as np

from pyrfa.arrays import Floats, Ints, Record
from pyrfa.compiled import inlined, signed, step, unsigned
from pyrfa.trees.streams import uniform

LEFT, RIGHT, UNDECIDED = 0, 1, 2
_HIGHER_BIT, _MISSING_BIT = 61, 62


@inlined
def _level_side(levels: Ints, start: int, count: int, level: int) -> int:
    while count > 1:
        half = count // 2
        start += half * (levels[start + half] >> 1 <= level)
        count -= half
    return levels[start] & 1 if levels[start] >> 1 == level else UNDECIDED


@inlined
def side_of(node: Record, levels: Ints, value: float) -> int:
    """UNDECIDED for a missing value, or for a level that the node did not have."""
    if np.isnan(value):
        return UNDECIDED
    if node["level_count"] == 0:
        return RIGHT if value > node["threshold"] else LEFT
    return _level_side(levels, signed(node["level_start"]), signed(node["level_count"]), int(value))


@inlined
def _undecided_goes_left(node: Record, value: float, at_random: bool, stream: Ints) -> bool:
    share = node["left_share"]
    if not at_random:
        return node["missing_left"] if np.isnan(value) else share >= 0.5
    return uniform(stream) <= share if share > 0.5 else uniform(stream) > 1 - share


@inlined
def _append_right(rows: Ints, n_left: int, spare: Ints) -> int:
    right_rows = rows[n_left:]
    for i in range(len(right_rows)):
        right_rows[i] = spare[i]
    return n_left


@inlined
def _part_by_threshold(node: Record, x: Floats, rows: Ints, spare: Ints) -> int:
    column, threshold = np.uint32(node["column"]), node["threshold"]
    missing_left = node["missing_left"]
    n_left = n_right = unsigned(0)
    for row in rows:
        value = x[row, column]
        left = (value <= threshold) | (np.isnan(value) & missing_left)
        rows[n_left] = spare[n_right] = row
        n_left += unsigned(left)
        n_right += unsigned(not left)
    return _append_right(rows, signed(n_left), spare)


@inlined
def _part_by_bits(node: Record, levels: Ints, x: Floats, rows: Ints, spare: Ints) -> int:
    """One word has a bit for each listed level, for any higher level, and for a missing one."""
    lefts = (1 << _MISSING_BIT) - 1 if node["left_share"] >= 0.5 else 0
    lefts |= signed(node["missing_left"]) << _MISSING_BIT
    for entry in levels[node["level_start"] : node["level_start"] + node["level_count"]]:
        lefts = (lefts | 1 << (entry >> 1)) ^ (signed(entry & 1) << (entry >> 1))
    n_left = n_right = unsigned(0)
    for row in rows:
        value = x[row, np.uint32(node["column"])]
        bit = _MISSING_BIT if np.isnan(value) else int(min(value, _HIGHER_BIT))
        left = unsigned(lefts >> bit & 1)
        rows[n_left] = spare[n_right] = row
        n_left += left
        n_right += unsigned(1) - left
    return _append_right(rows, signed(n_left), spare)


@step
def part_by_sides(
    node: Record, x: Floats, rows: Ints, sides: Ints, at_random: bool, stream: Ints
) -> int:
    """Like `partition`, given each row's side. It uses up `sides`."""
    n_left = n_right = unsigned(0)
    for i in range(len(rows)):
        row, left = rows[i], sides[i] == LEFT
        if sides[i] == UNDECIDED:
            left = _undecided_goes_left(node, x[row, node["column"]], at_random, stream)
        rows[n_left] = sides[n_right] = row
        n_left += unsigned(left)
        n_right += unsigned(not left)
    return _append_right(rows, signed(n_left), sides)


@inlined
def partition(
    node: Record, levels: Ints, x: Floats, rows: Ints, spare: Ints, at_random: bool, stream: Ints
) -> int:
    """Move the left child's rows to the front, keeping their order; return how many they are."""
    if not at_random:
        if node["level_count"] == 0:
            return _part_by_threshold(node, x, rows, spare)
        if levels[node["level_start"] + node["level_count"] - 1] >> 1 < _HIGHER_BIT:
            return _part_by_bits(node, levels, x, rows, spare)
    for i in range(len(rows)):
        spare[i] = side_of(node, levels, x[rows[i], np.uint32(node["column"])])
    return part_by_sides(node, x, rows, spare, at_random, stream)
