"""model4you's `pmtree`, `pmforest`, `pmodel` and `pmtest`."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import whole_number
from pyrfa.data.columns import Column
from pyrfa.data.partitioned import Sample, read_variables, select_rows
from pyrfa.data.roles import require_variation
from pyrfa.effects.bootstrap import HeterogeneityTest, bootstrap_test, gain
from pyrfa.families.base import Splitting
from pyrfa.parallel import serial_blas
from pyrfa.ports.base_models import MODEL4YOU, take_model
from pyrfa.ports.controls import (
    Options,
    forest_control,
    take_arm_rule,
    take_options,
    take_plan,
    take_problem,
)
from pyrfa.ports.model_parties import ModelParties, ModelTree, Specification
from pyrfa.trees.control import ArmRule, TreeControl


def _read(
    formula: str, data: Any, model: str, weights: Any, options: Options, keywords: dict[str, Any]
) -> tuple[Sample, Specification, ArmRule]:
    r_model = take_model(model, MODEL4YOU, keywords)
    variables = read_variables(formula, data, True, [weights])
    sample = select_rows(variables, weights, None, keywords.pop("subset", None), options.r_quirks)
    require_variation(sample.treatment, "treatment")
    base = r_model.family.model(r_model.observations(sample))
    splitting = Splitting(on_scale=model in ("polr", "survreg"), as_r=True)
    arms = take_arm_rule(sample, model != "coxph", options, keywords)
    return sample, Specification(r_model, base, splitting), arms


def pmtree(
    formula: str, data: Any, model: str = "lm", *, weights: Any = None, **keywords: Any
) -> ModelTree:
    """R's `pmtree`, for "outcome ~ treatment | covariates". `model` is lm, glm, polr, coxph or survreg.

    The keywords are the model's (family and link, method, dist), those of `ctree`, and
    `min_size_group`: a node's fit fails unless each arm has more rows than that.
    """
    options = take_options(keywords)
    sample, specification, arms = _read(formula, data, model, weights, options, keywords)
    problem = take_problem(sample, sample.weights, arms, TreeControl(), options, keywords)
    return ModelTree(sample, problem, specification, options)


def pmforest(
    formula: str, data: Any, model: str = "lm", *, weights: Any = None, **keywords: Any
) -> ModelParties:
    """R's `pmforest`. The keywords are those of `pmtree` and `cforest`, as are the `weights`."""
    options = take_options(keywords)
    sample, specification, arms = _read(formula, data, model, weights, options, keywords)
    plan, control = take_plan(sample, options, keywords), forest_control(len(sample.columns), True)
    problem = take_problem(sample, None, arms, control, options, keywords)
    return ModelParties(sample, problem, specification, plan, options)


class PersonalisedModel:
    """The base model under one target's forest weights, as `pmodel` hands it to `fun`."""

    def __init__(
        self, specification: Specification, labels: pd.Index, rows: Ints, weights: Floats
    ) -> None:
        base, model = specification.base, specification.model
        estimate = base.estimate(rows, weights) if len(rows) else base.overall
        self.weights = pd.Series(weights, labels[rows])
        self.coef = specification.table(estimate.fit, None).iloc[0]
        covariance = model.covariance(base, estimate.fit.parameters[0], estimate.covariance)
        self.vcov = pd.DataFrame(covariance, self.coef.index, self.coef.index)
        self.parameters = pd.Series(estimate.fit.parameters[0], base.names)
        self.objfun = float(
            weights @ base.objectives(estimate.fit.without_curves().take(np.zeros_like(rows)), rows)
        )


def pmodel(
    x: ModelParties | ModelTree,
    newdata: Any = None,
    OOB: bool = True,
    fun: Callable[[PersonalisedModel], Any] | None = None,
) -> Any:
    """Each row's personalised coefficients. Without `newdata`: the rows used, by default out of bag.

    As in R, a row without any weight gets the base model's, and an aliased coefficient is NaN.
    With `fun`, the result is its value for each row's model: a table if those are numbers.
    """
    if not isinstance(x, ModelParties | ModelTree):
        raise TypeError(f"pmodel needs a model-based tree or forest, not {type(x).__name__}.")
    if fun is None:
        return x.specification.table(x.fits(newdata, OOB), x.labels(newdata))
    columns = x.weights(newdata, OOB).T
    pairs = zip(
        np.split(columns.indices, columns.indptr[1:-1]),
        np.split(columns.data, columns.indptr[1:-1]),
        strict=True,
    )
    with serial_blas():
        values = [fun(PersonalisedModel(x.specification, x.sample.index, *pair)) for pair in pairs]
    if all(np.ndim(value) <= 1 and np.asarray(value).dtype.kind in "fiub" for value in values):
        return pd.DataFrame([pd.Series(value) for value in values]).set_axis(x.labels(newdata))
    return values


def pmtest(
    forest: ModelParties, B: int = 100, *, r_seed: Any = None, random_state: Any = None
) -> HeterogeneityTest:
    """R's `pmtest`: do the out-of-bag personalised models fit better than the base model?

    The forest is grown again on each of `B` outcomes simulated from the base model.
    """
    if not isinstance(forest, ModelParties):
        raise TypeError(f"pmtest needs a model-based forest, not {type(forest).__name__}.")
    specification, base, n_draws = (
        forest.specification,
        forest.specification.base,
        whole_number("B", B),
    )
    statistic = gain(base, forest.fits(OOB=True))
    streams = forest.streams_for(1 + n_draws * forest.plan.n_trees, r_seed, random_state)
    batches = iter(np.split(streams[1:], n_draws) if len(streams) > 1 else [streams] * n_draws)

    def gain_of(outcome: Column) -> float:
        model = specification.model.family.model(replace(base.data, outcome=outcome))
        again = type(forest)(
            forest.sample,
            forest.problem,
            replace(specification, base=model),
            forest.plan,
            forest.options,
            next(batches),
        )
        return gain(model, again.fits(OOB=True))

    return bootstrap_test(base, statistic, gain_of, n_draws, streams[0])
