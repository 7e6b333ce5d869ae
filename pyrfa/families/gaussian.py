"""The Gaussian model with the identity link, whose fits need only sums."""

from functools import cached_property

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.families.base import NO_WEIGHT, BaseModel, Estimate, Fits, Observations, Splitting
from pyrfa.families.laws import Law, normal_law
from pyrfa.models.likelihood import CONVERGED
from pyrfa.models.linear import LinearModel, fit_from_moments


class Gaussian(BaseModel):
    has_dispersion = True

    def __init__(self, data: Observations) -> None:
        super().__init__(data)
        self.baseline_names = ["(Intercept)"]
        self.outcome = data.outcome.values - data.offset
        columns = np.column_stack([data.design.matrix, self.outcome])
        self.centres = columns.mean(axis=0)
        self.centred = np.column_stack([np.ones(self.n_rows), columns - self.centres])

    def node_model(self, splitting: Splitting) -> LinearModel:
        regressors = self.data.design.matrix if splitting.r_quirks else self.regressors
        if splitting.maximum_type and not splitting.r_quirks:
            regressors = self.data.design.matrix / self.unit
        columns = np.ascontiguousarray(np.vstack([regressors.T, self.outcome]))
        return LinearModel(columns, self.data.weights, splitting.on_scale)

    @cached_property
    def moments(self) -> Floats:
        """Row-wise products, whose weighted sums `from_moments` turns into fits."""
        first, second = np.tril_indices(self.centred.shape[1])
        products = self.centred[:, first] * self.centred[:, second] * self.data.weights[:, None]
        return np.ascontiguousarray(products)

    def from_moments(self, sums: Floats) -> Fits:
        size = self.centred.shape[1]
        fits = np.empty((len(sums), size))
        fit_from_moments(np.ascontiguousarray(sums), np.empty((size, size)), fits)
        fits[:, 0] += self.centres[-1] - np.nan_to_num(fits[:, 1:-1]) @ self.centres[:-1]
        return Fits(fits[:, :-1], fits[:, -1], np.where(sums[:, 0] > 0, CONVERGED, NO_WEIGHT))

    def estimate(self, rows: Ints | None = None, counts: Floats | None = None) -> Estimate:
        rows = np.arange(self.n_rows) if rows is None else rows
        weights = self.data.weights[rows] * (1 if counts is None else counts)
        gram = self.centred[rows].T @ (self.centred[rows] * weights[:, None])
        fit = self.from_moments(gram[np.tril_indices(len(gram))][None])
        known = ~np.isnan(fit.parameters[0])
        design = np.column_stack([np.ones(len(rows)), self.data.design.matrix[rows]])
        residuals = self.outcome[rows] - design @ np.nan_to_num(fit.parameters[0])
        uncentre = np.eye(len(known))
        uncentre[0, 1:] = -self.centres[:-1]
        inverse = np.zeros_like(uncentre)
        inverse[np.ix_(known, known)] = np.linalg.inv(gram[:-1, :-1][np.ix_(known, known)])
        influence = (weights * residuals)[:, None] * self.centred[rows, :-1] @ inverse @ uncentre.T
        df = float(len(rows) - known.sum()) or np.nan
        covariance = weights @ residuals**2 / df * uncentre @ inverse @ uncentre.T
        return Estimate(fit, covariance, residuals, np.ones(len(rows)), influence, df)

    @cached_property
    def overall(self) -> Estimate:
        return self.estimate()

    def level(self, fits: Fits) -> Floats:
        return fits.parameters[:, 0]

    def law(self, fits: Fits, predictor: Floats, strata: Ints | None = None) -> Law:
        return normal_law(self.level(fits) + predictor, fits.extra)

    def objectives(self, fits: Fits, rows: Ints) -> Floats:
        fitted = self.predictor(fits, self.data.design.matrix[rows], self.level(fits))
        return -((self.outcome[rows] - fitted) ** 2)

    def information_at(self, predictors: Floats) -> Floats:
        return np.ones_like(predictors)
