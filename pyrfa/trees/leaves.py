"""Forest weights, kept as the lists of training rows in each leaf."""

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, kernel, signed, unsigned
from pyrfa.trees.nodes import Trees
from pyrfa.trees.routing import Routes, empty_routes, route
from pyrfa.trees.sampling import Samples

NO_LEAF = -1
NOT_TRAINING = np.empty((0, 0), dtype=np.uint8)


@kernel
def mark_rows(samples: Samples, seen: Ints) -> None:
    """Set bit i of seen[tree] for each row i in the tree's sample."""
    for tree in range(len(seen)):
        for row in samples.rows[samples.starts[tree] : samples.starts[tree + 1]]:
            seen[tree, row >> 3] |= 1 << (row & 7)


@inlined
def _was_seen(seen: Ints, tree: int, row: int) -> bool:
    return len(seen) > 0 and (seen[tree, row >> 3] >> (row & 7)) & 1 == 1


@kernel
def _find_leaves(
    trees: Trees,
    x: Floats,
    seen: Ints,
    first_row: int,
    at_random: bool,
    stream: Ints,
    routes: Routes,
    leaves: Ints,
) -> None:
    """Fill `leaves` (trees x rows) with nodes, numbered within the tree from 0.

    If `seen` has entries, x is the training rows from `first_row` on, and a tree that saw a row
    gives NO_LEAF.
    """
    for tree in range(len(leaves)):
        size = unsigned(0)
        for row in range(len(x)):
            routes.rows[size], routes.leaves[row] = row, NO_LEAF
            size += unsigned(not _was_seen(seen, tree, first_row + row))
        route(trees, tree, x, routes, signed(size), at_random, stream)
        for row in range(len(x)):
            leaves[tree, row] = routes.leaves[row]


def leaves_of(
    trees: Trees,
    x: Floats,
    seen: Ints = NOT_TRAINING,
    first_row: int = 0,
    stream: Ints | None = None,
) -> Ints:
    """Trees x rows. With a `stream`, undecided rows go their way at random."""
    leaves, routes = np.empty((trees.n_trees, len(x)), dtype=np.int32), empty_routes(len(x))
    state = routes.no_stream if stream is None else stream
    _find_leaves(trees, x, seen, first_row, stream is not None, state, routes, leaves)
    return leaves


@kernel
def group_by_leaf(trees: Trees, tree: int, rows: Ints, leaves: Ints, members: Samples) -> None:
    """Append the tree's rows to `members`, which has one list per node of the forest."""
    starts = members.starts[trees.starts[tree] : trees.starts[tree + 1] + 1]
    starts[1:].fill(0)
    for row in rows:
        starts[leaves[row] + 1] += 1
    position = starts[0]
    for node in range(1, len(starts)):
        starts[node], position = position, position + starts[node]
    for row in rows:
        members.rows[starts[leaves[row] + 1]] = row
        starts[leaves[row] + 1] += 1


@kernel
def fill_leaves(
    trees: Trees,
    first: int,
    stop: int,
    x: Floats,
    samples: Samples,
    at_random: bool,
    stream: Ints,
    routes: Routes,
    members: Samples,
) -> None:
    """Send each tree's sample down it, and list the rows of each leaf."""
    for tree in range(first, stop):
        rows = samples.rows[samples.starts[tree] : samples.starts[tree + 1]]
        for i in range(len(rows)):
            routes.rows[i] = rows[i]
        route(trees, tree, x, routes, len(rows), at_random, stream)
        group_by_leaf(trees, tree, rows, routes.leaves, members)


@kernel
def average_members(members: Samples, first: int, features: Floats, means: Floats) -> None:
    """The mean of the features in each node from `first` on; zero in one without members."""
    for node in range(len(means)):
        rows = members.rows[members.starts[first + node] : members.starts[first + node + 1]]
        means[node].fill(0.0)
        for row in rows:
            for k in range(features.shape[1]):
                means[node, k] += features[row, k]
        for k in range(features.shape[1]):
            means[node, k] /= max(len(rows), 1)


@kernel
def add_leaf_values(starts: Ints, leaves: Ints, values: Floats, sums: Floats) -> None:
    """For each target, add up its leaves' rows of `values`."""
    for tree in range(len(leaves)):
        for target in range(leaves.shape[1]):
            if leaves[tree, target] != NO_LEAF:
                node = unsigned(starts[tree] + leaves[tree, target])
                for k in range(values.shape[1]):
                    sums[target, k] += values[node, k]


@kernel
def gather_weights(
    starts: Ints, members: Samples, leaves: Ints, weights: Floats, rows: Ints
) -> int:
    """One target's forest weights, from its leaf in each tree.

    Adds to `weights`, which must be all zero, lists the rows that got any and returns their number.
    """
    size = unsigned(0)
    for tree in range(len(leaves)):
        if leaves[tree] == NO_LEAF:
            continue
        node = starts[tree] + leaves[tree]
        leaf = members.rows[members.starts[node] : members.starts[node + 1]]
        share = 1 / max(len(leaf), 1)
        for row in leaf:
            rows[size] = row
            size += unsigned(weights[row] == 0)
            weights[row] += share
    return signed(size)


@kernel
def most_neighbours(starts: Ints, members: Samples, leaves: Ints) -> int:
    """A bound, at least 1, on the rows with a weight for any target (a row of `leaves`)."""
    most = 1
    for target in range(len(leaves)):
        size = 0
        for tree in range(leaves.shape[1]):
            node = starts[tree] + max(leaves[target, tree], 0)
            is_used = leaves[target, tree] != NO_LEAF
            size += is_used * (members.starts[node + 1] - members.starts[node])
        most = max(most, size)
    return most


@kernel
def count_neighbours(
    starts: Ints,
    members: Samples,
    leaves: Ints,
    enough: int,
    weights: Floats,
    rows: Ints,
    counts: Ints,
) -> None:
    """How many rows have any weight for each target (a row of `leaves`), up to more than `enough`."""
    for target in range(len(leaves)):
        size = tree = 0
        while size <= enough and tree < leaves.shape[1]:
            size += gather_weights(
                starts[tree:], members, leaves[target, tree : tree + 1], weights, rows[size:]
            )
            tree += 1
        counts[target] = size
        for row in rows[:size]:
            weights[row] = 0.0
