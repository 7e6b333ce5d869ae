"""Growing test-based trees, for any node model."""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints, Record, Records
from pyrfa.compiled import inlined, kernel, merged, signed, step, unsigned
from pyrfa.data.bins import empty_bins
from pyrfa.models.linalg import total_of
from pyrfa.models.node import NodeModel, node_scores
from pyrfa.trees.control import NO_GAIN, TOLERANCE, ArmRule, Rules, arms_suffice
from pyrfa.trees.cuts import (
    Cuts,
    assign_sides,
    cut_at_threshold,
    cut_levels,
    empty_cuts,
    missing_fit_left,
)
from pyrfa.trees.leaves import group_by_leaf
from pyrfa.trees.nodes import LEAF, Trees, peek, push_children, push_root, start_node
from pyrfa.trees.partitions import LEFT, RIGHT, part_by_sides
from pyrfa.trees.routing import Routes, empty_routes
from pyrfa.trees.sampling import Samples, count_rows
from pyrfa.trees.scores import (
    Extent,
    LevelSums,
    Scores,
    empty_scores,
    keep_observed,
    largest_level_spread,
    standardise,
    sum_by_value,
)
from pyrfa.trees.selection import (
    R_MAX_LEVELS,
    Inputs,
    Tests,
    draw_candidates,
    take_best,
    test_candidates,
)
from pyrfa.trees.streams import uniform
from pyrfa.trees.tails import Simulation

NO_CUT = -1


class Problem(NamedTuple):
    """All that a tree is grown from, but for the model. Row i counts `counts[i]` times."""

    inputs: Inputs
    counts: Floats
    rules: Rules
    arms: ArmRule


class GrowerBuffers(NamedTuple):
    node: Scores
    part: Scores  # a part of the node: the rows with a value, or a child
    tests: Tests
    cuts: Cuts
    routes: Routes
    columns: Ints


def make_buffers(problem: Problem, n_scores: int, size: int) -> GrowerBuffers:
    """For trees of up to `size` rows."""
    inputs = problem.inputs
    n_rows, n_columns = inputs.x.shape
    most_levels = max(int(inputs.n_levels.max()), 2)
    keys = np.empty(size, dtype=np.uint32)
    levels = LevelSums(
        np.empty(size), np.empty((n_scores + 1, size)), keys, empty_bins(size, n_rows)
    )
    simulation = Simulation(
        np.zeros(1, dtype=np.uint64),
        np.empty((n_scores, n_scores)),
        np.empty(n_scores),
        np.empty((n_scores, most_levels)),
    )
    tests = Tests(
        np.full(n_columns, np.nan),
        np.full(n_columns, np.nan),
        np.empty((n_columns, n_scores + 3)),
        levels,
        np.empty((2, R_MAX_LEVELS, R_MAX_LEVELS)),
        np.empty(most_levels),
        simulation if problem.rules.maximum_type else None,
    )
    return GrowerBuffers(
        empty_scores(size, n_scores),
        empty_scores(size, n_scores),
        tests,
        empty_cuts(size, n_scores),
        empty_routes(n_rows, size),
        np.arange(n_columns),
    )


@inlined
def _load_rows(rows: Ints, counts: Floats, scores: Scores) -> float:
    for i in range(len(rows)):
        scores.rows[i], scores.counts[i] = rows[i], counts[rows[i]]
    return total_of(scores.counts, len(rows))


@merged
def _fit(
    model: NodeModel, arms: ArmRule, node: Scores, size: int, depth: int, wanted: bool
) -> bool:
    """Fit the loaded rows; get their scores if these are `wanted`."""
    rows, counts = node.rows[:size], node.counts
    return arms_suffice(arms, rows, counts) and node_scores(
        model, rows, counts, depth, node.raw, wanted
    )


@merged
def _standardised_fit(
    model: NodeModel, arms: ArmRule, node: Scores, size: int, depth: int
) -> Extent:
    """Rank 0 means that nothing can be tested."""
    if _fit(model, arms, node, size, depth, True):
        return standardise(node, size, 0.0)
    return Extent(size, 0.0, 0, 0.0)


