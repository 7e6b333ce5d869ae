"""Refined effects: a trend, and as much of the forest on its residuals as holds out of sample."""

from dataclasses import dataclass
from functools import cached_property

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
    """For each effect, `shares` is the forest's part and `unseen` a variance beyond the trend's."""

    trend: Trend
    evidence: Evidence
    shares: Floats
    unseen: Floats
    corrections: Floats  # the forest's at the training rows, out of bag and before `shares`
    bound: float

    def corrected(self, effects: Floats, corrections: Floats) -> Floats:
        return np.clip(effects + self.shares * corrections, -self.bound, self.bound)

    @property
    def out_of_bag(self) -> Floats:
        return self.corrected(self.evidence.effects, self.corrections)


class Corrections:
    """One Newton step from the trend, under the forest weights."""

    def __init__(self, forest: Forest, evidence: Evidence, n_jobs: int | None) -> None:
        self.forest, self.evidence, self.n_jobs = forest, evidence, n_jobs

    @cached_property
    def _sums(self) -> WeightedSums:
        curvatures = self.evidence.curvatures
        floored = curvatures + _LEAST_CURVATURE * curvatures.mean(axis=0)
        return WeightedSums(self.forest, np.hstack([self.evidence.scores, floored]), self.n_jobs)

    def __call__(self, x: Floats | None) -> Floats:
        sums = self._sums

        def work(leaves: Ints, _: slice) -> Floats:
            scores, curvatures = np.hsplit(sums(leaves), 2)
            return scores / np.maximum(curvatures, 1e-300)

        return np.concatenate(self.forest.at_leaves(work, x, self.n_jobs))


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
    corrections = Corrections(forest, evidence, n_jobs)(None)
    scores = sum_by_unit(clusters, evidence.scores * corrections)
    information = (evidence.curvatures * corrections**2).sum(axis=0)
    shares = np.array(
        [sceptical_share(*pair, MUTUAL) for pair in zip(scores.T, information, strict=True)]
    )
    total = np.maximum(evidence.curvatures.sum(axis=0), 1e-150)
    one_parameter = (sum_by_unit(clusters, evidence.scores) ** 2).sum(axis=0) / total**2
    unseen = _UNSEEN_PARAMETERS * one_parameter + shares * information / total
    bound = (
        _AS_GOOD_AS_INFINITE / np.ptp(analysis.treatment.terms)
        if analysis.needed_rows()
        else np.inf
    )
    return Refinement(trend, evidence, shares, unseen, corrections, float(bound))
