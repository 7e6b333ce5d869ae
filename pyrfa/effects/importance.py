"""Permutation importance: how much a tree's loss rises when its splits on a variable are shuffled."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import kernel
from pyrfa.data.columns import Column
from pyrfa.families.base import NO_WEIGHT, BaseModel, Fits
from pyrfa.families.gaussian import Gaussian
from pyrfa.models.node import response_scores
from pyrfa.trees.control import NO_ARM_RULE, TreeControl
from pyrfa.trees.forest import Forest
from pyrfa.trees.grower import Problem, node_tests
from pyrfa.trees.leaves import average_members, group_by_leaf, leaves_of
from pyrfa.trees.local_fits import fit_lists
from pyrfa.trees.nodes import LEAF, Trees
from pyrfa.trees.routing import Routes, Shuffle, empty_routes, route
from pyrfa.trees.sampling import Samples
from pyrfa.trees.selection import Inputs

LOG_FLOOR = float(np.log(2.0**-26))

Scored = Literal["out of bag", "in bag", "all"]
# From the rows that each node estimates from, and some rows with their nodes: those rows' losses.
Loss = Callable[[Samples, Ints, Ints], Floats]


def bounded_objectives(base: BaseModel, fits: Fits, rows: Ints) -> Floats:
    """A separated leaf can give a row any loss, so it is bounded beside the overall fit's."""
    objectives = base.objectives(fits, rows)
    if isinstance(base, Gaussian):
        return objectives
    return np.fmax(objectives, base.overall_objectives[rows] + LOG_FLOOR)


def model_loss(base: BaseModel, objectives: Callable[[BaseModel, Fits, Ints], Floats]) -> Loss:
    def loss(members: Samples, rows: Ints, nodes: Ints) -> Floats:
        fits = fit_lists(base, members)
        fits = fits.replaced(np.flatnonzero(fits.status == NO_WEIGHT), base.overall.fit)
        return -base.data.weights[rows] * objectives(base, fits.take(nodes), rows)

    return loss


def response_loss(features: Floats, classes: Ints | None, misclassification: bool) -> Loss:
    """Squared error for a number; for classes minus the log probability, or the error rate."""

    def loss(members: Samples, rows: Ints, nodes: Ints) -> Floats:
        means = np.empty((len(members.starts) - 1, features.shape[1]))
        average_members(members, 0, features, means)
        means[np.diff(members.starts) == 0] = features.mean(axis=0)
        if classes is None:
            return (features[rows, 0] - means[nodes, 0]) ** 2
        if misclassification:
            return (means.argmax(axis=1)[nodes] != classes[rows]).astype(np.float64)
        return -np.log(np.maximum(means[nodes, classes[rows]], np.exp(LOG_FLOOR)))

    return loss


def associated_columns(inputs: Inputs, columns: list[Column], threshold: float) -> list[Ints]:
    """For each covariate, the others whose test against it has 1 - p above the threshold."""
    rules = TreeControl(testtype="Univariate").rules(len(columns), exact_scores=True)
    problem, found = Problem(inputs, np.ones(len(inputs.x)), rules, NO_ARM_RULE), []
    for position, column in enumerate(columns):
        rows = np.flatnonzero(~column.missing)
        p_values = (
            node_tests(problem, response_scores(column), rows)[1] if len(rows) else np.ones(0)
        )
        found.append(np.setdiff1d(np.flatnonzero(1 - p_values > threshold), position))
    return found


def _blocks(tree: Trees, x: Floats, conditions: Ints) -> Ints:
    """Number the cells into which the tree's splits on these columns cut all rows."""
    blocks = np.zeros(len(x), dtype=np.int64)
    for column in conditions:
        values = x[:, column]
        for node in tree.nodes[tree.nodes["column"] == column]:
            sides = np.where(np.isnan(values), 2, values > node["threshold"])
            if node["level_count"]:
                entries = tree.levels[node["level_start"] :][: node["level_count"]]
                sides = (
                    pd.Series(entries & 1, entries >> 1).reindex(values, fill_value=2).to_numpy()
                )
            blocks = np.unique(sides * len(x) + blocks, return_inverse=True)[1]
    return blocks


@kernel
def _route_shuffled(
    tree: Trees, x: Floats, routes: Routes, at_random: bool, stream: Ints, shuffle: Shuffle
) -> None:
    for row in range(len(x)):
        routes.rows[row] = row
    route(tree, 0, x, routes, len(x), at_random, stream, shuffle)


@dataclass(frozen=True)
class Permutations:
    """Two settings repeat model4you. `leaves_see_all` fits each leaf on out-of-bag rows as well, and
    `inbag_loss` adds a loss for the rows that are not out of bag.
    """

    forest: Forest
    loss: Loss
    n_permutations: int
    scored: Scored
    averaged: bool = False  # over the rows; otherwise summed
    conditions: list[Ints] | None = None
    leaves_see_all: bool = False
    inbag_loss: Loss | None = None

    def _shuffled_leaves(self, tree: Trees, column: int, stream: Ints) -> list[Ints]:
        x, n_rows = self.forest.x, len(self.forest.x)
        conditions = (
            np.empty(0, dtype=np.intp) if self.conditions is None else self.conditions[column]
        )
        before, order = np.empty((2, n_rows), dtype=np.uint32)
        shuffle = Shuffle(column, _blocks(tree, x, conditions), before, np.empty(n_rows), order)
        found = []
        for _ in range(self.n_permutations):
            routes = empty_routes(n_rows)
            _route_shuffled(tree, x, routes, self.forest.stream is not None, stream, shuffle)
            found.append(routes.leaves)
        return found

    def of_tree(self, index: int, stream: Ints) -> Floats:
        """One value per covariate; NaN for those that the tree does not use."""
        forest, tree = self.forest, self.forest.trees.only(index)
        leaves = leaves_of(tree, forest.x, stream=None if forest.stream is None else stream)[0]
        everything = np.arange(len(forest.x), dtype=np.uint32)
        sample = everything if self.leaves_see_all else forest.sample_of(index)
        members = Samples(np.zeros(len(tree.nodes) + 1, dtype=np.int64), np.empty_like(sample))
        group_by_leaf(tree, 0, sample, leaves, members)
        used = pd.unique(tree.nodes["column"][tree.nodes["column"] != LEAF])
        shuffled = (
            found for column in used for found in self._shuffled_leaves(tree, int(column), stream)
        )
        routes, seen = np.array([leaves, *shuffled]), forest.was_seen(index)
        scored = {
            "out of bag": everything[~seen],
            "in bag": forest.sample_of(index),
            "all": everything,
        }
        unscored = everything[seen & (self.scored == "out of bag")]
        risks = np.zeros(len(routes))
        for loss, rows in ((self.loss, scored[self.scored]), (self.inbag_loss, unscored)):
            if loss is not None and len(rows):
                losses = loss(members, np.tile(rows, len(routes)), routes[:, rows].ravel()).reshape(
                    len(routes), -1
                )
                risks += losses.mean(axis=1) if self.averaged else losses.sum(axis=1)
        rises = np.full(forest.x.shape[1], np.nan)
        rises[used] = risks[1:].reshape(len(used), self.n_permutations).mean(axis=1) - risks[0]
        return rises
