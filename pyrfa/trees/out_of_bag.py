"""What regression trees say about the rows that they did not see."""

from typing import NamedTuple

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import boolean, inlined, kernel, signed, unsigned
from pyrfa.trees.nodes import Trees
from pyrfa.trees.regression_grower import Patterns
from pyrfa.trees.routing import Routes, route
from pyrfa.trees.sampling import Samples, count_rows, take_from_pool

_ROWS_IN_CACHE = 4096


class Grown(NamedTuple):
    """A batch of regression trees, with each node's mean and each tree's sample."""

    trees: Trees
    means: Floats
    samples: Samples


@inlined
def _list_unseen(samples: Samples, tree: int, counts: Ints, rows: Ints) -> int:
    count_rows(samples, tree, counts)
    size = unsigned(0)
    for row in range(len(counts)):
        rows[size] = row
        size += unsigned(counts[row] == 0)
    return signed(size)


@kernel
def add_predictions(
    grown: Grown, patterns: Patterns, routes: Routes, unseen: Ints, sums: Floats, n_trees: Ints
) -> None:
    """Add each tree's predictions for its out-of-bag rows to `sums`, and count them."""
    for tree in range(len(grown.trees.starts) - 1):
        n_unseen = _list_unseen(grown.samples, tree, routes.leaves, unseen)
        means = grown.means[grown.trees.starts[tree] : grown.trees.starts[tree + 1]]
        # Few enough rows to stay in the cache, and enough for several in each leaf.
        size = max(_ROWS_IN_CACHE, 2 * len(means))
        for first in range(0, n_unseen, size):
            rows = unseen[first : min(first + size, n_unseen)]
            for i in range(len(rows)):
                routes.rows[i] = patterns.of_row[rows[i]]
            route(
                grown.trees, tree, patterns.x, routes, len(rows), boolean(False), routes.no_stream
            )
            for row in rows:
                sums[row] += means[routes.leaves[patterns.of_row[row]]]
                n_trees[row] += 1


@inlined
def _mean_squared_error(
    grown: Grown, tree: int, x: Floats, y: Floats, rows: Ints, routes: Routes
) -> float:
    for i in range(len(rows)):
        routes.rows[i] = rows[i]
    route(grown.trees, tree, x, routes, len(rows), boolean(False), routes.no_stream)
    means, error = grown.means[grown.trees.starts[tree] :], 0.0
    for row in rows:
        error += (y[row] - means[routes.leaves[row]]) ** 2
    return error / max(len(rows), 1)


@inlined
def _uses(trees: Trees, tree: int, column: int) -> bool:
    for index in range(trees.starts[tree], trees.starts[tree + 1]):
        if trees.nodes[index]["column"] == column:
            return True
    return False


@kernel
def add_permutation_losses(
    grown: Grown,
    patterns: Patterns,
    y: Floats,
    x: Floats,
    streams: Ints,
    routes: Routes,
    unseen: Ints,
    losses: Floats,
) -> None:
    """Add each tree's rise in out-of-bag error when one column is shuffled.

    `x` holds the training rows' covariates. It is shuffled in place and restored.
    """
    for tree in range(len(streams)):
        rows = unseen[: _list_unseen(grown.samples, tree, routes.leaves, unseen)]
        baseline = _mean_squared_error(grown, tree, x, y, rows, routes)
        for column in range(x.shape[1]):
            if not _uses(grown.trees, tree, column):
                continue
            for i in range(len(rows)):
                routes.rows[i] = rows[i]
            for i in range(len(rows)):
                donor = take_from_pool(streams[tree], routes.rows, len(rows) - i)
                x[rows[i], column] = patterns.x[patterns.of_row[donor], column]
            losses[column] += _mean_squared_error(grown, tree, x, y, rows, routes) - baseline
            for row in rows:
                x[row, column] = patterns.x[patterns.of_row[row], column]
