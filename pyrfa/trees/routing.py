"""Sending rows down trees. All rows move together, node by node, which needs few branches."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import signed, step
from pyrfa.data.bins import sort_by
from pyrfa.trees.nodes import LEAF, Trees, empty_stack, peek, push
from pyrfa.trees.partitions import partition
from pyrfa.trees.sampling import take_from_pool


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