@step
def _find_cut(
    inputs: Inputs,
    rules: Rules,
    scores: Scores,
    extent: Extent,
    minbucket: float,
    node: Record,
    level_list: Ints,
    levels: LevelSums,
    cuts: Cuts,
) -> int:
    """Write the best cut in the node's column into the node, and return a threshold's rank.

    The result is 0 for a factor, and NO_CUT if there is none.
    """
    column, ranks = signed(node["column"]), inputs.ranks
    n_levels = sum_by_value(scores, scores.white[: extent.rank], extent.size, ranks, column, levels)
    if rules.r_bounds:
        spread = largest_level_spread(levels.counts[:n_levels], extent.total)
        if spread * extent.largest_variance * extent.total / (extent.total - 1) < TOLERANCE:
            return NO_CUT
    values, last_left = ranks.values[ranks.starts[column] :], 0
    if inputs.n_levels[column] > 0:
        value = cut_levels(levels, n_levels, extent, minbucket, values, node, level_list, cuts)
    else:
        value, last_left = cut_at_threshold(levels, n_levels, extent, minbucket, values, node, cuts)
    return last_left if value > (NO_GAIN if rules.exact_scores else 0.0) else NO_CUT


@merged
def _children_fit(
    model: NodeModel, arms: ArmRule, node: Scores, sides: Ints, depth: int, child: Scores
) -> bool:
    for side in (LEFT, RIGHT):
        size = unsigned(0)
        for i in range(len(sides)):
            child.rows[size], child.counts[size] = node.rows[i], node.counts[i]
            size += unsigned(sides[i] == side)
        if not _fit(model, arms, child, signed(size), depth + 1, False):
            return False
    return True


@merged
def _choose_split(
    problem: Problem,
    model: NodeModel,
    whole: Extent,
    depth: int,
    node: Record,
    level_list: Ints,
    work: GrowerBuffers,
) -> bool:
    """Try the best variables in turn, and write the first split that holds into the node.

    The rows' sides are then in `work.routes.spare`.
    """
    inputs, rules, tests = problem.inputs, problem.rules, work.tests
    candidates, sides = work.columns[: rules.mtry], work.routes.spare[: whole.size]
    minbucket = max(rules.minbucket, float(math.ceil(rules.minprob * whole.total)), 1e-9)
    test_candidates(inputs, work.node, whole, work.part, candidates, rules, tests)
    for _ in range(rules.splittry):
        column = take_best(tests, candidates, rules)
        if column < 0:
            break
        node["column"] = column
        scores, extent = work.node, whole
        if inputs.incomplete[column]:
            scores, extent = (
                work.part,
                keep_observed(scores, whole, inputs.ranks, column, work.part),
            )
        last_left = _find_cut(
            inputs, rules, scores, extent, minbucket, node, level_list, tests.levels, work.cuts
        )
        if last_left == NO_CUT:
            continue
        if assign_sides(
            inputs.ranks, last_left, work.node.rows[: whole.size], node, level_list, sides
        ):
            node["missing_left"] = missing_fit_left(work.node, whole, sides)
        if not rules.lookahead or _children_fit(
            model, problem.arms, work.node, sides, depth, work.part
        ):
            return True
    node["column"], node["level_count"] = LEAF, 0
    return False


@merged
def _node_extent(
    problem: Problem, model: NodeModel, rows: Ints, depth: int, stream: Ints, work: GrowerBuffers
) -> Extent:
    """Load the node, draw its candidates and get its scores. Rank 0 makes it a leaf."""
    rules, total = problem.rules, _load_rows(rows, problem.counts, work.node)
    if depth < rules.maxdepth and total >= rules.minsplit:
        draw_candidates(rules, stream, work.columns)
        for _ in range(rules.draws_per_fit if len(rows) > rules.drawing_size else 0):
            uniform(stream)
        if total >= 2 * rules.minbucket and len(rows) >= 2:
            return _standardised_fit(model, problem.arms, work.node, len(rows), depth)
    return Extent(len(rows), total, 0, 0.0)


