"""`ModelForest` and `effect_forest`: personalised treatment effects."""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd
from sklearn.base import BaseEstimator
from sklearn.utils.validation import check_is_fitted

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.checks import choice, whole_number
from pyrfa.data.covariates import named_by_position, read_rows, stacked, unordered_levels
from pyrfa.data.partitioned import (
    Variables,
    read_variables,
    select_rows,
    variables_from_arrays,
    with_offset,
)
from pyrfa.data.roles import as_treatment, require_variation
from pyrfa.data.table import numeric
from pyrfa.effects.gaussian import GaussianBase, GaussianFits
from pyrfa.nuisance.centring import CENTERINGS, predict_nuisances
from pyrfa.text import Summary, rows_used, summarise
from pyrfa.trees.control import TreeControl, arm_rule
from pyrfa.trees.forest import WeightedSums, grow_forest
from pyrfa.trees.grower import Problem
from pyrfa.trees.plans import random_samples
from pyrfa.trees.selection import make_inputs
from pyrfa.trees.streams import as_seed, child_seed, own_streams

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array

# Shares of the treatment's overall variance. With equal arms the first is a propensity of 0.05.
_WEAK_OVERLAP = 0.19
_NOT_IDENTIFIED = 0.01


class ModelForest(BaseEstimator):
    """A model-based forest for the effect tau(x) of a treatment, in scikit-learn's style.

    Args:
        family: "gaussian". The effect is a mean difference.
        centering: "robinson" centres the treatment and the outcome, "treatment" only the former,
            "none" neither.
        propensity, outcome_mean: Your own E(treatment | x) and E(outcome - offset | x): a number,
            one value per row, a column's name, or a scikit-learn estimator to cross-fit.
        refine: False, the paper's plain forest.
        fraction: The share of rows, or clusters, per tree. Two shares make the trees honest.
        min_size_group: A node is split only if each arm has more rows than this.
        mtry: Covariates tried per node; by default sqrt(p) + 20, at most p.

    The other controls are partykit's, with the paper's values as defaults.
    """

    def __init__(
        self,
        family: str = "gaussian",
        *,
        centering: str = "robinson",
        propensity: Any = None,
        outcome_mean: Any = None,
        refine: bool = False,
        ntree: int = 500,
        fraction: float | Sequence[float] = 0.5,
        replace: bool = False,
        mtry: int | None = None,
        minsplit: int = 2,
        minbucket: int = 14,
        minprob: float = 0.01,
        min_size_group: int | None = 7,
        maxdepth: int | None = None,
        mincriterion: float = 0.0,
        testtype: str = "Univariate",
        teststat: str = "quadratic",
        splittry: int = 2,
        lookahead: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.centering = centering
        self.propensity = propensity
        self.outcome_mean = outcome_mean
        self.refine = refine
        self.ntree = ntree
        self.fraction = fraction
        self.replace = replace
        self.mtry = mtry
        self.minsplit = minsplit
        self.minbucket = minbucket
        self.minprob = minprob
        self.min_size_group = min_size_group
        self.maxdepth = maxdepth
        self.mincriterion = mincriterion
        self.testtype = testtype
        self.teststat = teststat
        self.splittry = splittry
        self.lookahead = lookahead
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        treatment: Any,
        sample_weight: Any = None,
        offset: Any = None,
        clusters: Any = None,
    ) -> Self:
        """`X` is a frame or a matrix; the others hold one value per row."""
        variables = with_offset(variables_from_arrays(X, y, treatment), offset)
        return self._fit(variables, sample_weight, clusters, by_position=not hasattr(X, "columns"))

    def _control(self, n_columns: int) -> TreeControl:
        settings = {name: getattr(self, name) for name in TreeControl.__annotations__}
        mtry = math.isqrt(n_columns) + 20 if self.mtry is None else self.mtry
        return replace(TreeControl(**settings), mtry=mtry)

    def _fit(self, variables: Variables, weights: Any, clusters: Any, by_position: bool) -> Self:
        choice("family", self.family, ["gaussian"])
        choice("centering", self.centering, CENTERINGS)
        if self.refine:
            raise ValueError("refine=True is not available; only the plain forest is.")
        if len(variables.model.terms) > 1 or len(variables.regressors) > 1:
            raise ValueError("Only the treatment and offsets can stand before the bar.")
        seed, sample = as_seed(self.random_state), select_rows(variables, weights, clusters)
        require_variation(numeric(sample.outcome, "A gaussian outcome"), "outcome")
        treatment, n_rows = as_treatment(sample.treatment), len(sample.index)
        rules = self._control(len(sample.columns)).rules(len(sample.columns))
        plan = random_samples(
            n_rows, self.ntree, self.fraction, self.replace, None, sample.clusters
        )
        if self.min_size_group is not None:
            whole_number("min_size_group", self.min_size_group, 0)
        nuisances = predict_nuisances(
            self.centering,
            variables.table,
            sample,
            treatment,
            self.propensity,
            self.outcome_mean,
            child_seed(seed, 0),
            self.n_jobs,
        )
        term, outcome = treatment.values, sample.outcome.values - sample.offset
        if nuisances.propensity is not None:
            term = term - nuisances.propensity
        if nuisances.outcome_mean is not None:
            outcome = outcome - nuisances.outcome_mean
        base = GaussianBase(term[:, None], outcome, sample.weights)
        arms = treatment.values if treatment.is_binary else term
        problem = Problem(
            make_inputs(stacked(sample.columns), unordered_levels(sample.columns)),
            np.ones(n_rows),
            rules,
            arm_rule(arms > arms.mean(), self.min_size_group, needs_two=treatment.is_binary),
        )
        model, streams = base.node_model(False, rules.maximum_type), own_streams(seed, plan.n_trees)
        self.forest_ = grow_forest(problem, model, plan, streams, self.n_jobs)
        self._fits = GaussianFits(base, self.forest_, self.n_jobs)
        standard = (term - term.mean()) / term.std()
        self._spread = WeightedSums(
            self.forest_, np.vander(standard, 3, increasing=True), self.n_jobs
        )
        self._covariates, self._treatment, self._by_position = (
            sample.covariates,
            treatment,
            by_position,
        )
        self.constant_effect_ = float(base.fit()[1])
        self.propensity_, self.outcome_mean_ = nuisances.propensity, nuisances.outcome_mean
        self.scale_ = f"mean difference in {sample.outcome.name}, {treatment.contrast}"
        self.index_, self.n_dropped_ = sample.index, sample.n_dropped
        self.n_features_in_ = len(sample.columns)
        self.n_never_out_of_bag_ = self.forest_.n_never_out_of_bag
        return self

    def _rows(self, X: Any) -> Floats | None:
        check_is_fitted(self)
        if X is None:
            return None
        if self._by_position or not isinstance(X, pd.DataFrame | dict):
            X = named_by_position(X, self._covariates)
        return read_rows(self._covariates, X)

    def _per_row(self, work: Callable[[Ints], Floats], X: Any) -> Floats:
        x = self._rows(X)
        return np.concatenate(self.forest_.at_leaves(work, x, self.n_jobs))

    def _local_variance(self, leaves: Ints) -> Floats:
        """Of the treatment under each target's weights, as a share of its overall variance."""
        total, first, second = self._spread(leaves).T
        total = np.maximum(total, 1e-300)
        return second / total - (first / total) ** 2

    def _effects(self, leaves: Ints) -> Floats:
        identified = self._local_variance(leaves) >= _NOT_IDENTIFIED
        effects = self._fits(leaves)[:, 1]
        return np.where(identified & np.isfinite(effects), effects, self.constant_effect_)

    def predict(self, X: Any = None) -> Floats:
        """The effect at each row of `X`; without it, at the rows used (`index_`), out of bag.

        A row that `identified` marks False gets `constant_effect_`.
        """
        return self._per_row(self._effects, X)

    def identified(self, X: Any = None) -> Bools:
        """False where the treatment hardly varies among a row's neighbours, or it has none."""
        return self._per_row(self._local_variance, X) >= _NOT_IDENTIFIED

    def overlap(self) -> Bools:
        """For each row used: whether rows like it are found in both arms."""
        shares, values = self._per_row(self._local_variance, None), self._treatment.values
        if self.propensity_ is not None and self._treatment.is_binary:
            variance = (self.propensity_ - values.min()) * (values.max() - self.propensity_)
            shares = np.minimum(shares, variance / values.var())
        return shares >= _WEAK_OVERLAP

    def apply(self, X: Any) -> Ints:
        """Rows x trees: the leaf that each row falls in."""
        x = self._rows(X)
        return self.forest_.apply(self.forest_.x if x is None else x, self.n_jobs)

    def forest_weights(self, X: Any = None) -> "csr_array":
        """A sparse matrix of targets x rows used. Without `X`, out of bag."""
        x = self._rows(X)
        return self.forest_.weights(x, self.n_jobs)

    def summary(self) -> Summary:
        effects, n_rows = self.predict(), len(self.index_)
        low, median, high = np.quantile(effects, [0.1, 0.5, 0.9])
        lines = {
            "scale": self.scale_,
            "centring": self.centering,
            "constant effect": f"{self.constant_effect_:.4g}",
            "out-of-bag effects": f"median {median:.4g}; 10% to 90%: {low:.4g} to {high:.4g}",
            "without overlap": f"{n_rows - self.overlap().sum():,} rows",
            "rows": rows_used(n_rows, self.n_dropped_, self.n_never_out_of_bag_),
        }
        return summarise(
            f"Model-based forest ({self.family}, {self.forest_.trees.n_trees} trees)", lines
        )

    def plot(self, ax: "Axes | None" = None) -> "Axes":
        """A histogram of the out-of-bag effects."""
        from pyrfa.plots.effects import plot_effects

        return plot_effects(self, ax)


def effect_forest(
    formula: str, data: Any, *, weights: Any = None, clusters: Any = None, **settings: Any
) -> ModelForest:
    """Fit a `ModelForest`, which takes the `settings`, to "outcome ~ treatment | covariates".

    `weights` and `clusters` are a column's name or one value per row.
    """
    forest = ModelForest(**settings)
    elsewhere = [weights, clusters, forest.propensity, forest.outcome_mean]
    return forest._fit(read_variables(formula, data, True, elsewhere), weights, clusters, False)
