"""Estimating what a centring strategy needs, out of sample."""

from dataclasses import replace
from functools import cached_property
from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import is_nested_factor
from pyrfa.data.partitioned import Sample
from pyrfa.data.table import Table
from pyrfa.families.base import Observations
from pyrfa.families.catalogue import Family
from pyrfa.nuisance.centring import Centres, Centring, centred_data
from pyrfa.nuisance.crossfit import cross_fit, require_learner
from pyrfa.nuisance.features import dense_matrix
from pyrfa.nuisance.given import is_estimator, read_predictor, read_propensity
from pyrfa.nuisance.overlap import each_arm, require_no_separation, require_variation_left
from pyrfa.nuisance.prognosis import (
    Learn,
    learn_effects,
    learn_prognosis,
    learnt,
    model_given,
)
from pyrfa.nuisance.stacking import STACK_FOREST, Residuals, Stack
from pyrfa.trees.sampling import usual_fraction
from pyrfa.trees.streams import Seed, child_seed

# Our forests are kept with the fit, so their leaves grow with the data to bound their size.
_NODES_PER_TREE = 400


def clusters_to_hold_out(sample: Sample) -> Ints | None:
    """None if a factor is nested in them: rows are then held out, or it could not be learnt."""
    clusters = sample.clusters
    if clusters is None or any(is_nested_factor(column, clusters) for column in sample.columns):
        return None
    return clusters


class Learners:
    """Out-of-sample predictions from the covariates: by our stack, or by a user's estimator."""

    def __init__(self, sample: Sample, screening: Floats, seed: Seed, n_jobs: int | None) -> None:
        self.sample, self.screening, self.seed, self.n_jobs = sample, screening, seed, n_jobs
        self.clusters = clusters_to_hold_out(sample)

    @cached_property
    def stack(self) -> Stack:
        n_rows = len(self.screening)
        fraction = usual_fraction(n_rows, self.clusters)
        node_size = max(STACK_FOREST.min_node_size, int(2 * fraction * n_rows) // _NODES_PER_TREE)
        # Larger leaves are less noisy, so fewer trees will do.
        n_trees = round(STACK_FOREST.num_trees * (2 * fraction) ** 0.5)
        settings = replace(
            STACK_FOREST,
            num_trees=n_trees,
            min_node_size=node_size,
            min_bucket=2,
            sample_fraction=fraction,
        )
        return Stack(
            self.sample.columns,
            self.screening,
            None,
            self.clusters,
            self.n_jobs,
            settings,
            keep=True,
        )

    def learner(self, estimator: Any, stage: int) -> Learn:
        seed = child_seed(self.seed, stage)

        def learn(target: Floats, weights: Floats | None, in_full: bool) -> Residuals:
            if estimator is None:
                return self.stack.reweighted(weights).residuals(target[:, None], seed, in_full)[0]
            x = dense_matrix(self.sample.columns)
            return Residuals(target - cross_fit(estimator, x, target, weights, self.clusters, seed))

        return learn


def _check_sources(centring: Centring) -> None:
    if centring.strategy.startswith("gao") and not centring.treatment.arms:
        raise ValueError(
            f"centering={centring.strategy!r} needs arms, but the treatment is a dose."
        )
    for name, given in centring.given.items():
        if given is not None and name not in centring.needs:
            raise ValueError(f"{name} is not used with centering={centring.strategy!r}.")
        if is_estimator(given):
            require_learner(given, name)
    if hasattr(centring.given["linear_predictor"], "predict_proba"):
        raise TypeError("linear_predictor must be a regressor, as it learns the predictor's scale.")


def _find_propensity(
    centring: Centring, given: Floats | None, sample: Sample, learners: Learners
) -> Floats:
    arms = each_arm(centring.treatment)
    if given is None:
        for stage, arm in enumerate(arms, start=2):
            learn = learners.learner(centring.given["propensity"], stage)
            centring.propensities.append(
                learnt(arm.values, learn(arm.values, sample.weights, True))
            )
        given = np.column_stack([model.values for model in centring.propensities])
    for arm, values in zip(arms, given.T, strict=True):
        require_variation_left(arm, arm.values, arm.values - values, sample.columns)
    return centring.bounded(given)


def _fit_pilot(centring: Centring, family: Family, data: Observations, by_arm: Floats) -> None:
    """The baseline that belongs to the arms' predictors. Further terms enter at their mean."""
    n_terms, own_arm = by_arm.shape[1] - 1, centring.treatment.values.astype(np.intp)
    centring.pilot = pilot = model_given(family, data, by_arm[np.arange(len(own_arm)), own_arm])
    slopes = np.nan_to_num(pilot.slopes(pilot.overall.fit)[0, n_terms:])
    centring.pilot_shift = float(np.mean(data.design.matrix[:, n_terms:] @ slopes + data.offset))


def fit_centring(
    centring: Centring,
    table: Table,
    sample: Sample,
    family: Family,
    data: Observations,
    seed: Seed,
    n_jobs: int | None,
) -> Centres:
    """Fill in the centring's models, and return its values at the training rows, out of sample."""
    treatment, terms = centring.treatment, centring.treatment.terms
    _check_sources(centring)
    propensity, predictor = (
        None if given is None or is_estimator(given) else read(given, table, sample.keep, treatment)
        for given, read in zip(
            centring.given.values(), (read_propensity, read_predictor), strict=True
        )
    )
    for arm in each_arm(treatment):
        require_no_separation(arm, sample.columns)
    if not centring.needs:
        return Centres(None, np.zeros(terms.shape), np.zeros(len(terms)))
    learners = Learners(sample, np.column_stack([terms, data.outcome.values]), seed, n_jobs)
    propensity = _find_propensity(centring, propensity, sample, learners)
    data = centred_data(data, Centres(propensity, propensity, np.zeros(len(terms))))
    if "linear_predictor" in centring.needs and predictor is None:
        learn = learners.learner(centring.given["linear_predictor"], 0)
        centring.prognosis = learn_prognosis(family, data, terms.shape[1], learn)
        predictor = centring.prognosis.values[:, None]
    effects = np.zeros(terms.shape[1])
    if predictor is not None and centring.strategy.startswith("gao"):
        model = model_given(family, data, predictor.mean(axis=1))
        centring.constant_effects = effects = np.nan_to_num(
            model.slopes(model.overall.fit)[0, : len(effects)]
        )
        if centring.given["linear_predictor"] is None:
            centring.effects = learn_effects(model, terms.shape[1], learners.learner(None, 1))
            effects = np.column_stack([effect.values for effect in centring.effects])
        _fit_pilot(centring, family, data, centring.by_arm(propensity, predictor, effects))
    return centring.combine(propensity, predictor, effects)
