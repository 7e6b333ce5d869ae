"""What the ported trees share, and what the ported forests share."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.data.covariates import read_rows
from pyrfa.data.partitioned import Sample
from pyrfa.data.table import as_frame
from pyrfa.effects.rules import tree_text
from pyrfa.models.node import NodeModel
from pyrfa.ports.controls import Options, take_options
from pyrfa.saving import Savable
from pyrfa.text import rows_used
from pyrfa.trees.forest import MOST_TARGETS, Forest
from pyrfa.trees.grower import Problem, node_tests
from pyrfa.trees.growing import grow_forest
from pyrfa.trees.nodes import LEAF
from pyrfa.trees.plans import SamplingPlan, all_rows
from pyrfa.trees.streams import child_seed, own_streams

if TYPE_CHECKING:
    from scipy.sparse import csc_array


Result = TypeVar("Result")


class Grown(Savable):
    def __init__(
        self, sample: Sample, problem: Problem, model: NodeModel, options: Options
    ) -> None:
        self.sample, self.problem, self.node_model, self.options = sample, problem, model, options

    def use_trees(self, forest: Forest, fitted: Ints | None = None) -> None:
        """Take these trees, and derive what predictions need. A single tree may have `fitted` leaves."""
        self.forest = forest

    @property
    def n_dropped(self) -> int:
        """Rows left out for a missing value."""
        return self.sample.n_dropped

    def _rows(self, newdata: Any) -> Floats:
        return self.forest.x if newdata is None else read_rows(self.sample.covariates, newdata)

    def labels(self, newdata: Any) -> pd.Index:
        return self.sample.index if newdata is None else as_frame(newdata).index

    def streams_for(self, count: int, r_seed: Any, random_state: Any) -> Ints:
        """For a later random step. Without a seed of its own, it follows from the fit's."""
        if r_seed is not None or random_state is not None:
            return take_options({"r_seed": r_seed, "random_state": random_state}).streams(count)
        if self.options.r_seed is not None and self.forest.stream is not None:
            return self.forest.stream[None]
        return own_streams(child_seed(self.options.seed, 1), count)


class Party(Grown):
    """One tree on all rows, unless a grown one is given. `leaves` are numbered as in R."""

    def __init__(
        self,
        sample: Sample,
        problem: Problem,
        model: NodeModel,
        options: Options,
        forest: Forest | None,
    ) -> None:
        super().__init__(sample, problem, model, options)
        self.use_trees(
            forest
            or grow_forest(problem, model, all_rows(len(sample.index)), options.streams(1), 1)
        )

    def use_trees(self, forest: Forest, fitted: Ints | None = None) -> None:
        super().use_trees(forest)
        self.leaves = forest.trees.leaf_numbers()
        self._fitted = forest.apply(forest.x, 1)[:, 0] if fitted is None else fitted
        self.sizes = pd.Series(self._sum_by_leaf(np.ones(len(self._fitted))), self.leaves)

    def weights(self, newdata: Any = None, OOB: bool = False) -> "csc_array":
        """Training rows x targets: each row's count if it is in the target's leaf."""
        from scipy.sparse import csr_array

        rows = np.flatnonzero(self.problem.counts)
        by_leaf = csr_array(
            (self.problem.counts[rows], (self._positions(None)[rows], rows)),
            (len(self.leaves), len(self._fitted)),
        )
        return by_leaf[self._positions(newdata)].T

    def _sum_by_leaf(self, values: Floats) -> Floats:
        return sum_by(self._positions(None), self.problem.counts * values, len(self.leaves))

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
        rows = np.flatnonzero(
            (self._fitted >= node) & (self._fitted <= last + 1) & (self.problem.counts > 0)
        )
        names = [covariate.name for covariate in self.sample.covariates]
        tests = node_tests(self.problem, self.node_model, rows)
        return pd.DataFrame(tests, index=["statistic", "p.value"], columns=names).dropna(axis=1)

    def _text(self, describe: Callable[[int], str]) -> str:
        def leaf(node: int) -> str:
            return f"{describe(node)} (n = {self.sizes[node]:g})"

        return tree_text(self.forest.trees, self.sample.covariates, leaf)


class Parties(Grown, ABC):
    """A forest."""

    def __init__(
        self,
        sample: Sample,
        problem: Problem,
        model: NodeModel,
        plan: SamplingPlan,
        options: Options,
        streams: Ints | None = None,
    ) -> None:
        streams = options.streams(plan.n_trees) if streams is None else streams
        super().__init__(sample, problem, model, options)
        self.plan = plan
        self.use_trees(grow_forest(problem, model, plan, streams, options.n_jobs))

    @abstractmethod
    def tree(self, index: int) -> Party: ...

    def _sample_counts(self, index: int) -> Floats:
        return np.bincount(self.forest.sample_of(index), minlength=len(self.sample.index)).astype(
            np.float64
        )

    @property
    def n_never_out_of_bag(self) -> int:
        return self.forest.n_never_out_of_bag

    def _targets(self, newdata: Any, OOB: bool) -> Floats | None:
        out_of_bag = newdata is None and OOB and not (self.options.r_quirks and self.plan.is_honest)
        return None if out_of_bag else self._rows(newdata)

    def _at_leaves(
        self,
        work: Callable[[Ints, slice], Result],
        newdata: Any,
        OOB: bool,
        most: int = MOST_TARGETS,
    ) -> list[Result]:
        return self.forest.at_leaves(work, self._targets(newdata, OOB), self.options.n_jobs, most)

    def apply(self, newdata: Any = None) -> Ints:
        """Rows x trees: each row's terminal node, numbered as in R."""
        return self.forest.apply(self._rows(newdata), self.options.n_jobs)

    def weights(self, newdata: Any = None, OOB: bool = False) -> "csc_array":
        """The forest weights as R lays them out, training rows x targets, but sparse."""
        return self.forest.weights(self._targets(newdata, OOB), self.options.n_jobs).T

    def __repr__(self) -> str:
        rows = rows_used(len(self.sample.index), self.n_dropped, self.n_never_out_of_bag)
        return f"A forest of {self.forest.trees.n_trees} trees. Rows: {rows}"
