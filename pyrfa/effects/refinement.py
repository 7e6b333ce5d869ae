"""Refined effects: a trend, and as much of the forest on its residuals as holds out of sample."""

from dataclasses import dataclass, replace

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by_unit
from pyrfa.data.columns import Column
from pyrfa.data.design import Design
from pyrfa.data.partitioned import Sample
from pyrfa.effects.analysis import Analysis
from pyrfa.effects.evidence import Evidence, gather_evidence, propensities
from pyrfa.effects.trend.atoms import additive_atoms
from pyrfa.effects.trend.fitting import FOLDS, Setting, Target, fit_effects, fit_mean
from pyrfa.effects.trend.posterior import sceptical_share
from pyrfa.effects.trend.search import RuleFinder
from pyrfa.effects.trend.trend import Trend
from pyrfa.families.base import Observations
from pyrfa.families.catalogue import find_family
from pyrfa.nuisance.centring import Centres, centred_data
from pyrfa.nuisance.crossfit import assign_folds
from pyrfa.nuisance.learning import clusters_to_hold_out
from pyrfa.trees.forest import Forest, WeightedSums
from pyrfa.trees.streams import Seed, child_seed

# A row's score enters its neighbours' fits and theirs its own, which doubles a sum's variance.
MUTUAL = 2.0
_LEAST_CURVATURE = 0.1
# Variation in the effect that is worth this many parameters usually escapes notice.
_UNSEEN_PARAMETERS = 2.0
# Between two arms, where a lack of events can drive an effect without end.
_AS_GOOD_AS_INFINITE = 10.0


@dataclass(frozen=True)
class Refinement:
    """Effects are the trend plus `shares` (2 x effects) of the forest's two corrections to it.

    `unseen` is a variance beyond the trend's own.
    """

    trend: Trend
    evidence: Evidence
    shares: Floats
    unseen: Floats
    bound: float
    out_of_bag: Floats

    def corrected(self, effects: Floats, corrections: Floats) -> Floats:
        return np.clip(
            effects + (self.shares[:, None] * corrections).sum(axis=0), -self.bound, self.bound
        )


class Corrections:
    """One Newton step under the forest weights: from the trend, and from no trend at all."""

    def __init__(self, forest: Forest, evidence: Evidence, n_jobs: int | None) -> None:
        floored = evidence.curvatures + _LEAST_CURVATURE * evidence.curvatures.mean(axis=0)
        features = np.hstack([evidence.scores, floored * evidence.effects, floored])
        self.sums, self.n_jobs = WeightedSums(forest, features, n_jobs), n_jobs

    def __call__(self, x: Floats | None, trend: Floats) -> Floats:
        """2 x rows x effects. Adding all of the second gives about the plain forest."""
        parts = self.sums.forest.at_leaves(lambda leaves, _: self.sums(leaves), x, self.n_jobs)
        scores, smoothed, curvatures = np.hsplit(np.concatenate(parts), 3)
        return np.array([scores, scores + smoothed - curvatures * trend]) / np.maximum(
            curvatures, 1e-300
        )


def _weigh(corrections: Floats, evidence: Evidence, clusters: Ints | None) -> tuple[Floats, Floats]:
    """For each effect: a share of the better out-of-bag correction, and the variance still unseen."""
    shares, unseen = np.zeros(corrections.shape[::2]), []
    for term, (scores, curvatures) in enumerate(
        zip(evidence.scores.T, evidence.curvatures.T, strict=True)
    ):
        candidates, total = corrections[:, :, term], max(curvatures.sum(), 1e-150)
        information = np.maximum(candidates**2 @ curvatures, 1e-300)
        best = np.argmax(candidates @ scores / np.sqrt(information))
        shares[best, term] = share = sceptical_share(
            sum_by_unit(clusters, scores * candidates[best]), information[best], MUTUAL
        )
        one_parameter = (sum_by_unit(clusters, scores) ** 2).sum() / total**2
        unseen.append(_UNSEEN_PARAMETERS * one_parameter + share * information[best] / total)
    return shares, np.array(unseen)


def _shared_setting(sample: Sample, x: Floats, seed: Seed, n_jobs: int | None) -> Setting:
    atoms = additive_atoms(sample.columns)
    folds = assign_folds(len(x), clusters_to_hold_out(sample), FOLDS, seed)
    return Setting(x, atoms, RuleFinder(atoms, x), sample.clusters, folds, n_jobs)


def _sharpened(analysis: Analysis, setting: Setting, seed: Seed) -> Floats:
    """Our own propensities get a trend too. Their error times the prognosis's is an effect's bias."""
    start, weights = propensities(analysis), analysis.base.data.weights
    if analysis.centres.propensity is None or analysis.centring.given["propensity"] is not None:
        return start
    nothing, found = np.empty((len(start), 0)), []
    for term, (values, rival) in enumerate(zip(analysis.treatment.terms.T, start.T, strict=True)):
        data = Observations(Column("", values), Design([], nothing), np.zeros(len(start)), weights)
        target = Target(find_family("gaussian"), data, rival, nothing, nothing[:1])
        found.append(fit_mean(setting, target, child_seed(seed, term)))
    return analysis.centring.bounded(np.column_stack(found))


def _outcome_target(analysis: Analysis, propensity: Floats) -> Target:
    treatment, centres = analysis.treatment, analysis.centres
    change = propensity - (0 if centres.propensity is None else centres.propensity)
    data = centred_data(analysis.base.data, Centres(None, change, -centres.offset))
    if treatment.arms:
        # In the order in which they occur, which their labels cannot change.
        arms = treatment.terms[np.sort(np.unique(treatment.values, return_index=True)[1])]
    else:
        arms = treatment.values.mean() + treatment.values.std() * np.array([[-1], [1]])
    return Target(
        analysis.family,
        data,
        centres.offset,
        centres.treatment + change,
        arms,
        bool(treatment.arms),
    )


def refine(analysis: Analysis, forest: Forest, seed: Seed, n_jobs: int | None) -> Refinement:
    setting = _shared_setting(analysis.sample, forest.x, child_seed(seed, 0), n_jobs)
    propensity = _sharpened(analysis, setting, child_seed(seed, 1))
    trend, held_out = fit_effects(
        setting, _outcome_target(analysis, propensity), child_seed(seed, 2)
    )
    evidence, clusters = gather_evidence(analysis.treatment, propensity, held_out), setting.clusters
    corrections = Corrections(forest, evidence, n_jobs)(None, evidence.effects)
    bound = (
        _AS_GOOD_AS_INFINITE / np.ptp(analysis.treatment.terms)
        if analysis.needed_rows()
        else np.inf
    )
    found = Refinement(
        trend, evidence, *_weigh(corrections, evidence, clusters), float(bound), evidence.effects
    )
    return replace(found, out_of_bag=found.corrected(evidence.effects, corrections))
