"""Random Forest Adjustment as the R package does it: one forest for each of the two residuals."""

from dataclasses import replace
from typing import Any

from pyrfa.arrays import Floats
from pyrfa.average.final_stage import BOOTSTRAP, conclude
from pyrfa.average.fixed_effects import FixedEffects
from pyrfa.average.random_effects import MixedModel
from pyrfa.average.result import RFAResult
from pyrfa.average.study import Study, require_not_absorbed
from pyrfa.data.covariates import stacked, unordered_levels
from pyrfa.data.design import model_matrix
from pyrfa.nuisance.crossfit import cross_fit
from pyrfa.nuisance.features import dense_matrix
from pyrfa.nuisance.stacking import Residuals
from pyrfa.parallel import serial_blas
from pyrfa.trees.regression_forest import RegressionSettings, find_patterns, out_of_bag_forest
from pyrfa.trees.regression_grower import Patterns
from pyrfa.trees.streams import Seed, child_seed


def _forest_residuals(
    study: Study,
    patterns: Patterns,
    targets: Floats,
    settings: RegressionSettings,
    seed: Seed,
    n_jobs: int | None,
) -> list[Residuals]:
    residuals = []
    for stage, target in enumerate(targets.T):
        forest = out_of_bag_forest(
            patterns,
            target,
            settings,
            child_seed(seed, stage),
            n_jobs,
            weights=study.weights,
            probabilities=study.probabilities,
            # randomForest centres the outcome and gives an absent level the mean zero.
            absent_outcome=float(target.mean()),
        )
        residuals.append(Residuals(target - forest.predictions, forest.importance))
    return residuals


def _learner_residuals(
    study: Study, learner: Any, x: Floats, targets: Floats, seed: Seed
) -> list[Residuals]:
    return [Residuals(t - cross_fit(learner, x, t, study.weights, None, seed)) for t in targets.T]


def adjust_with_whole_factors(
    study: Study, settings: RegressionSettings, learner: Any, seed: Seed, n_jobs: int | None
) -> RFAResult:
    """The version of January 2020: randomForest's trees and a residual bootstrap."""
    columns, targets = list(study.covariates.values()), study.targets
    if learner is None:
        patterns = find_patterns(stacked(columns), unordered_levels(columns))
        settings = replace(settings, mtry=settings.mtry or max(len(columns) // 3, 1))
        residuals = _forest_residuals(study, patterns, targets, settings, seed, n_jobs)
    else:
        residuals = _learner_residuals(study, learner, dense_matrix(columns), targets, seed)
    names = [column.name for column in columns]
    with serial_blas():
        return conclude(
            study, targets, residuals, names, BOOTSTRAP, None, None, child_seed(seed, 2)
        )


def without_group_effects(study: Study, design: Floats) -> tuple[Floats, Floats]:
    """The outcome and the treatment, and the design."""
    if study.groups is None:
        return study.targets, design
    fixed, random, weights = study.groups.fixed, study.groups.random, study.row_weights
    remove = MixedModel(fixed, random, weights) if random else FixedEffects(fixed, weights)
    with serial_blas():
        targets = remove(study.targets)
        require_not_absorbed(study, *targets.T)
        return targets, remove(design)


def adjust_with_model_matrix(
    study: Study,
    settings: RegressionSettings,
    learner: Any,
    se_type: str,
    seed: Seed,
    n_jobs: int | None,
) -> RFAResult:
    """Version 0.2: group effects removed column by column, ranger's trees, estimatr's errors."""
    design = model_matrix(study.terms, study.covariates)
    if not design.names:
        raise ValueError("Every covariate is a factor with one level; one must vary.")
    targets, matrix = without_group_effects(study, design.matrix)
    design = replace(design, matrix=matrix)
    if learner is None:
        patterns = find_patterns(design.matrix)
        residuals = _forest_residuals(study, patterns, targets, settings, seed, n_jobs)
    else:
        residuals = _learner_residuals(study, learner, design.matrix, targets, seed)
    with serial_blas():
        last_seed = child_seed(seed, 2)
        fit = conclude(
            study, targets, residuals, design.names, se_type, study.clusters, None, last_seed
        )
    return replace(fit, design=design)
