"""What each row says about each effect, beyond a fit that did not see it."""

from dataclasses import dataclass

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.data.roles import Treatment
from pyrfa.effects.analysis import Analysis
from pyrfa.effects.trend.fitting import HeldOut

_LEAST_SHARE = 0.01


@dataclass(frozen=True)
class Evidence:
    """All are rows x effects. Near `effects`, a `score` falls by its `curvature` per unit.

    Scores compare one arm with the reference, and an error in the prognosis does not shift them.
    `information` is the curvature that is expected at the row's covariates, before its weight.
    """

    effects: Floats
    scores: Floats
    curvatures: Floats
    information: Floats

    def at(self, effects: Floats) -> Floats:
        """The scores at other effects."""
        return self.scores - self.curvatures * (effects - self.effects)


def propensities(analysis: Analysis) -> Floats:
    """The expected treatment terms. Without centring, the treatment counts as randomised."""
    terms, given = analysis.treatment.terms, analysis.centres.propensity
    overall = np.average(terms, axis=0, weights=analysis.base.data.weights)
    return np.broadcast_to(overall, terms.shape) if given is None else given


def _arm_shares(others: Floats) -> Floats:
    """Rows x arms: the propensities with the reference arm's, kept away from zero."""
    shares = np.column_stack([1 - others.sum(axis=1), others])
    return np.maximum(shares, _LEAST_SHARE * shares.mean(axis=0))


def gather_evidence(treatment: Treatment, propensity: Floats, held_out: HeldOut) -> Evidence:
    (model, effects), terms = held_out, treatment.terms
    fit, data = model.overall.fit, model.data
    own = (model.predictor(fit, data.design.matrix, data.offset) + model.level(fit))[:, None]
    if treatment.arms:
        reference = own - (terms * effects).sum(axis=1, keepdims=True)
        by_arm = np.maximum(
            model.information_at(np.hstack([reference, reference + effects])), 1e-100
        )
        by_arm = by_arm * _arm_shares(propensity)
        centre = by_arm[:, 1:] / (by_arm[:, 1:] + by_arm[:, :1])
        contrasts = terms * (1 - centre) - (1 - terms.sum(axis=1, keepdims=True)) * centre
        information = centre * by_arm[:, :1]
    else:
        contrasts = terms - propensity
        information = model.information_at(own) * np.mean(contrasts**2)
    residuals, curvatures = (
        (data.weights * values)[:, None]
        for values in (model.overall.residuals, model.overall.curvatures)
    )
    return Evidence(effects, contrasts * residuals, contrasts**2 * curvatures, information)
