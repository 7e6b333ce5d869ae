"""Sending rows down trees. All rows move together, node by node, which needs few branches."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints, Record
from pyrfa.compiled import inlined, signed, step, unsigned
from pyrfa.data.bins import sort_by
from pyrfa.trees.nodes import LEAF, Trees, empty_stack, peek, push
from pyrfa.trees.sampling import take_from_pool
from pyrfa.trees.streams import uniform

LEFT, RIGHT, UNDECIDED = 0, 1, 2
_HIGHER_BIT, _MISSING_BIT = 61, 62


class Routes(NamedTuple):
    """Buffers for routing. Fill `rows`; afterwards `leaves[row]` is the row's node in the tree."""

    rows: Ints
    spare: Ints
    stack: Ints
    leaves: Ints
    no_stream: Ints = np.empty(0, dtype=np.uint64)  # for where nothing is drawn


def empty_routes(n_rows: int, longest_list: int = 0) -> Routes:
    room = max(n_rows, longest_list) + 1  # loops without branches write one entry ahead
    rows, spare = np.empty(room, dtype=np.uint32), np.empty(room, dtype=np.uint32)
    return Routes(rows, spare, empty_stack(room), np.empty(n_rows, dtype=np.int32))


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


class Shuffle(NamedTuple):
    """At each split on `column`, the rows swap sides at random within their blocks."""

    column: int
    blocks: Ints
    before: Ints
    keys: Floats
    order: Ints


@step
def _shuffle_sides(rows: Ints, n_left: int, shuffle: Shuffle, routes: Routes, stream: Ints) -> None:
    """Redo a partition with its sides shuffled. `shuffle.before` has the rows in their old order."""
    size, sides, pool = len(rows), routes.leaves, routes.spare
    for i in range(size):
        sides[rows[i]] = i >= n_left
        shuffle.order[i], shuffle.keys[i] = i, shuffle.blocks[shuffle.before[i]] + i / size
    sort_by(shuffle.order[:size], shuffle.keys)
    first = 0
    for stop in range(1, size + 1):
        if stop < size and int(shuffle.keys[shuffle.order[stop]]) == int(
            shuffle.keys[shuffle.order[first]]
        ):
            continue
        block = shuffle.order[first:stop]
        for i in range(len(block)):
            pool[i] = sides[shuffle.before[block[i]]]
        for i in range(len(block)):
            sides[shuffle.before[block[i]]] = take_from_pool(stream, pool, len(block) - i)
        first = stop
    left, right = 0, n_left
    for row in shuffle.before[:size]:
        rows[right if sides[row] else left] = row
        left, right = left + 1 - sides[row], right + sides[row]


@step
def route(
    trees: Trees,
    tree: int,
    x: Floats,
    routes: Routes,
    size: int,
    at_random: bool,
    stream: Ints,
    shuffle: Shuffle | None = None,
) -> None:
    """Find the leaves of the first `size` of `routes.rows`."""
    nodes, levels = trees.nodes[trees.starts[tree] :], trees.levels[trees.level_starts[tree] :]
    top = push(routes.stack, 0, 0, size, 0, 0) if size > 0 else 0
    while top > 0:
        top -= 1
        start, stop, index, _ = peek(routes.stack, top)
        node, rows = nodes[index], routes.rows[start:stop]
        if node["column"] == LEAF:
            for row in rows:
                routes.leaves[row] = index
            continue
        first_row = rows[0]
        if shuffle is not None:
            for i in range(len(rows)):
                shuffle.before[i] = rows[i]
        middle = start + partition(node, levels, x, rows, routes.spare, at_random, stream)
        if shuffle is not None and node["column"] == shuffle.column:
            _shuffle_sides(rows, middle - start, shuffle, routes, stream)
        near, far = (start, middle, index + 1), (middle, stop, signed(node["right"]))
        # R goes on with the child that took the first row, which fixes the order of its draws.
        if at_random and rows[0] != first_row:
            near, far = far, near
        top = push(routes.stack, top, far[0], far[1], far[2], 0) - (far[0] == far[1])
        top = push(routes.stack, top, near[0], near[1], near[2], 0) - (near[0] == near[1])
