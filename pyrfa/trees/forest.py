"""A forest of test-based trees: its leaves and weights at any rows."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, TypeVar

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.limits import require_memory
from pyrfa.parallel import run_batches, spans, spread_batches, thread_count
from pyrfa.trees.leaves import (
    NO_LEAF,
    NOT_TRAINING,
    add_leaf_values,
    average_members,
    count_neighbours,
    fill_leaves,
    gather_weights,
    group_by_leaf,
    leaves_of,
)
from pyrfa.trees.nodes import Trees, join_trees
from pyrfa.trees.routing import empty_routes
from pyrfa.trees.sampling import Samples, join_samples, samples_from_counts

if TYPE_CHECKING:
    from scipy.sparse import csr_array

Result = TypeVar("Result")

_NODES_PER_BATCH, _NODES_IN_CACHE = 50_000, 12_000
_FEWEST_TARGETS, MOST_TARGETS = 64, 8192


@dataclass
class Forest:
    """`members` lists, for each node, the training rows that a leaf estimates from.

    With a `stream`, missing values and absent levels are routed at random, as in R: every
    prediction then draws from it and sends the training rows down the trees again.
    """

    trees: Trees
    members: Samples
    seen: Ints  # one bit for each tree and training row
    x: Floats
    stream: Ints | None = None

    @property
    def n_never_out_of_bag(self) -> int:
        return int(np.unpackbits(np.bitwise_and.reduce(self.seen)).sum())

    def _each_batch(
        self,
        work: Callable[[Ints, slice], Result],
        x: Floats,
        seen: Ints,
        n_jobs: int | None,
        most: int = MOST_TARGETS,
    ) -> list[Result]:
        trees, stream = self.trees, self.stream

        def run(batch: slice) -> Result:
            return work(leaves_of(trees, x[batch], seen, batch.start, stream), batch)

        if self.stream is not None or len(x) == 0:
            return [run(slice(0, len(x)))]
        # Each batch reads all trees, so very large ones get more targets to share that cost.
        most *= int(np.clip(len(trees.nodes) // trees.n_trees // _NODES_IN_CACHE, 1, 4))
        size = int(np.clip(-(-len(x) // thread_count(n_jobs)), _FEWEST_TARGETS, most))
        return list(spread_batches(run, spans(len(x), size), n_jobs, "predicting"))

    def apply(self, x: Floats, n_jobs: int | None) -> Ints:
        """Rows x trees: each row's leaf, numbered from 1 as in R."""
        require_memory(
            12 * len(x) * self.trees.n_trees, "The leaves of these rows", "Pass fewer at a time."
        )
        return np.hstack(self._each_batch(lambda leaves, _: leaves, x, NOT_TRAINING, n_jobs)).T + 1

    def was_seen(self, trees: int | slice) -> Bools:
        """Whether each training row is in the tree's sample."""
        bits = self.seen[trees].view(np.uint8)
        return np.unpackbits(bits, axis=-1, count=len(self.x), bitorder="little") > 0

    def sample_of(self, tree: int) -> Ints:
        """The rows that the tree's leaves estimate from."""
        first, stop = self.members.starts[self.trees.starts[tree : tree + 2]]
        return self.members.rows[first:stop]

    def only(self, tree: int) -> "Forest":
        starts = self.members.starts[self.trees.starts[tree] : self.trees.starts[tree + 1] + 1]
        members = Samples(starts - starts[0], self.sample_of(tree))
        return Forest(
            self.trees.only(tree), members, self.seen[tree : tree + 1], self.x, self.stream
        )

    def some(self, trees: Ints) -> "Forest":
        parts = [self.only(tree) for tree in trees]
        members = join_samples([part.members for part in parts])
        return Forest(join_trees([part.trees for part in parts]), members, self.seen[trees], self.x)

    def has_few_neighbours(self, leaves: Ints, limit: int) -> Bools:
        """Whether at most `limit` rows have any weight for each target."""
        weights, rows = np.zeros(len(self.x)), np.empty(len(self.x) + 1, dtype=np.uint32)
        counts, by_target = (
            np.empty(leaves.shape[1], dtype=np.int64),
            np.ascontiguousarray(leaves.T),
        )
        count_neighbours(self.trees.starts, self.members, by_target, limit, weights, rows, counts)
        return counts <= limit

    def _redraw_members(self) -> Ints:
        """Route all training rows afresh, list the leaves' members anew, and return the routes."""
        leaves = leaves_of(self.trees, self.x, stream=self.stream)
        members = Samples(np.zeros_like(self.members.starts), np.empty_like(self.members.rows))
        for tree in range(self.trees.n_trees):
            group_by_leaf(self.trees, tree, self.sample_of(tree), leaves[tree], members)
        self.members = members
        return leaves

    def at_leaves(
        self,
        work: Callable[[Ints, slice], Result],
        x: Floats | None,
        n_jobs: int | None,
        most: int = MOST_TARGETS,
    ) -> list[Result]:
        """Call `work` on batches of at `most` targets: their leaves (trees x targets), and which.

        Without `x` the targets are the training rows, out of bag.
        """
        if self.stream is not None:
            leaves = self._redraw_members()
            if x is None:
                unseen = np.where(self.was_seen(slice(None)), np.int32(NO_LEAF), leaves)
                return [work(unseen, slice(0, len(self.x)))]
        if x is None:
            return self._each_batch(work, self.x, self.seen, n_jobs, most)
        return self._each_batch(work, x, NOT_TRAINING, n_jobs, most)

    def _weights_at(self, leaves: Ints, batch: slice) -> "csr_array":
        from scipy.sparse import csr_array

        n_rows = len(self.x)
        dense, listed = np.zeros(n_rows), np.empty(n_rows + 1, dtype=np.uint32)
        rows, values = [listed[:0]], [dense[:0]]
        for target in np.ascontiguousarray(leaves.T):
            size = gather_weights(self.trees.starts, self.members, target, dense, listed)
            rows.append(np.sort(listed[:size]))
            values.append(dense[rows[-1]])
            dense[rows[-1]] = 0
        parts = np.concatenate(values), np.concatenate(rows), np.cumsum([len(r) for r in rows])
        return csr_array(parts, shape=(leaves.shape[1], n_rows))

    def weights(self, x: Floats | None, n_jobs: int | None) -> "csr_array":
        """Targets x training rows. Each tree adds 1, shared among the rows in the target's leaf."""
        from scipy.sparse import vstack

        n_rows = len(self.x)
        neighbours = min(
            len(self.members.rows) * 2 // len(self.trees.nodes) * self.trees.n_trees, n_rows
        )
        n_bytes = 8 * neighbours * len(self.x if x is None else x)
        require_memory(n_bytes, "The weights of these rows", "Pass fewer at a time.")
        return vstack(self.at_leaves(self._weights_at, x, n_jobs), format="csr")


