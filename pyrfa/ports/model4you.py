"""model4you's `pmtree`, `pmforest` and `pmodel`."""

from typing import Any

import numpy as np
import pandas as pd

from pyrfa.data.checks import choice
from pyrfa.data.design import model_matrix
from pyrfa.data.partitioned import Sample, read_variables, select_rows
from pyrfa.data.roles import require_variation
from pyrfa.data.table import numeric
from pyrfa.effects.gaussian import GaussianBase, GaussianFits
from pyrfa.ports.controls import Options, forest_control, take_options, take_plan, take_problem
from pyrfa.ports.parties import Parties, Party
from pyrfa.trees.control import ArmRule, TreeControl, arm_rule
from pyrfa.trees.grower import Problem
from pyrfa.trees.plans import SamplingPlan


def _read(formula: str, data: Any, model: str, weights: Any, options: Options) -> Sample:
    choice("model", model, ["lm"])
    variables = read_variables(formula, data, True, [weights])
    sample = select_rows(variables, weights, complete_only=options.r_quirks)
    numeric(sample.outcome, "The outcome of lm")
    require_variation(sample.treatment, "treatment")
    return sample


def _base_model(sample: Sample) -> tuple[GaussianBase, list[str]]:
    design = model_matrix(sample.model, sample.regressors)
    base = GaussianBase(design.matrix, sample.outcome.values - sample.offset, None)
    return base, ["(Intercept)", *design.names]


def _arms(sample: Sample, min_size_group: int | None, options: Options) -> ArmRule:
    """R cannot fit a factor with one level, but drops a constant number's column."""
    treatment = sample.treatment
    if treatment.has_levels:
        return arm_rule(treatment.codes, min_size_group, needs_two=True)
    positive = treatment.values > 0
    if min_size_group is not None and np.ptp(positive * 1) == 0 and not options.r_quirks:
        raise ValueError(
            f"min_size_group takes the arms as {treatment.name} > 0 and <= 0, but one is empty. "
            "Centre the treatment, or make it a factor."
        )
    return arm_rule(positive, min_size_group, needs_two=False, ignores_empty=options.r_quirks)


class PMTree(Party):
    """A model-based tree."""

    def __init__(self, sample: Sample, problem: Problem, options: Options) -> None:
        base, names = _base_model(sample)
        model = base.node_model(options.r_quirks, problem.rules.maximum_type)
        super().__init__(sample, problem, model, options)
        present, groups = np.unique(self.apply(), return_inverse=True)
        fits = pd.DataFrame(base.fit_groups(groups, problem.counts), present, names)
        self._coefficients = fits.reindex(self.leaves)

    def coef(self) -> pd.DataFrame:
        """One row of coefficients per terminal node."""
        return self._coefficients.copy()

    def coefficients(self, newdata: Any, OOB: bool) -> pd.DataFrame:
        return self._coefficients.loc[self.apply(newdata)].set_axis(self._index(newdata))

    def __repr__(self) -> str:
        rows = self._coefficients
        return self._text(lambda node: ", ".join(f"{k} {v:.4g}" for k, v in rows.loc[node].items()))


class PMForest(Parties):
    """A model-based forest."""

    def __init__(
        self, sample: Sample, problem: Problem, plan: SamplingPlan, options: Options
    ) -> None:
        self._base, self._names = _base_model(sample)
        model = self._base.node_model(options.r_quirks, problem.rules.maximum_type)
        super().__init__(sample, problem, model, plan, options)
        self._fits = GaussianFits(self._base, self.forest, options.n_jobs)

    def coefficients(self, newdata: Any, OOB: bool) -> pd.DataFrame:
        fits = self._at_leaves(self._fits, newdata, OOB)
        without_weight = np.isnan(fits).all(axis=1)
        if without_weight.any():
            fits[without_weight] = self._base.fit()
        return pd.DataFrame(fits, self._index(newdata), self._names)


def pmtree(
    formula: str,
    data: Any,
    model: str = "lm",
    *,
    weights: Any = None,
    min_size_group: int | None = None,
    **keywords: Any,
) -> PMTree:
    """R's `pmtree`, for "outcome ~ treatment | covariates". The keywords are those of `ctree`.

    With `min_size_group`, a node's fit fails unless each arm has more rows than that.
    """
    options = take_options(keywords)
    sample = _read(formula, data, model, weights, options)
    arms = _arms(sample, min_size_group, options)
    problem = take_problem(sample, sample.weights, arms, TreeControl(), options, keywords)
    return PMTree(sample, problem, options)


def pmforest(
    formula: str,
    data: Any,
    model: str = "lm",
    *,
    weights: Any = None,
    min_size_group: int | None = None,
    **keywords: Any,
) -> PMForest:
    """R's `pmforest`. The keywords, and `weights`, are those of `cforest`."""
    options = take_options(keywords)
    sample = _read(formula, data, model, weights, options)
    plan, control = take_plan(sample, options, keywords), forest_control(len(sample.columns), True)
    arms = _arms(sample, min_size_group, options)
    return PMForest(
        sample, take_problem(sample, None, arms, control, options, keywords), plan, options
    )


def pmodel(x: PMForest | PMTree, newdata: Any = None, OOB: bool = True) -> pd.DataFrame:
    """Each row's personalised coefficients. Without `newdata`: the rows used, by default out of bag.

    As in R, a row without any weight gets the base model's, and an aliased coefficient is NaN.
    """
    if not isinstance(x, PMForest | PMTree):
        raise TypeError(f"pmodel needs a pmforest or a pmtree, not {type(x).__name__}.")
    return x.coefficients(newdata, OOB)
