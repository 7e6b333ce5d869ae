"""`pyrfa.rfa`: Random Forest Adjustment with stacked residuals and robust inference."""

from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.average.final_stage import conclude
from pyrfa.average.fixed_effects import FixedEffects
from pyrfa.average.groups import (
    GroupEffects,
    GroupTerm,
    fixed_term,
    intercept_only,
    plain_term,
)
from pyrfa.average.inference import check_se_type
from pyrfa.average.random_effects import MixedModel
from pyrfa.average.result import RFAResult
from pyrfa.average.study import OneSided, Study, read_study, require_not_absorbed
from pyrfa.data.columns import Column, is_nested_factor
from pyrfa.data.design import code_term
from pyrfa.nuisance.crossfit import check_learner, cross_fit
from pyrfa.nuisance.features import dense_matrix
from pyrfa.nuisance.stacking import STACK_FOREST, Absorb, Residuals, Stack
from pyrfa.parallel import serial_blas
from pyrfa.trees.sampling import usual_fraction
from pyrfa.trees.streams import Seed, as_seed, child_seed

# With fewer groups than this, holding one out whole costs too much of the data.
_MANY_GROUPS = 20
# The share of the treatment's variance that must lie within groups to compare only within them.
_VARIES_WITHIN = 0.1


def rfa(
    formula: str,
    data: Any,
    *,
    covariates: OneSided | None = None,
    fes_and_res: OneSided | None = None,
    clusters: Any = None,
    weights: Any = None,
    se_type: str | None = None,
    learner: Any = None,
    random_state: Any = None,
    n_jobs: int | None = None,
    **forest: Any,
) -> RFAResult:
    """Estimate a treatment's average effect, adjusted for covariates.

    Args:
        formula: "outcome ~ treatment + covariates", or "outcome ~ treatment" with `covariates`.
        data: A data frame. Rows with missing covariates are kept.
        covariates: A formula such as "~ x1 + x2", or a list of columns.
        fes_and_res: Fixed and random effects, such as "~ year + (1 | school)".
        clusters: A column's name or one label per row. Clusters are held out whole.
        weights: A column's name or one weight per row.
        se_type: "classical", "HC0", "stata", "HC2" (default) or "HC3"; with clusters "CR0",
            "stata" or "CR2" (default).
        learner: A scikit-learn regressor to cross-fit in place of the stack.
        random_state: Fixes every stage, whatever `n_jobs` is.
        n_jobs: Threads; all cores by default.
        **forest: num_trees, mtry, min_node_size, min_bucket, max_depth, replace, sample_fraction
            and importance, as in ranger.
    """
    seed, settings = as_seed(random_state), STACK_FOREST.updated(forest)
    check_learner(learner, forest)
    study = read_study(formula, data, covariates, fes_and_res, clusters, weights)
    error_clusters = _error_clusters(study, se_type)
    clustered = error_clusters is not None
    se_type = check_se_type(se_type or ("CR2" if clustered else "HC2"), clustered)
    columns, held_out = _covariate_columns(study), _held_out_together(study)
    study = _with_nested_factors_fixed(_with_confounding_groups_fixed(study), held_out)
    targets = study.targets
    with serial_blas():
        absorb, absorbed = _absorber(study, columns), None
        if study.groups is not None:
            targets, absorbed = (
                absorb(targets),
                study.groups.leverage(study.row_weights, error_clusters),
            )
            require_not_absorbed(study, *targets.T)
        if learner is None:
            if "sample_fraction" not in forest:
                settings = replace(settings, sample_fraction=usual_fraction(len(targets), held_out))
            stack = Stack(columns, targets, study.weights, held_out, n_jobs, settings, absorb)
            residuals = _stacked_residuals(stack, targets, child_seed(seed, 0))
        else:
            x = dense_matrix(columns)
            fits = [cross_fit(learner, x, t, study.weights, held_out, seed) for t in targets.T]
            residuals = [
                Residuals(values) for values in (targets - absorb(np.column_stack(fits))).T
            ]
        names, last_seed = [column.name for column in columns], child_seed(seed, 1)
        return conclude(
            study, targets, residuals, names, se_type, error_clusters, absorbed, last_seed
        )


