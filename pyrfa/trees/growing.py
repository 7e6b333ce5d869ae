"""Growing a forest of test-based trees, in batches."""

from collections.abc import Iterable

import numpy as np

from pyrfa.arrays import Ints
from pyrfa.models.node import NodeModel
from pyrfa.parallel import spans, spread_batches
from pyrfa.trees.forest import Forest
from pyrfa.trees.grower import Problem, grow_trees, make_buffers
from pyrfa.trees.leaves import fill_leaves, mark_rows
from pyrfa.trees.nodes import NODE, Trees, empty_trees, join_trees
from pyrfa.trees.plans import SamplingPlan
from pyrfa.trees.sampling import Samples

_ROWS_PER_BATCH = 50_000


def _grow_batch(
    problem: Problem, model: NodeModel, plan: SamplingPlan, batch: slice, streams: Ints
) -> tuple[Trees, Samples, Ints]:
    x, rules, n_trees = problem.inputs.x, problem.rules, batch.stop - batch.start
    grown_on, held_back = plan.samples(batch, streams)
    estimated_on, size = held_back or grown_on, max(grown_on.largest, 1)
    # Both children hold `minbucket`, which bounds the leaves unless a row counts many times.
    max_leaves = int(size // max(rules.minbucket // problem.counts.max(), 1)) + 1
    trees = empty_trees(n_trees, max_leaves, min(int(problem.inputs.n_levels.max()), size))
    members = Samples(np.zeros(len(trees.nodes) + 1, np.int64), np.empty_like(estimated_on.rows))
    work = make_buffers(problem, model.n_scores, max(size, estimated_on.largest))
    model = model.with_buffers(size)
    # R sends an honest tree's held-back rows down it before growing the next one.
    at_random = rules.routes_at_random and held_back is not None
    is_routed = rules.routes_at_random or held_back is not None
    while_growing = members._replace(rows=members.rows[:0]) if is_routed else members
    for part in spans(n_trees, 1 if len(streams) < n_trees else n_trees):
        first, stop = part.start, part.stop
        grow_trees(problem, model, grown_on, first, stop, streams, work, trees, while_growing)
        if is_routed:
            fill_leaves(
                trees, first, stop, x, estimated_on, at_random, streams[0], work.routes, members
            )
    seen = np.zeros((n_trees, -(-len(x) // 8)), dtype=np.uint8)
    for samples in filter(None, (grown_on, held_back)):
        mark_rows(samples, seen)
    return (
        trees.trimmed(),
        members._replace(starts=members.starts[: trees.starts[-1] + 1].copy()),
        seen,
    )


def _joined(parts: Iterable[tuple[Trees, Samples, Ints]]) -> tuple[Trees, Samples, Ints]:
    """The large arrays are appended as they come; collected first, they would be held twice."""
    nodes, rows, starts = bytearray(), bytearray(), bytearray(np.zeros(1, dtype=np.int64).data)
    outlines, seen, n_members = [], [], 0
    for trees, members, bits in parts:
        nodes += trees.nodes.view(np.uint8).data
        rows += members.rows.data
        starts += (members.starts[1:] + n_members).data
        n_members += len(members.rows)
        outlines.append(trees._replace(nodes=np.empty(0, NODE)))
        seen.append(bits)
    return (
        join_trees(outlines)._replace(nodes=np.frombuffer(nodes, NODE)),
        Samples(np.frombuffer(starts, np.int64), np.frombuffer(rows, np.uint32)),
        np.vstack(seen),
    )


def grow_forest(
    problem: Problem, model: NodeModel, plan: SamplingPlan, streams: Ints, n_jobs: int | None
) -> Forest:
    """`streams` has one row per tree, or a single one that all trees draw from in turn."""
    shared = len(streams) < plan.n_trees
    size = plan.n_trees if shared else min(max(_ROWS_PER_BATCH // len(problem.counts), 1), 50)

    def run(batch: slice) -> tuple[Trees, Samples, Ints]:
        # A copy, as a cluster may run a batch twice. R's one stream must move on.
        own = streams if len(streams) == 1 else streams[batch].copy()
        return _grow_batch(problem, model, plan, batch, own)

    parts = spread_batches(run, spans(plan.n_trees, size), n_jobs, "growing trees")
    stream = streams[0] if problem.rules.routes_at_random else None
    return Forest(*_joined(parts), problem.inputs.x, stream)
