"""How grown trees are stored: flat arrays, with nodes in depth-first order as R numbers them."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Ints, Records
from pyrfa.compiled import inlined, merged

LEAF = -1

NODE = np.dtype(
    [
        ("column", np.int32),  # LEAF in a leaf
        ("right", np.int32),  # within the tree; the left child is the next node
        ("threshold", np.float64),  # values up to it go left
        ("left_share", np.float64),  # of the observed rows; decides for levels not listed
        ("level_start", np.int32),  # a factor split's entries in the tree's level list
        ("level_count", np.int32),
        ("missing_left", np.bool_),
    ],
    align=True,
)


class Trees(NamedTuple):
    """Tree t has nodes[starts[t]:starts[t + 1]] and levels[level_starts[t]:level_starts[t + 1]].

    A factor split lists only the levels that its node had, ascending, each as 2 * level if it goes
    left and 2 * level + 1 if it goes right. Storage so stays bounded for factors of any size.
    """

    starts: Ints
    nodes: Records
    level_starts: Ints
    levels: Ints

    @property
    def n_trees(self) -> int:
        return len(self.starts) - 1

    def leaf_numbers(self) -> Ints:
        """The first tree's terminal nodes, numbered from 1."""
        return np.flatnonzero(self.nodes["column"][: self.starts[1]] == LEAF) + 1

    def only(self, tree: int) -> "Trees":
        starts, level_starts = self.starts[tree : tree + 2], self.level_starts[tree : tree + 2]
        nodes, levels = self.nodes[slice(*starts)], self.levels[slice(*level_starts)]
        return Trees(starts - starts[0], nodes, level_starts - level_starts[0], levels)

    def trimmed(self) -> "Trees":
        """A copy without the room that growing did not use."""
        nodes = _copy_records([self.nodes[: self.starts[-1]]])
        return self._replace(nodes=nodes, levels=self.levels[: self.level_starts[-1]].copy())


def _copy_records(parts: list[Records]) -> Records:
    # As bytes, because NumPy copies records field by field.
    return np.concatenate([part.view(np.uint8) for part in parts]).view(NODE)


def empty_trees(n_trees: int, max_leaves: int, max_levels: int) -> Trees:
    """Room for the largest trees possible. Pages that stay untouched take no memory."""
    return Trees(
        np.zeros(n_trees + 1, dtype=np.int64),
        np.empty(n_trees * (2 * max_leaves), dtype=NODE),
        np.zeros(n_trees + 1, dtype=np.int64),
        np.empty(n_trees * max_leaves * max_levels, dtype=np.int32),
    )


def join_trees(parts: list[Trees]) -> Trees:
    return Trees(
        np.concatenate([[0], *(np.diff(part.starts) for part in parts)]).cumsum(),
        _copy_records([part.nodes for part in parts]),
        np.concatenate([[0], *(np.diff(part.level_starts) for part in parts)]).cumsum(),
        np.concatenate([part.levels for part in parts]),
    )


def empty_stack(n_rows: int) -> Ints:
    """Nodes waiting their turn. Each holds at least one row, so n_rows entries are enough."""
    return np.empty((n_rows + 1, 4), dtype=np.int64)


@merged
def push(stack: Ints, top: int, start: int, stop: int, node: int, depth: int) -> int:
    stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3] = start, stop, node, depth
    return top + 1


@inlined
def push_root(stack: Ints, size: int) -> int:
    return push(stack, 0, 0, size, -1, 0)


@inlined
def peek(stack: Ints, top: int) -> tuple[int, int, int, int]:
    return stack[top, 0], stack[top, 1], stack[top, 2], stack[top, 3]


@inlined
def push_children(
    stack: Ints, top: int, start: int, middle: int, stop: int, parent: int, depth: int
) -> int:
    """Queue a new node's children, the left one on top. Only the right one needs a link."""
    top = push(stack, top, middle, stop, parent, depth + 1)
    return push(stack, top, start, middle, -1, depth + 1)


@inlined
def start_node(nodes: Records, index: int, right_child_of: int) -> None:
    """Add a node, as a leaf until it is split."""
    if right_child_of >= 0:
        nodes[right_child_of]["right"] = index
    node = nodes[index]
    node["column"], node["right"] = LEAF, 0
    node["threshold"], node["left_share"] = 0.0, 0.0
    node["level_start"], node["level_count"] = 0, 0
    node["missing_left"] = False
