"""Proposing atoms for a trend: curves in its own indices, and rules from trees.

The search only finds candidates. Their prior pays for it, and the sampler decides.
"""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.effects.trend.atoms import Atoms, Rules, Shape, spread_rows
from pyrfa.effects.trend.curves import make_curves
from pyrfa.effects.trend.rows import WorkingRows
from pyrfa.trees.leaves import leaves_of
from pyrfa.trees.nodes import LEAF, Trees, join_trees
from pyrfa.trees.regression_forest import RegressionSettings, find_patterns, out_of_bag_forest
from pyrfa.trees.streams import Seed, child_seed

_INDEX_CURVES = 3
_IN_INDEX, _NEW_DIRECTION = 0.1, 0.995
_TREES, _SPLITS_KEPT = 4, 12
_CHI_SQUARED_PER_CONDITION = 7.0
_LEAST_MULTIPLIER = 0.01


def with_index_curves(atoms: Atoms, x: Floats, predictors: Floats) -> Atoms:
    """Add curves in the linear part of each predictor, unless it is nearly one of those so far."""
    rows = spread_rows(len(x))
    lines = atoms.lines(x[rows])
    centred = lines - lines.mean(axis=1, keepdims=True)
    gram = centred @ centred.T + np.eye(len(lines))
    known: list[Floats] = []
    for slopes in np.linalg.solve(gram, centred @ predictors[:, rows].T).T:
        sizes = np.abs(slopes) * np.sqrt(gram.diagonal())
        terms = np.flatnonzero(sizes > _IN_INDEX * sizes.max(initial=0))
        if len(np.unique(atoms.coding.sources[terms])) < 2:
            continue
        index = slopes[terms] @ centred[terms]
        unit = index / np.linalg.norm(index)
        if all(abs(unit @ other) < _NEW_DIRECTION for other in known):
            known.append(unit)
            direction = slopes[terms] * np.sign(slopes[terms[0]]) / index.std()
            curves = make_curves(lines, terms, direction, _INDEX_CURVES)
            atoms = atoms.with_curves(curves, Shape.INDEX_BEND)
    return atoms


class _Split(NamedTuple):
    merit: float
    tree: int
    conditions: int
    left: int
    right: int
    end: int


def _splits(trees: Trees, tree: int, leaves: Ints, target: Floats, weights: Floats) -> list[_Split]:
    """A tree's splits, each with its chi-squared on all rows less the price of its conditions."""
    nodes, found = trees.only(tree).nodes, []
    totals, sums = (
        np.append(0, np.bincount(leaves, values, len(nodes)).cumsum())
        for values in (weights, weights * target)
    )
    waiting = [(0, len(nodes), 1)]
    while waiting:
        node, end, conditions = waiting.pop()
        if nodes["column"][node] != LEAF:
            edges = [node + 1, int(nodes["right"][node]), end]
            sizes = totals[edges[1:]] - totals[edges[:2]]
            left, right = (sums[edges[1:]] - sums[edges[:2]]) / sizes
            gain = (right - left) ** 2 / (1 / sizes[0] + 1 / sizes[1])
            merit = round(float(gain) - _CHI_SQUARED_PER_CONDITION * conditions, 4)
            found.append(_Split(merit, tree, conditions, *edges))
            waiting += [(edges[0], edges[1], conditions + 1), (edges[1], end, conditions + 1)]
    return found


def _best_rules(splits: list[_Split]) -> tuple[Ints, list[int]]:
    """Both children of the best distinct splits; of a root's, one stands for the other."""
    distinct = {split.merit: split for split in splits if split.merit > 0}
    nodes, shapes = [], []
    for split in sorted(distinct.values(), reverse=True)[:_SPLITS_KEPT]:
        children = [(split.tree, split.left, split.right), (split.tree, split.right, split.end)]
        nodes += children[: split.conditions]
        shapes += [Shape.STEP + split.conditions - 1] * min(split.conditions, 2)
    return np.array(nodes, dtype=np.intp).reshape(-1, 3), shapes


class RuleFinder:
    """Grows a few shallow regression trees on the working rows."""

    def __init__(self, atoms: Atoms, x: Floats) -> None:
        coding, self.rows = atoms.forest_coding, spread_rows(len(x))
        self.coded = coding(x[self.rows])
        self.patterns = find_patterns(coding(x), coding.is_factor)
        n_columns, n_rows = len(coding.sources), len(x)
        self.settings = RegressionSettings(
            _TREES,
            min(n_columns, math.isqrt(n_columns) + 20),
            min_bucket=10,
            max_depth=3,
            replace=False,
            sample_fraction=0.8 * len(self.coded) / n_rows,
        )

    def _grow(self, target: Floats, weights: Floats, seed: Seed) -> Trees:
        # Levels are ordered by their means, so a fixed sign keeps recoded arms from changing trees.
        target = target * np.sign(target[np.argmax(np.abs(target))])
        forest = out_of_bag_forest(
            self.patterns, target, self.settings, seed, 1, weights=weights, keep=True
        ).forest
        assert forest is not None
        return forest.trees

    def extend(
        self, atoms: Atoms, rows: WorkingRows, block: int, fitted: Floats, seed: Seed
    ) -> Atoms:
        """Rules for what the fit leaves of a multiplier's coefficient, alone and plus `fitted`."""
        factor = rows.multipliers[block]
        factor = np.copysign(np.maximum(np.abs(factor), _LEAST_MULTIPLIER), factor)
        weights, left_over = rows.weights * factor**2 / rows.noise, rows.errors / factor
        targets = [left_over + fitted - fitted.mean(), left_over]
        trees = join_trees(
            [self._grow(t, weights, child_seed(seed, k)) for k, t in enumerate(targets)]
        )
        splits = []
        for tree, leaves in enumerate(leaves_of(trees, self.coded)):
            with np.errstate(invalid="ignore", divide="ignore"):
                splits += _splits(
                    trees, tree, leaves, targets[tree // _TREES][self.rows], weights[self.rows]
                )
        nodes, shapes = _best_rules(splits)
        means = Rules(trees, nodes, np.zeros(len(nodes)))(self.coded).mean(axis=1)
        return atoms.extended(Rules(trees, nodes, means), shapes)