def _error_clusters(study: Study, se_type: str | None) -> Ints | None:
    """A random effect says that its rows are dependent, so by default errors cluster on it."""
    if (
        study.clusters is None
        and study.groups
        and study.groups.random
        and se_type in (None, "CR0", "CR2")
    ):
        return study.groups.random[0].codes
    return study.clusters


def _held_out_together(study: Study) -> Ints | None:
    """Removing a group's mean mixes its rows, so one of them would give the others away."""
    if study.clusters is not None or study.groups is None:
        return study.clusters
    finest = max([*study.groups.fixed, *study.groups.random], key=lambda term: term.n_groups)
    return finest.codes if finest.n_groups >= _MANY_GROUPS else None


def _with_confounding_groups_fixed(study: Study) -> Study:
    """Remove a random effect in full if the treatment varies within its groups.

    Shrunken group effects leave part of their confounding in. This is the estimate that a mixed
    model gives once it allows for it (Mundlak 1978).
    """
    if study.groups is None:
        return study
    fixed, treatment = list(study.groups.fixed), study.treatment.values[:, None]
    random: list[GroupTerm] = []
    for term in study.groups.random:
        left = FixedEffects([*fixed, term], study.row_weights)(treatment)
        (fixed if left.var() >= _VARIES_WITHIN * treatment.var() else random).append(term)
    return replace(study, groups=GroupEffects(fixed, random))


def _with_nested_factors_fixed(study: Study, held_out: Ints | None) -> Study:
    """A level that occurs in one cluster only cannot be learnt from the others: absorb it."""
    if held_out is None:
        return study
    groups = study.groups or intercept_only(len(held_out))
    nested = [
        fixed_term([column])
        for column in study.covariates.values()
        if is_nested_factor(column, held_out)
    ]
    return replace(study, groups=replace(groups, fixed=groups.fixed + nested)) if nested else study


def _covariate_columns(study: Study) -> list[Column]:
    """The variables, and any interactions that the formula spells out."""
    columns = list(study.covariates.values())
    for term in study.terms.terms:
        if len(term) > 1:
            design = code_term(term, study.terms, study.covariates)
            columns += map(Column, design.names, design.matrix.T)
    return columns


def _absorber(study: Study, columns: list[Column]) -> Absorb:
    """One linear map that removes group effects from the targets and from their predictions."""
    if study.groups is None:
        return np.asarray
    fixed, random, weights = study.groups.fixed, study.groups.random, study.row_weights
    if not random:
        return FixedEffects(fixed, weights)
    # The variances are those of the outcome, given the treatment and the covariates.
    regressors = np.column_stack([study.treatment.values, dense_matrix(columns)])
    adjusted = [*fixed, plain_term("", regressors - regressors.mean(axis=0))]
    theta = MixedModel(adjusted, random, weights).fit(study.outcome.values)
    return partial(MixedModel(fixed, random, weights).residuals, theta=theta)


def _pilot_effect(ridge: Floats, weights: Floats) -> float:
    """The effect in the partially linear ridge fit that predicts the outcome best."""
    products = np.einsum("frpa,frpb,r->abfp", ridge, ridge, weights).reshape(2, 2, -1)
    slopes = products[0, 1] / np.maximum(products[1, 1], 1e-300)
    return float(slopes[np.argmin(products[0, 0] - slopes * products[0, 1])])


def _stacked_residuals(stack: Stack, targets: Floats, seed: Seed) -> list[Residuals]:
    """Predict the outcome less a pilot effect, then add that effect's share back.

    Errors in predicting the treatment otherwise shrink the estimate in proportion to its size.
    """
    ridge = stack.ridge(targets, child_seed(seed, 0))
    pilot = _pilot_effect(ridge.residuals, stack.weights)
    outcome, treatment = (
        stack.blend(targets @ multiples, ridge.combined(multiples), child_seed(seed, stage))
        for stage, multiples in enumerate(np.array([[1, -pilot], [0, 1]]), start=1)
    )
    return [replace(outcome, values=outcome.values + pilot * treatment.values), treatment]
