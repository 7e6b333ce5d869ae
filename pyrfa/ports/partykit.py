"""partykit's `ctree` and `cforest`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import choice
from pyrfa.data.columns import Column
from pyrfa.data.formula import Terms
from pyrfa.data.partitioned import Sample, read_variables, select_rows
from pyrfa.models.node import response_features, response_scores
from pyrfa.ports.controls import Options, forest_control, take_options, take_plan, take_problem
from pyrfa.ports.parties import Parties, Party
from pyrfa.trees.control import NO_ARM_RULE, TreeControl
from pyrfa.trees.forest import Forest, WeightedSums
from pyrfa.trees.grower import Problem
from pyrfa.trees.plans import SamplingPlan

MAX_CLASSES = 200


def _read(formula: str, data: Any, weights: Any, keywords: dict[str, Any]) -> Sample:
    variables = read_variables(formula, data, False, [weights])
    sample = select_rows(variables, weights, None, keywords.pop("subset", None))
    outcome = sample.outcome
    if type(outcome) is not Column or sample.model != Terms() or sample.stratifiers:
        raise ValueError(
            'The formula must be "response ~ covariates", with a numeric or factor response.'
        )
    if outcome.kind == "logical":
        return replace(sample, outcome=replace(outcome, kind="factor", levels=("FALSE", "TRUE")))
    if len(outcome.levels) > MAX_CLASSES:
        raise ValueError(f"The response {outcome.name!r} has more than {MAX_CLASSES} classes.")
    return sample


def _prediction(outcome: Column, means: Floats, type: str, index: pd.Index) -> Any:
    if not outcome.levels:
        if type == "prob":
            raise ValueError(
                f'type="prob" needs a factor response, but {outcome.name!r} is numeric.'
            )
        return means[:, 0]
    if type == "prob":
        return pd.DataFrame(means, index=index, columns=list(outcome.levels))
    classes = means.round(12).argmax(axis=1)
    return pd.Categorical.from_codes(classes, outcome.levels, ordered=outcome.kind == "ordered")


class CTree(Party):
    """A conditional inference tree."""

    def __init__(
        self, sample: Sample, problem: Problem, options: Options, forest: Forest | None = None
    ) -> None:
        super().__init__(sample, problem, response_scores(sample.outcome), options, forest)

    def use_trees(self, forest: Forest, fitted: Ints | None = None) -> None:
        super().use_trees(forest, fitted)
        sums = [self._sum_by_leaf(feature) for feature in response_features(self.sample.outcome).T]
        self.leaf_means = pd.DataFrame(np.column_stack(sums), self.leaves).div(self.sizes, axis=0)

    def predict(self, newdata: Any = None, type: str = "response") -> Any:
        """`type` is "response", "prob" or "node"."""
        type = choice("type", type, ("response", "prob", "node"), abbreviated=True)
        if type == "node":
            return self.apply(newdata)
        means = self.leaf_means.to_numpy()[self._positions(newdata)]
        return _prediction(self.sample.outcome, means, type, self.labels(newdata))

    def __repr__(self) -> str:
        levels, means = self.sample.outcome.levels, self.leaf_means
        return self._text(
            lambda node: levels[means.loc[node].argmax()] if levels else f"{means.loc[node, 0]:.4g}"
        )


class CForest(Parties):
    """A conditional random forest."""

    def __init__(
        self, sample: Sample, problem: Problem, plan: SamplingPlan, options: Options
    ) -> None:
        super().__init__(sample, problem, response_scores(sample.outcome), plan, options)

    def use_trees(self, forest: Forest, fitted: Ints | None = None) -> None:
        super().use_trees(forest)
        features = np.column_stack([np.ones(len(forest.x)), response_features(self.sample.outcome)])
        self._sums = WeightedSums(forest, features, self.options.n_jobs)

    def tree(self, index: int) -> CTree:
        problem = self.problem._replace(counts=self._sample_counts(index))
        return CTree(self.sample, problem, self.options, self.forest.only(index))

    def predict(self, newdata: Any = None, type: str = "response", OOB: bool = False) -> Any:
        """`type` is "response", "prob", "weights" or "node".

        A row that no tree gives any weight gets the mean of all rows.
        """
        type = choice("type", type, ("response", "prob", "weights", "node"), abbreviated=True)
        if type == "node":
            return self.apply(newdata)
        if type == "weights":
            return self.weights(newdata, OOB)
        sums = np.vstack(self._at_leaves(lambda leaves, _: self._sums(leaves), newdata, OOB))
        sums[sums[:, 0] == 0] = self._sums.features.mean(axis=0)
        return _prediction(
            self.sample.outcome, sums[:, 1:] / sums[:, :1], type, self.labels(newdata)
        )


def ctree(formula: str, data: Any, *, weights: Any = None, **keywords: Any) -> CTree:
    """R's `ctree` for a numeric or factor response. `weights` are case weights.

    The keywords are `ctree_control`'s settings, and r_quirks, r_seed, random_state and n_jobs.
    """
    options, sample = take_options(keywords), _read(formula, data, weights, keywords)
    problem = take_problem(
        sample, sample.weights, NO_ARM_RULE, TreeControl(), options, keywords, exact_scores=True
    )
    return CTree(sample, problem, options)


def cforest(formula: str, data: Any, *, weights: Any = None, **keywords: Any) -> CForest:
    """R's `cforest`. `weights` are sampling probabilities or, as a matrix, the same as `inbag`.

    The keywords are those of `ctree`, and ntree, fraction, replace (or perturb) and inbag.
    """
    if np.ndim(weights) == 2:
        weights, keywords["inbag"] = None, weights
    options, sample = take_options(keywords), _read(formula, data, weights, keywords)
    plan, control = take_plan(sample, options, keywords), forest_control(len(sample.columns), False)
    problem = take_problem(sample, None, NO_ARM_RULE, control, options, keywords, exact_scores=True)
    return CForest(sample, problem, plan, options)