@merged
def _grow_tree(
    problem: Problem,
    model: NodeModel,
    size: int,
    stream: Ints,
    nodes: Records,
    level_list: Ints,
    work: GrowerBuffers,
) -> tuple[int, int]:
    routes = work.routes
    n_nodes = n_levels = signed(0)
    top = push_root(routes.stack, size)
    while top > 0:
        top -= 1
        start, stop, parent, depth = peek(routes.stack, top)
        index, n_nodes = n_nodes, n_nodes + 1
        start_node(nodes, index, parent)
        node, rows = nodes[index], routes.rows[start:stop]
        node["level_start"] = n_levels
        extent = _node_extent(problem, model, rows, depth, stream, work)
        if extent.rank > 0 and _choose_split(problem, model, extent, depth, node, level_list, work):
            n_levels += node["level_count"]
            x, at_random = problem.inputs.x, problem.rules.routes_at_random
            middle = start + part_by_sides(node, x, rows, routes.spare, at_random, stream)
            top = push_children(routes.stack, top, start, middle, stop, index, depth)
            continue
        for row in rows:
            routes.leaves[row] = index
    return n_nodes, n_levels


@step
def list_in_order(samples: Samples, tree: int, counts: Ints, rows: Ints) -> int:
    """Write the tree's sample to `rows`, ascending, and return its size."""
    count_rows(samples, tree, counts)
    size = 0
    for row in range(len(counts)):
        rows[size] = row
        for repeat in range(1, counts[row]):
            rows[size + repeat] = row
        size += counts[row]
    return size


@kernel
def grow_trees(
    problem: Problem,
    model: NodeModel,
    samples: Samples,
    first: int,
    stop: int,
    streams: Ints,
    work: GrowerBuffers,
    trees: Trees,
    members: Samples,
) -> None:
    """Grow trees `first` to `stop` of `trees`, each on its sample, and list each leaf's rows.

    That is left out if `members` has no room.
    """
    for tree in range(first, stop):
        size = list_in_order(samples, tree, work.routes.leaves, work.routes.rows)
        first_node, first_level = trees.starts[tree], trees.level_starts[tree]
        nodes, level_list = trees.nodes[first_node:], trees.levels[first_level:]
        stream = streams[tree % len(streams)]
        n_nodes, n_levels = _grow_tree(problem, model, size, stream, nodes, level_list, work)
        trees.starts[tree + 1] = first_node + n_nodes
        trees.level_starts[tree + 1] = first_level + n_levels
        if len(members.rows) > 0:
            rows = samples.rows[samples.starts[tree] : samples.starts[tree + 1]]
            group_by_leaf(trees, tree, rows, work.routes.leaves, members)


@kernel
def _test_rows(problem: Problem, model: NodeModel, rows: Ints, work: GrowerBuffers) -> None:
    _load_rows(rows, problem.counts, work.node)
    extent = _standardised_fit(model, problem.arms, work.node, len(rows), 0)
    if extent.rank > 0:
        inputs, rules = problem.inputs, problem.rules
        test_candidates(inputs, work.node, extent, work.part, work.columns, rules, work.tests)


def _tested(problem: Problem, model: NodeModel, rows: Ints) -> GrowerBuffers:
    work = make_buffers(problem, model.n_scores, len(rows))
    _test_rows(problem, model.with_buffers(len(rows)), rows.astype(np.uint32), work)
    return work


def node_tests(problem: Problem, model: NodeModel, rows: Ints) -> tuple[Floats, Floats]:
    """Every covariate's test statistic and p-value in a node with these rows; NaN if it has none."""
    tests = _tested(problem, model, rows).tests
    return tests.statistics, -np.expm1(tests.criteria)


def scores_of(problem: Problem, model: NodeModel, rows: Ints) -> Floats:
    """Rows x scores: what a node with these rows splits on."""
    return _tested(problem, model, rows).node.raw[: model.n_scores, : len(rows)].T
