"""Trees and forests with a base model, as model4you and trtf grow them."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.partitioned import Sample
from pyrfa.effects.leaf_models import LeafModels
from pyrfa.families.base import NO_WEIGHT, BaseModel, Fits, Splitting, join_fits
from pyrfa.models.node import NodeModel
from pyrfa.ports.base_models import RModel
from pyrfa.ports.controls import Options
from pyrfa.ports.parties import Parties, Party
from pyrfa.trees.forest import Forest
from pyrfa.trees.grower import Problem
from pyrfa.trees.local_fits import LocalFits, targets_per_batch
from pyrfa.trees.plans import SamplingPlan


@dataclass(frozen=True)
class Specification:
    """An R model on the rows used, and the scores that its trees split on."""

    model: RModel
    base: BaseModel
    splitting: Splitting

    def node_model(self, problem: Problem, options: Options) -> NodeModel:
        maximum_type = problem.rules.maximum_type
        return self.base.node_model(
            replace(self.splitting, maximum_type=maximum_type, r_quirks=options.r_quirks)
        )

    def table(self, fits: Fits, index: Any) -> pd.DataFrame:
        coefficients = self.model.coefficients(self.base, fits.parameters)
        return pd.DataFrame(coefficients, index, self.model.names(self.base))


class ModelTree(Party):
    """A model-based tree. `forest` and `counts` make it one of a forest's, refitted on those rows."""

    def __init__(
        self,
        sample: Sample,
        problem: Problem,
        specification: Specification,
        options: Options,
        forest: Forest | None = None,
    ) -> None:
        self.specification = specification
        super().__init__(
            sample, problem, specification.node_model(problem, options), options, forest
        )

    def use_trees(self, forest: Forest, fitted: Ints | None = None) -> None:
        super().use_trees(forest, fitted)
        self._models = LeafModels(
            self.specification.base, self.leaves, self.apply(), self.problem.counts
        )

    def fits(self, newdata: Any = None, OOB: bool = False) -> Fits:
        return self._models(self.apply(newdata)[None] - 1)

    def coef(self) -> pd.DataFrame:
        """One row of coefficients per terminal node."""
        return self.specification.table(self._models.fits, self.leaves)

    def confint(self, level: float = 0.95) -> pd.DataFrame:
        """Wald intervals that take the tree as given. Columns go by bound, then by coefficient."""
        models, model, base = self._models, self.specification.model, self.specification.base
        pairs = zip(models.fits.parameters, models.covariances, strict=True)
        margins = models.margins(
            np.array([np.diag(model.covariance(base, *pair)) for pair in pairs]), level
        )
        return pd.concat({"lower": self.coef() - margins, "upper": self.coef() + margins}, axis=1)

    def __repr__(self) -> str:
        estimates, bounds = self.coef(), self.confint()

        def describe(node: int) -> str:
            lower, upper = bounds.loc[node, "lower"], bounds.loc[node, "upper"]
            row = estimates.loc[node].items()
            return ", ".join(
                f"{name} {value:.4g} [{lower[name]:.3g}, {upper[name]:.3g}]" for name, value in row
            )

        return self._text(describe)


class ModelParties(Parties):
    """A model-based forest."""

    tree_class = ModelTree

    def __init__(
        self,
        sample: Sample,
        problem: Problem,
        specification: Specification,
        plan: SamplingPlan,
        options: Options,
        streams: Ints | None = None,
    ) -> None:
        self.specification = specification
        super().__init__(
            sample, problem, specification.node_model(problem, options), plan, options, streams
        )

    def use_trees(self, forest: Forest, fitted: Ints | None = None) -> None:
        super().use_trees(forest)
        self._fitter = LocalFits(self.specification.base, forest, self.options.n_jobs)

    def _local_fits(self, leaves: Ints, batch: slice) -> Fits:
        fits = self._fitter(leaves)
        return fits.replaced(
            np.flatnonzero(fits.status == NO_WEIGHT), self.specification.base.overall.fit
        )

    def fits(self, newdata: Any = None, OOB: bool = False) -> Fits:
        most = targets_per_batch(self.specification.base)
        return join_fits(self._at_leaves(self._local_fits, newdata, OOB, most))

    def _tree_counts(self, index: int) -> Floats:
        """model4you refits a single tree's leaves on all rows."""
        return np.ones(len(self.sample.index))

    def tree(self, index: int) -> ModelTree:
        problem = self.problem._replace(counts=self._tree_counts(index))
        return self.tree_class(
            self.sample, problem, self.specification, self.options, self.forest.only(index)
        )