def forest_of(trees: Trees, x: Floats, counts: Ints, seen: Bools) -> Forest:
    """Given trees, whose leaves estimate from `counts` of the rows. Both matrices are trees x rows."""
    samples = samples_from_counts(counts)
    members = Samples(np.zeros(len(trees.nodes) + 1, np.int64), np.empty_like(samples.rows))
    routes = empty_routes(len(x), samples.largest)
    fill_leaves(trees, 0, trees.n_trees, x, samples, False, routes.no_stream, routes, members)
    return Forest(trees, members, np.packbits(seen, axis=1, bitorder="little"), x)


class WeightedSums:
    """Sums of row features under the forest weights, from one stored mean per leaf."""

    def __init__(self, forest: Forest, features: Floats, n_jobs: int | None) -> None:
        self.forest = forest
        self.features = np.ascontiguousarray(features)
        self.means = self._leaf_means(n_jobs)

    def _leaf_means(self, n_jobs: int | None) -> Floats:
        members = self.forest.members
        means = np.empty((len(members.starts) - 1, self.features.shape[1]))

        def run(nodes: slice) -> None:
            average_members(members, nodes.start, self.features, means[nodes])

        list(run_batches(run, spans(len(means), _NODES_PER_BATCH), n_jobs))
        return means

    def __call__(self, leaves: Ints) -> Floats:
        """Targets x features."""
        means = self.means if self.forest.stream is None else self._leaf_means(1)
        sums = np.zeros((leaves.shape[1], means.shape[1]))
        add_leaf_values(self.forest.trees.starts, leaves, means, sums)
        return sums
