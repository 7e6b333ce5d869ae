"""What the base models share that are fitted by the Newton solver."""

from abc import abstractmethod
from functools import cached_property
from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.families.base import BaseModel, Estimate, Fits, Splitting, score_map
from pyrfa.models.fitted import FittedModel
from pyrfa.models.likelihood import HELD, Solver, fill_scores, fit_rows
from pyrfa.models.shift import CURVATURE, SLOPE, WEIGHT

# Residuals below this, in a model's own unit, mean that a node is fitted perfectly.
_PERFECT = 1e-6


class Iterative(BaseModel):
    """Subclasses set these attributes.

    `to_natural` maps the solver's parameters to the named ones. `score_parameters` does so for the
    parameters that the likelihood's scores belong to, which can be more. `direction` is the sign
    with which the named predictor enters the likelihood's shift.
    """

    likelihood: Any
    solver: Solver
    first_guess: Floats
    to_natural: Floats
    score_parameters: Floats
    direction = 1.0
    residual_unit = 1.0

    def slope_map(self, baseline: Floats, shift_of_baseline: Floats) -> Floats:
        """From (baseline, slopes of the scaled regressors) to the named parameters."""
        corner = -np.outer(shift_of_baseline, self.origin / self.unit)
        lower = np.zeros((len(self.unit), len(baseline)))
        return np.block([[baseline, corner], [lower, np.diag(1 / self.unit)]])

    @abstractmethod
    def chosen_scores(self, splitting: Splitting) -> Floats:
        """One row for each score to split on, over those of `score_parameters`' named side."""

    def node_model(self, splitting: Splitting) -> FittedModel:
        natural = np.linalg.inv(self.score_parameters).T
        scores = np.ascontiguousarray(score_map(natural, self.chosen_scores(splitting), splitting))
        negligible = _PERFECT * self.residual_unit
        return FittedModel(self.likelihood, self.solver, scores, self.start, negligible, False, 0)

    @property
    def local_solver(self) -> Solver:
        """For the many fits under forest weights."""
        return self.solver

    def to_fits(self, raw: Floats, status: Ints, curves: Floats) -> Fits:
        """From the solver's rows: its parameters, then the by-product."""
        parameters = np.nan_to_num(raw[:, :-1]) @ self.to_natural.T
        parameters[np.isnan(raw[:, :-1])] = np.nan
        return Fits(parameters, raw[:, -1], status, curves)

    def solve(self, rows: Ints, counts: Floats, start: Floats) -> tuple[Any, Solver, Floats, Fits]:
        likelihood, solver = self.likelihood.with_buffers(len(rows)), self.solver.with_buffers()
        raw, curves = np.append(start, 0.0), np.zeros((1, 2, min(self.curve_length, len(rows))))
        status = fit_rows(likelihood, solver, rows.astype(np.uint32), counts, raw, curves[0])
        return likelihood, solver, raw[:-1], self.to_fits(raw[None], np.array([status]), curves)

    @cached_property
    def start(self) -> Floats:
        """The solver's estimate from all rows."""
        everything = np.arange(self.n_rows), np.ones(self.n_rows)
        return np.nan_to_num(self.solve(*everything, self.first_guess)[2])

    def scores(self, likelihood: Any, size: int) -> Floats:
        """The likelihood's own, scores x rows, at its last fit."""
        scores = np.zeros((len(self.score_parameters), size))
        fill_scores(likelihood, size, scores)
        return scores

    def solver_scores(self, scores: Floats) -> Floats:
        """From the likelihood's scores (scores x rows) to those of the solver's parameters."""
        return scores[: self.solver.n_parameters]

    def estimate(self, rows: Ints | None = None, counts: Floats | None = None) -> Estimate:
        rows = np.arange(self.n_rows) if rows is None else rows
        counts = np.ones(len(rows)) if counts is None else np.array(counts, dtype=np.float64)
        likelihood, solver, raw, fit = self.solve(rows, counts, self.start)
        information = np.tril(solver.information) + np.tril(solver.information, -1).T
        free = (solver.vectors[HELD] == 0) & ~np.isnan(raw) & np.isfinite(information).all(axis=0)
        inverse = np.zeros_like(information)
        inverse[np.ix_(free, free)] = np.linalg.pinv(
            information[np.ix_(free, free)], hermitian=True
        )
        node, weights = likelihood.shift.node[:, : len(rows)], self.data.weights[rows] * counts
        df, dispersion = np.inf, 1.0
        if self.has_dispersion:
            df = float(len(rows) - free.sum()) or np.nan
            dispersion = fit.extra[0] * node[WEIGHT].sum() / df
        return Estimate(
            fit,
            dispersion * self.to_natural @ inverse @ self.to_natural.T,
            self.direction * node[SLOPE] / weights,
            node[CURVATURE] / weights,
            self.solver_scores(self.scores(likelihood, len(rows))).T @ inverse @ self.to_natural.T,
            df,
        )

    @cached_property
    def overall(self) -> Estimate:
        return self.estimate()
