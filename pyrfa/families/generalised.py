"""Binomial, Poisson, quasi-Poisson and log-link Gaussian models."""

import numpy as np
from scipy.linalg import block_diag
from scipy.special import xlogy

from pyrfa.arrays import Floats, Ints
from pyrfa.data.outcomes import Proportion
from pyrfa.families.base import Fits, Observations, Splitting
from pyrfa.families.iterative import Iterative
from pyrfa.families.laws import ERRORS, Law, MeanOnly, binomial_law, normal_law, poisson_law
from pyrfa.models.fitted import FittedModel
from pyrfa.models.glm import LOG_GAUSSIAN, POISSON, QUASI_POISSON, Glm, glm_solver
from pyrfa.models.shift import Shift


def glm_likelihood(
    kind: int, y: Floats, regressors: Floats, offset: Floats, weights: Floats
) -> Glm:
    saturated = np.zeros(len(y))
    if kind != LOG_GAUSSIAN:
        saturated = xlogy(y, y) + (xlogy(1 - y, 1 - y) if kind < POISSON else -y)
    columns = np.ascontiguousarray(np.vstack([np.ones(len(y)), regressors.T]))
    return Glm(Shift(columns, np.array(offset), np.array(weights)), kind, np.array(y), saturated)


class Generalised(Iterative):
    def __init__(self, data: Observations, kind: int) -> None:
        super().__init__(data)
        self.kind, self.has_dispersion, y = kind, kind > POISSON, data.outcome.values
        weights = data.weights * (
            data.outcome.trials if isinstance(data.outcome, Proportion) else 1
        )
        self.baseline_names = ["(Intercept)"]
        self.likelihood = glm_likelihood(kind, y, self.regressors, data.offset, weights)
        self.first_guess = np.zeros(len(self.names))
        self.to_natural = self.slope_map(np.ones((1, 1)), np.ones(1))
        self.solver = glm_solver(len(self.names))
        if kind == LOG_GAUSSIAN:
            self.residual_unit = float(y.std() * np.abs(y).mean())
            self.solver = glm_solver(len(self.names), floor=0.05 * float(y.var()))
        self.score_parameters = self.to_natural
        if self.has_dispersion:
            self.score_parameters = block_diag(self.to_natural, 1.0)

    def chosen_scores(self, splitting: Splitting) -> Floats:
        return np.eye(len(self.score_parameters))[: len(self.names) + splitting.on_scale]

    def node_model(self, splitting: Splitting) -> FittedModel:
        model = super().node_model(splitting)
        if splitting.on_scale:
            model.score_map[:, -1] *= self.residual_unit
        return model

    def level(self, fits: Fits) -> Floats:
        return fits.parameters[:, 0]

    def law(self, fits: Fits, predictor: Floats, strata: Ints | None = None) -> Law:
        predictor = predictor + self.level(fits)
        if self.kind < POISSON:
            return binomial_law(ERRORS[self.kind].cdf(predictor))
        mean = np.exp(np.minimum(predictor, 700))
        if self.kind == LOG_GAUSSIAN:
            return normal_law(mean, fits.extra)
        return MeanOnly(mean) if self.kind == QUASI_POISSON else poisson_law(mean)

    def information_at(self, predictors: Floats) -> Floats:
        """The predictors include the intercept."""
        if self.kind >= POISSON:
            return np.exp(predictors * (2 if self.kind == LOG_GAUSSIAN else 1))
        error = ERRORS[self.kind]
        return np.exp(
            2 * error.logpdf(predictors) - error.logcdf(predictors) - error.logsf(predictors)
        )
