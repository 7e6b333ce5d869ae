"""What the ported trees share, and what the ported forests share."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.data.covariates import read_rows
from pyrfa.data.partitioned import Sample
from pyrfa.effects.rules import tree_text
from pyrfa.models.node import NodeModel
from pyrfa.ports.controls import Options
from pyrfa.text import rows_used
from pyrfa.trees.forest import grow_forest
from pyrfa.trees.grower import Problem, node_tests
from pyrfa.trees.nodes import LEAF
from pyrfa.trees.plans import GivenSamples, SamplingPlan

if TYPE_CHECKING:
    from scipy.sparse import csc_array


class Grown:
    def __init__(
        self,
        sample: Sample,
        problem: Problem,
        model: NodeModel,
        plan: SamplingPlan,
        options: Options,
    ) -> None:
        self.sample, self.options = sample, options
        self.forest = grow_forest(
            problem, model, plan, options.streams(plan.n_trees), options.n_jobs
        )

    @property
    def n_dropped(self) -> int:
        """Rows left out for a missing value."""
        return self.sample.n_dropped

    def _rows(self, newdata: Any) -> Floats:
        return self.forest.x if newdata is None else read_rows(self.sample.covariates, newdata)

    def _index(self, newdata: Any) -> pd.Index:
        return self.sample.index if newdata is None else pd.DataFrame(newdata).index


class Party(Grown):
    """One tree on all rows. `leaves` are its terminal nodes, numbered as in R."""

    def __init__(
        self, sample: Sample, problem: Problem, model: NodeModel, options: Options
    ) -> None:
        all_rows = GivenSamples(np.ones((1, len(sample.index)), dtype=np.int64))
        super().__init__(sample, problem, model, all_rows, options)
        self._problem, self._model = problem, model
        self._fitted = self.forest.apply(self.forest.x, 1)[:, 0]
        self.leaves = np.flatnonzero(self.forest.trees.nodes["column"] == LEAF) + 1
        self.sizes = pd.Series(self._sum_by_leaf(np.ones(len(self._fitted))), self.leaves)

    def _sum_by_leaf(self, values: Floats) -> Floats:
        return sum_by(self._positions(None), self._problem.counts * values, len(self.leaves))

    def _positions(self, newdata: Any) -> Ints:
        return np.searchsorted(self.leaves, self.apply(newdata))

    def apply(self, newdata: Any = None) -> Ints:
        """Each row's terminal node."""
        if newdata is None:
            return self._fitted.copy()
        return self.forest.apply(self._rows(newdata), self.options.n_jobs)[:, 0]

    def sctest(self, node: int = 1) -> pd.DataFrame:
        """Each covariate's test statistic and p-value in a node, for those that have a test."""
        nodes = self.forest.trees.nodes
        if node not in range(1, len(nodes) + 1):
            raise ValueError(f"node must be from 1 to {len(nodes)}; got {node!r}.")
        last = node - 1
        while nodes[last]["column"] != LEAF:
            last = nodes[last]["right"]
        rows = np.flatnonzero((self._fitted >= node) & (self._fitted <= last + 1))
        names = [covariate.name for covariate in self.sample.covariates]
        tests = node_tests(self._problem, self._model, rows)
        return pd.DataFrame(tests, index=["statistic", "p.value"], columns=names).dropna(axis=1)

    def _text(self, describe: Callable[[int], str]) -> str:
        def leaf(node: int) -> str:
            return f"{describe(node)} (n = {self.sizes[node]:g})"

        return tree_text(self.forest.trees, self.sample.covariates, leaf)


class Parties(Grown):
    """A forest."""

    def __init__(
        self,
        sample: Sample,
        problem: Problem,
        model: NodeModel,
        plan: SamplingPlan,
        options: Options,
    ) -> None:
        super().__init__(sample, problem, model, plan, options)
        self._ignores_out_of_bag = options.r_quirks and plan.is_honest

    @property
    def n_never_out_of_bag(self) -> int:
        return self.forest.n_never_out_of_bag

    def _targets(self, newdata: Any, OOB: bool) -> Floats | None:
        out_of_bag = newdata is None and OOB and not self._ignores_out_of_bag
        return None if out_of_bag else self._rows(newdata)

    def _at_leaves(self, work: Callable[[Ints], Floats], newdata: Any, OOB: bool) -> Floats:
        return np.vstack(
            self.forest.at_leaves(work, self._targets(newdata, OOB), self.options.n_jobs)
        )

    def apply(self, newdata: Any = None) -> Ints:
        """Rows x trees: each row's terminal node, numbered as in R."""
        return self.forest.apply(self._rows(newdata), self.options.n_jobs)

    def weights(self, newdata: Any = None, OOB: bool = False) -> "csc_array":
        """The forest weights as R lays them out, training rows x targets, but sparse."""
        return self.forest.weights(self._targets(newdata, OOB), self.options.n_jobs).T

    def __repr__(self) -> str:
        rows = rows_used(len(self.sample.index), self.n_dropped, self.n_never_out_of_bag)
        return f"{type(self).__name__} of {self.forest.trees.n_trees} trees. Rows: {rows}"
