"""Which rows each tree sees."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import inlined, kernel
from pyrfa.trees.streams import index_below, uniform

_HALVED_UP_TO = 20_000


class Samples(NamedTuple):
    """Lists of rows, end to end: list i is rows[starts[i]:starts[i + 1]]. Rows can repeat."""

    starts: Ints
    rows: Ints

    @property
    def largest(self) -> int:
        return int(np.diff(self.starts).max())


def join_samples(parts: list[Samples]) -> Samples:
    sizes = np.concatenate([[0], *(np.diff(part.starts) for part in parts)])
    return Samples(np.cumsum(sizes), np.concatenate([part.rows for part in parts]))


def samples_from_counts(counts: Ints) -> Samples:
    """From a trees x rows matrix of counts."""
    rows = np.tile(np.arange(counts.shape[1], dtype=np.uint32), len(counts))
    return Samples(np.append(0, counts.sum(axis=1).cumsum()), rows.repeat(counts.ravel()))


@dataclass(frozen=True)
class Sampler:
    """Draws `size` units per tree. A unit is a row or, given `clusters`, a list of rows."""

    n_units: int
    size: int
    replace: bool
    probabilities: Floats | None = None
    clusters: Samples | None = None

    def draw(self, streams: Ints, n_trees: int) -> Ints:
        """A trees x size matrix of units, in the order drawn."""
        if self.size == self.n_units and not self.replace:
            return np.tile(np.arange(self.size, dtype=np.uint32), (n_trees, 1))
        draws = np.empty((n_trees, self.size), dtype=np.uint32)
        if self.probabilities is None:
            _draw_equally(streams, self.replace, np.empty(self.n_units, dtype=np.uint32), draws)
        else:
            sums = np.empty(2 * self.n_units)
            _draw_unequally(streams, self.replace, self.probabilities, sums, draws)
        return draws

    def rows(self, draws: Ints) -> Samples:
        if self.clusters is None:
            return Samples(np.arange(len(draws) + 1) * draws.shape[1], draws.ravel())
        sizes = np.diff(self.clusters.starts)[draws].sum(axis=1)
        samples = Samples(np.append(0, sizes.cumsum()), np.empty(sizes.sum(), dtype=np.uint32))
        _list_members(self.clusters, draws.ravel(), samples.rows)
        return samples


def make_sampler(
    n_rows: int,
    fraction: float,
    replace: bool,
    probabilities: Floats | None = None,
    clusters: Ints | None = None,
) -> Sampler:
    """`clusters` numbers each row's cluster from 0; whole clusters are then drawn."""
    if clusters is None:
        return Sampler(n_rows, max(1, int(fraction * n_rows)), replace, probabilities)
    sizes = np.bincount(clusters)
    order = np.argsort(clusters, kind="stable").astype(np.uint32)
    if probabilities is not None:
        probabilities = np.bincount(clusters, probabilities) / sizes
    members = Samples(np.append(0, sizes.cumsum()), order)
    return Sampler(len(sizes), max(1, int(fraction * len(sizes))), replace, probabilities, members)


def usual_fraction(n_rows: int, clusters: Ints | None) -> float:
    """Half the rows or clusters; beyond 20,000 of them, a number that grows with their root.

    Finer trees gain little at that size, and cost more than linear time.
    """
    n_units = n_rows if clusters is None else int(clusters.max()) + 1
    return 0.5 * min(1.0, (_HALVED_UP_TO / n_units) ** 0.5)


def split_draws(draws: Ints, size: int, streams: Ints) -> tuple[Ints, Ints]:
    """Draw `size` of each tree's units again. Returns those and the others, in their old order."""
    n_trees, total = draws.shape
    chosen = np.zeros(draws.size, dtype=bool)
    positions = Sampler(total, size, replace=False).draw(streams, n_trees)
    chosen[positions + total * np.arange(n_trees)[:, None]] = True
    first, second = (draws.compress(side).reshape(n_trees, -1) for side in (chosen, ~chosen))
    return first, second


@inlined
def take_from_pool(stream: Ints, pool: Ints, remaining: int) -> int:
    """Draw one of the pool's first `remaining` items and swap it to the end of those."""
    index = index_below(stream, remaining)
    pool[index], pool[remaining - 1] = pool[remaining - 1], pool[index]
    return pool[remaining - 1]


@kernel
def _draw_equally(streams: Ints, replace: bool, pool: Ints, draws: Ints) -> None:
    for tree in range(len(draws)):
        stream = streams[tree % len(streams)]
        if replace:
            for i in range(draws.shape[1]):
                draws[tree, i] = index_below(stream, len(pool))
            continue
        for unit in range(len(pool)):
            pool[unit] = unit
        for i in range(draws.shape[1]):
            draws[tree, i] = take_from_pool(stream, pool, len(pool) - i)


@kernel
def _draw_unequally(
    streams: Ints, replace: bool, probabilities: Floats, sums: Floats, draws: Ints
) -> None:
    """`sums` is a binary heap: the units are its leaves, and a parent is its children's sum."""
    n_units = len(probabilities)
    for tree in range(len(draws)):
        for unit in range(n_units):
            sums[n_units + unit] = probabilities[unit]
        for node in range(n_units - 1, 0, -1):
            sums[node] = sums[2 * node] + sums[2 * node + 1]
        for i in range(draws.shape[1]):
            node = _descend(sums, uniform(streams[tree % len(streams)]) * sums[1])
            draws[tree, i] = node - n_units
            if not replace:
                _remove_leaf(sums, node)


@inlined
def _descend(sums: Floats, target: float) -> int:
    node = 1
    while node < len(sums) // 2:
        right = (target >= sums[2 * node]) & (sums[2 * node + 1] > 0)
        target -= sums[2 * node] * right
        node = 2 * node + right
    return node


@inlined
def _remove_leaf(sums: Floats, node: int) -> None:
    sums[node] = 0.0
    while node > 1:
        node //= 2
        sums[node] = sums[2 * node] + sums[2 * node + 1]


@kernel
def _list_members(clusters: Samples, units: Ints, rows: Ints) -> None:
    filled = 0
    for unit in units:
        for position in range(clusters.starts[unit], clusters.starts[unit + 1]):
            rows[filled] = clusters.rows[position]
            filled += 1


@inlined
def count_rows(samples: Samples, tree: int, counts: Ints) -> None:
    """How often each row is in the tree's sample."""
    counts.fill(0)
    for row in samples.rows[samples.starts[tree] : samples.starts[tree + 1]]:
        counts[row] += 1
