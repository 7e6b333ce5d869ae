"""Finding the nodes where R's trees and ours part, and why."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.effects.rules import conditions
from pyrfa.parity.r_trees import RTrees
from pyrfa.ports.base_models import TRAM
from pyrfa.trees.cuts import MAX_EXHAUSTIVE_LEVELS
from pyrfa.trees.grower import node_tests
from pyrfa.trees.growing import grow_forest
from pyrfa.trees.nodes import LEAF, Trees
from pyrfa.trees.plans import GivenSamples
from pyrfa.trees.selection import make_inputs
from pyrfa.trees.streams import as_seed, own_streams

_TIED, _NEARLY_TIED = 1e-5, 0.02
_ROWS_PER_PARAMETER = 20
_AUDITED_NODES, _AUDITED_CELLS = 400, 5_000_000


@dataclass(frozen=True)
class Split:
    """One node of one tree."""

    tree: Trees
    index: int

    @property
    def column(self) -> int:
        return int(self.tree.nodes["column"][self.index])

    def goes_left(self, values: Floats) -> Bools:
        """False for missing values."""
        node = self.tree.nodes[self.index]
        if not node["level_count"]:
            return values <= node["threshold"]
        entries = self.tree.levels[node["level_start"] :][: node["level_count"]]
        return np.isin(values, entries[entries & 1 == 0] >> 1)

    def children(self) -> tuple["Split", "Split"]:
        return Split(self.tree, self.index + 1), Split(
            self.tree, int(self.tree.nodes["right"][self.index])
        )


@dataclass(frozen=True)
class Dispute:
    """`rows` are the node's, but for any that went their way at random above it (`is_partial`)."""

    fit: Any
    tree: int
    rows: Ints
    is_partial: bool
    theirs: Split
    ours: Split

    def _values(self, split: Split) -> Floats:
        return self.fit.forest.x[self.rows, split.column]

    def _statistic(self, split: Split) -> float:
        """Of the two groups that the split makes."""
        if split.column == LEAF:
            return 0.0
        x = self.fit.forest.x[:, [split.column]]
        inputs = make_inputs(
            np.where(np.isnan(x), np.nan, split.goes_left(x)), np.zeros(1, np.int64)
        )
        problem = self.fit.problem._replace(inputs=inputs)
        return float(np.nan_to_num(node_tests(problem, self.fit.node_model, self.rows)[0][0]))

    def _gap(self) -> float:
        """Between what decided: the two variables' tests, or the two cuts' statistics."""
        columns = [self.theirs.column, self.ours.column]
        if LEAF not in columns and columns[0] != columns[1]:
            p_values = node_tests(self.fit.problem, self.fit.node_model, self.rows)[1][columns]
            pair = -np.log(np.maximum(p_values, 1e-300))
        else:
            pair = np.array([self._statistic(self.theirs), self._statistic(self.ours)])
        return float(np.ptp(pair) / max(pair.max(), 1e-6))

    def _lacks_a_kind_of_row(self) -> bool:
        """Whether an arm, here or in a child, has no event or no row of some class."""
        base, family = self.fit.specification.base, self.fit.specification.model.family
        outcome, parts = base.data.outcome, [self.rows]
        kinds = family.needed_rows(outcome) + [
            outcome.values == k for k in range(len(outcome.levels))
        ]
        for split in (s for s in (self.theirs, self.ours) if s.column != LEAF):
            left = split.goes_left(self._values(split))
            parts += [self.rows[left], self.rows[~left]]
        design = base.data.design.matrix
        treated = design[:, 0] > design[:, 0].mean() if design.size else np.ones(len(design), bool)
        arms = [arm for arm in (treated, ~treated) if arm.any()]
        return any(
            not (kind & arm)[rows].any()
            for kind in kinds
            if kind.any()
            for arm in arms
            for rows in parts
        )

    def _models_reason(self, gap: float) -> str | None:
        specification = self.fit.specification
        name, n_parameters = specification.model.name, len(specification.base.names)
        if name == "survreg" and self.fit.problem.rules.lookahead:
            return (
                "survreg's iteration fails in some small nodes, so lookahead rejects other splits"
            )
        if name != "lm" and self._lacks_a_kind_of_row():
            return (
                "an arm lacks a class or events here, so R's result is where its optimiser stopped"
            )
        is_small = (
            specification.model.family.is_smooth
            and len(self.rows) < _ROWS_PER_PARAMETER * n_parameters
        )
        if name in ("polr", *TRAM) and (gap < _NEARLY_TIED or is_small):
            return "R's optimiser is too imprecise to tell these splits apart"
        return None

    def reason(self) -> str | None:
        """The known difference that explains this, if one does."""
        gap = self._gap()
        if gap < _TIED:
            return "an exact tie, which R's rounding decides"
        for split in (self.theirs, self.ours):
            is_factor = (
                split.column != LEAF and self.fit.sample.covariates[split.column].kind == "factor"
            )
            if is_factor and len(np.unique(self._values(split))) > MAX_EXHAUSTIVE_LEVELS:
                return (
                    f"R tries all subsets of over {MAX_EXHAUSTIVE_LEVELS} levels; pyrfa orders them"
                )
        if self.fit.problem.rules.maximum_type and gap < _NEARLY_TIED:
            return "both sides simulate the p-values of a maximum-type test"
        return self._models_reason(gap) if hasattr(self.fit, "specification") else None

    def __str__(self) -> str:
        def describe(split: Split) -> str:
            if split.column == LEAF:
                return "does not split"
            covariate = self.fit.sample.covariates[split.column]
            condition = conditions(split.tree.nodes[split.index], split.tree.levels, covariate)[0]
            return f"splits at {condition} (statistic {self._statistic(split):.6g})"

        place = f"tree {self.tree + 1}, node {self.theirs.index + 1} ({len(self.rows)} rows)"
        return f"{place}: R {describe(self.theirs)}, Python {describe(self.ours)}"


