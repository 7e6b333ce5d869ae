"""Out-of-sample linear predictors for any family.

Near a fit, every likelihood is a weighted least-squares problem in a working response. A few rounds
of predicting that response out of sample are Newton's method with a learner as its model. All arms
enter one model, so they share one baseline.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.data.design import Design
from pyrfa.families.base import BaseModel, Observations
from pyrfa.families.catalogue import Family
from pyrfa.nuisance.stacking import Predictor, Residuals

_ROUNDS = 3
_MAX_STRETCH = 1.5
# A row with almost no information has a huge working response; this share of the mean is the least.
_LEAST_CURVATURE = 0.05
_LEAST_CONTRAST = 0.01

# From a target, its weights and whether this is the last round.
Learn = Callable[[Floats, Floats | None, bool], Residuals]


@dataclass(frozen=True)
class Learnt:
    """Out-of-sample `values` at the training rows, and `shift + stretch * predictor` at new ones."""

    values: Floats
    predictor: Predictor | None
    shift: float = 0.0
    stretch: float = 1.0

    def moved(self, shift: float = 0.0, stretch: float = 1.0) -> "Learnt":
        return Learnt(
            shift + stretch * self.values,
            self.predictor,
            shift + stretch * self.shift,
            stretch * self.stretch,
        )

    def __call__(self, x: Floats) -> Floats:
        assert self.predictor is not None
        return self.shift + self.stretch * self.predictor(x)


def learnt(target: Floats, residuals: Residuals) -> Learnt:
    return Learnt(target - residuals.values, residuals.predictor)


def working_steps(model: BaseModel) -> tuple[Floats, Floats]:
    """Each row's Newton step in its own predictor, and the weight that the step deserves."""
    curvatures = np.maximum(
        model.overall.curvatures, _LEAST_CURVATURE * model.overall.curvatures.mean()
    )
    return model.overall.residuals / curvatures, curvatures * model.data.weights


def best_multiple(family: Family, data: Observations, predictor: Floats) -> float:
    """The predictor's best multiple. It halts an overshoot, and undoes some of the shrinkage."""
    design = Design([*data.design.names, ""], np.column_stack([data.design.matrix, predictor]))
    slope = family.model(replace(data, design=design)).overall.fit.parameters[0, -1]
    return float(np.clip(np.nan_to_num(slope), 0, _MAX_STRETCH))


def model_given(family: Family, data: Observations, predictor: Floats) -> BaseModel:
    return family.model(replace(data, offset=data.offset + predictor))


def learn_prognosis(family: Family, data: Observations, n_effects: int, learn: Learn) -> Learnt:
    """The predictor at the mean treatment. `data` has the centred treatment as its first terms."""
    is_linear = family.link == "identity"
    n_rounds = 1 if is_linear and len(data.design.names) == n_effects else _ROUNDS
    prognosis = Learnt(np.zeros(len(data.offset)), None)
    for round_ in range(1, n_rounds + 1):
        steps, weights = working_steps(model_given(family, data, prognosis.values))
        target = prognosis.values + steps
        prognosis = learnt(
            target, learn(target, weights if np.ptp(weights) else None, round_ == n_rounds)
        )
        if not is_linear:
            prognosis = prognosis.moved(stretch=best_multiple(family, data, prognosis.values))
    model = model_given(family, data, prognosis.values)
    return prognosis.moved(shift=float(model.level(model.overall.fit)[0]))


def learn_effects(model: BaseModel, n_effects: int, learn: Learn) -> list[Learnt]:
    """A first, smooth estimate of each effect. `model` has the prognosis in its offset."""
    steps, weights = working_steps(model)
    effects = []
    for term in range(n_effects):
        centred = model.data.design.matrix[:, term]
        centred = np.copysign(np.maximum(np.abs(centred), _LEAST_CONTRAST), centred)
        constant = float(np.nan_to_num(model.slopes(model.overall.fit)[0, term]))
        target = steps / centred
        effects.append(learnt(target, learn(target, weights * centred**2, False)).moved(constant))
    return effects
