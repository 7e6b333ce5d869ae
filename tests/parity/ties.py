"""Comparing trees on discrete scores, where R's rounding decides between exactly equal splits."""

import numpy as np

from pyrfa.trees.nodes import LEAF
from tests import naive


def _is_tie(scores, x, ours, theirs):
    """Whether R's leaves, in order, can be cut in a way that is exactly as good as our split."""
    value = 0.0 if ours is None else naive.cut_statistic(scores, ours)
    cuts = [naive.cut_statistic(scores, theirs <= leaf) for leaf in np.unique(theirs)[:-1]]
    if np.isclose(cuts or [0.0], value, rtol=1e-9, atol=1e-18).any():
        return True
    # Or a variable's test is zero, or equal to another's, so that rounding picks the variable.
    tests = np.sort([naive.quadratic_test(scores, c[:, None])[0] for c in x.T if np.ptp(c) > 0])
    return tests[0] < 1e-18 or np.isclose(tests[1:], tests[:-1], rtol=1e-9, atol=0).any()


def assert_same_but_for_ties(forest, theirs, scores_of):
    """Every node that differs must be an exact tie, and at most 1% of nodes may differ."""
    trees, leaves, n_compared, n_ties = forest.forest.trees, forest.apply(), 0, 0
    for tree in range(trees.n_trees):
        nodes = trees.nodes[trees.starts[tree] :]
        pending = [(0, np.flatnonzero(theirs["inbag"][:, tree]))]
        while pending:
            index, rows = pending.pop()
            n_compared += 1
            r_leaves, right = theirs["leaves"][rows, tree], nodes[index]["right"]
            left = None if nodes[index]["column"] == LEAF else leaves[rows, tree] <= right
            if left is not None and r_leaves[left].max() < r_leaves[~left].min():
                pending += [(index + 1, rows[left]), (right, rows[~left])]
            elif left is not None or np.ptp(r_leaves) > 0:
                n_ties += 1
                assert _is_tie(scores_of(rows), forest.forest.x[rows], left, r_leaves), (
                    tree,
                    index,
                )
    assert n_compared > 100 * n_ties and n_compared > 10 * trees.n_trees