def _agree(theirs: Split, ours: Split, x: Floats) -> bool:
    if theirs.column != ours.column or theirs.column == LEAF:
        return theirs.column == ours.column
    return bool((theirs.goes_left(x[:, ours.column]) == ours.goes_left(x[:, ours.column])).all())


def _descend(split: Split, x: Floats, rows: Ints) -> tuple[Ints, Ints, bool]:
    """The rows of both children, and whether some have no value to go by."""
    values = x[rows, split.column]
    left, missing = split.goes_left(values), np.isnan(values)
    return rows[left], rows[~left & ~missing], bool(missing.any())


def _are_equal(first: Trees, second: Trees) -> bool:
    fields = ("column", "right", "threshold")
    return all(np.array_equal(first.nodes[f], second.nodes[f]) for f in fields) and np.array_equal(
        first.levels, second.levels
    )


def first_dispute(fit: Any, r_trees: RTrees, tree: int) -> Dispute | None:
    """In the order in which nodes grow."""
    theirs, ours, x = r_trees.trees.only(tree), fit.forest.trees.only(tree), fit.forest.x
    if _are_equal(theirs, ours):
        return None
    rows: Ints = np.arange(len(x)).repeat(r_trees.grown_on[tree] * (fit.problem.counts > 0))
    waiting: list[tuple[Split, Split, Ints, bool]] = [
        (Split(theirs, 0), Split(ours, 0), rows, False)
    ]
    while waiting:
        first, second, rows, is_partial = waiting.pop()
        if not _agree(first, second, x[rows]):
            return Dispute(fit, tree, rows, is_partial, first, second)
        if first.column != LEAF:
            *parts, lost = _descend(first, x, rows)
            children = zip(first.children(), second.children(), parts, strict=True)
            waiting += [(*child, is_partial or lost) for child in children][::-1]
    return None


def _known_nodes(fit: Any, r_trees: RTrees) -> Iterator[tuple[int, Split, Ints]]:
    """R's splits whose rows are certain, tree by tree."""
    x = fit.forest.x
    for tree, counts in enumerate(r_trees.grown_on):
        waiting: list[tuple[Split, Ints]] = [
            (Split(r_trees.trees.only(tree), 0), np.arange(len(x)).repeat(counts))
        ]
        while waiting:
            split, rows = waiting.pop()
            if split.column != LEAF:
                yield tree, split, rows
                *parts, lost = _descend(split, x, rows)
                waiting += [] if lost else list(zip(split.children(), parts, strict=True))[::-1]


def audit(fit: Any, r_trees: RTrees) -> tuple[int, list[Dispute]]:
    """Give our engine R's nodes and R's variables, and see where it cuts. No random draw is needed."""
    x, problem, disputes = fit.forest.x, fit.problem, []
    limit = min(_AUDITED_NODES, _AUDITED_CELLS // len(x) + 1)
    nodes = [node for _, node in zip(range(limit), _known_nodes(fit, r_trees), strict=False)]
    rules = problem.rules._replace(
        mtry=1, draws_candidates=False, maxdepth=1, routes_at_random=False, draws_per_fit=0
    )
    for column in {split.column for _, split, _ in nodes}:
        chosen = [node for node in nodes if node[1].column == column]
        plan = GivenSamples(np.array([np.bincount(rows, minlength=len(x)) for *_, rows in chosen]))
        inputs = make_inputs(x[:, [column]], problem.inputs.n_levels[[column]])
        streams = own_streams(as_seed(0), len(chosen))
        stumps = grow_forest(
            problem._replace(inputs=inputs, rules=rules), fit.node_model, plan, streams, None
        ).trees
        stumps.nodes["column"][stumps.nodes["column"] != LEAF] = column
        for k, (tree, theirs, rows) in enumerate(chosen):
            if not _agree(theirs, ours := Split(stumps.only(k), 0), x[rows]):
                disputes.append(Dispute(fit, tree, rows, False, theirs, ours))
    return len(nodes), sorted(disputes, key=lambda dispute: (dispute.tree, dispute.theirs.index))
