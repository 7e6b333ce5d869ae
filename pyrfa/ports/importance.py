"""partykit's `varimp` and `gettree`, for every ported forest."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import choice, proportion, whole_number
from pyrfa.effects.importance import (
    LOG_FLOOR,
    Permutations,
    Scored,
    associated_columns,
    bounded_objectives,
    model_loss,
    response_loss,
)
from pyrfa.families.base import BaseModel, Fits
from pyrfa.models.node import response_features
from pyrfa.parallel import run_batches
from pyrfa.ports.base_models import MODEL4YOU
from pyrfa.ports.model_parties import ModelParties, ModelTree, Specification
from pyrfa.ports.parties import Grown, Parties, Party
from pyrfa.trees.forest import Forest


def gettree(forest: Parties, tree: int = 1) -> Party:
    """One of a forest's trees, numbered from 1."""
    if not isinstance(forest, Parties):
        raise TypeError(f"gettree needs a forest, not {type(forest).__name__}.")
    if whole_number("tree", tree) > forest.plan.n_trees:
        raise ValueError(f"The forest has only {forest.plan.n_trees} trees.")
    return forest.tree(int(tree) - 1)


def _as_model4you(
    forest: Forest, specification: Specification, n_permutations: int, scored: Scored
) -> Permutations:
    """Leaves are refitted on all rows, and a binomial model counts in-bag rows as failures."""
    model, base = specification.model, specification.base

    def objectives(base: BaseModel, fits: Fits, rows: Ints) -> Floats:
        return np.fmax(
            base.objectives(fits, rows), LOG_FLOOR if model.name == "survreg" else -np.inf
        )

    def as_failures(base: BaseModel, fits: Fits, rows: Ints) -> Floats:
        predictor = base.predictor(fits, base.data.design.matrix[rows], base.data.offset[rows])
        return np.log1p(-base.law(fits, predictor).mean())

    inbag_loss = model_loss(base, as_failures) if model.family.name == "binomial" else None
    loss = model_loss(base, objectives)
    return Permutations(
        forest, loss, n_permutations, scored, leaves_see_all=True, inbag_loss=inbag_loss
    )


def _permutations(
    fit: Grown, misclassification: bool, n_permutations: int, OOB: bool
) -> Permutations:
    outcome = fit.sample.outcome
    scored: Scored = "out of bag" if OOB and isinstance(fit, Parties) else "in bag"
    if not isinstance(fit, ModelParties | ModelTree):
        if misclassification and not outcome.levels:
            raise ValueError('risk="misclassification" needs a factor response.')
        classes = outcome.codes if outcome.levels else None
        loss = response_loss(response_features(outcome), classes, misclassification)
        return Permutations(fit.forest, loss, n_permutations, scored, averaged=True)
    if misclassification:
        raise ValueError("A model-based forest's risk is its model's objective.")
    if _is_model4you(fit):
        scored = "all" if scored == "in bag" else scored
        if fit.options.r_quirks and fit.specification.model.name not in ("polr", "coxph"):
            return _as_model4you(fit.forest, fit.specification, n_permutations, scored)
    loss = model_loss(fit.specification.base, bounded_objectives)
    return Permutations(fit.forest, loss, n_permutations, scored)


def _is_model4you(fit: Grown) -> bool:
    return isinstance(fit, ModelParties | ModelTree) and fit.specification.model.name in MODEL4YOU


def varimp(
    object: Grown,
    nperm: int = 1,
    OOB: bool = True,
    risk: str = "loglik",
    conditional: bool = False,
    threshold: float = 0.2,
    *,
    r_seed: Any = None,
    random_state: Any = None,
) -> pd.Series:
    """R's `varimp`: the rise in each tree's risk when a variable's splits are shuffled.

    With `conditional`, rows are shuffled only within the cells that associated variables make.
    """
    if not isinstance(object, Grown):
        raise TypeError(f"varimp needs a ported tree or forest, not {type(object).__name__}.")
    risk = choice("risk", risk, ("loglik", "misclassification"), abbreviated=True)
    work = _permutations(object, risk == "misclassification", whole_number("nperm", nperm), OOB)
    # model4you accepts conditional=TRUE, but then shuffles without conditions.
    if conditional and not (object.options.r_quirks and _is_model4you(object)):
        level = proportion("threshold", threshold, allow_zero=True)
        work = replace(
            work, conditions=associated_columns(object.problem.inputs, object.sample.columns, level)
        )
    n_trees = object.forest.trees.n_trees
    streams = object.streams_for(n_trees, r_seed, random_state)
    n_jobs = object.options.n_jobs if len(streams) == n_trees else 1
    rises = run_batches(
        lambda tree: work.of_tree(tree, streams[tree % len(streams)]), range(n_trees), n_jobs
    )
    table = pd.DataFrame(rises, columns=[covariate.name for covariate in object.sample.covariates])
    # R leaves out the trees that do not use a variable, where its importance is zero.
    return table.mean().dropna() if object.options.r_quirks else table.fillna(0).mean()
