"""Transformation models: ordinal, and those with a straight or a Bernstein baseline."""

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.outcomes import exact
from pyrfa.families.base import Fits, Observations, Splitting
from pyrfa.families.baselines import Polynomial
from pyrfa.families.generalised import glm_likelihood
from pyrfa.families.iterative import Iterative
from pyrfa.families.laws import ERRORS, ClassLaw, Law
from pyrfa.families.smooth_law import SmoothLaw
from pyrfa.models.errors import LOGISTIC, NORMAL
from pyrfa.models.fitted import FittedModel
from pyrfa.models.glm import glm_solver
from pyrfa.models.likelihood import Solver
from pyrfa.models.shift import Shift
from pyrfa.models.transformation import EXACT, LOWER, UPPER, Transformation


class Transformed(Iterative):
    """P(Y <= y) = F(baseline(y) - direction * predictor).

    `to_named` maps theta to the baseline's named parameters.
    """

    typical_basis: Floats  # averages theta over the training outcomes

    def _set_up(
        self,
        error: int,
        known: Ints,
        threshold: Ints,
        basis: Floats,
        theta: Floats,
        to_named: Floats,
    ) -> None:
        data, size, n_slopes = self.data, len(theta), len(self.unit)
        self.error, self.to_named = error, to_named
        columns = np.ascontiguousarray(self.direction * self.regressors.T)
        shift = Shift(columns, self.direction * data.offset, np.array(data.weights))
        no_gate = glm_likelihood(
            LOGISTIC, np.empty(0), np.empty((0, n_slopes)), np.empty(0), np.empty(0)
        )
        self.likelihood = Transformation(
            shift,
            error,
            known.astype(np.uint32),
            threshold.astype(np.uint32),
            np.ascontiguousarray(basis),
            basis.shape[1] == 0,
            no_gate,
            glm_solver(n_slopes + 1),
        )
        self.solver = Solver(
            size + n_slopes, size, max_steps=100, tolerance=1e-10, floor=1.0, foresees=True
        )
        increments = np.diff(theta + shift.offset.mean(), prepend=0)
        self.first_guess = np.append(increments, np.zeros(n_slopes))
        self.shift_of_baseline = -self.direction * to_named.sum(axis=1)
        self.score_parameters = self.slope_map(to_named, self.shift_of_baseline)
        self.to_natural = self.slope_map(to_named @ np.tri(size), self.shift_of_baseline)

    def chosen_scores(self, splitting: Splitting) -> Floats:
        size, n_baseline = len(self.names), len(self.baseline_names)
        shift = np.append(self.shift_of_baseline, np.zeros(size - n_baseline))
        default = range(size) if splitting.on_scale else [-1, *range(n_baseline, size)]
        return np.vstack([np.eye(size), shift])[list(splitting.parameters or default)]

    def node_model(self, splitting: Splitting) -> FittedModel:
        model = super().node_model(splitting)
        if splitting.min_update is not None:
            return model._replace(falls_back=True, min_update=splitting.min_update)
        if splitting.as_r:
            return model._replace(likelihood=self.likelihood._replace(strict=True))
        return model._replace(solver=self.local_solver)

    @property
    def local_solver(self) -> Solver:
        """The last step, which is taken unseen, squares the error that this tolerance leaves."""
        return self.solver._replace(tolerance=1e-7)

    def solver_scores(self, scores: Floats) -> Floats:
        size = len(self.baseline_names)
        return np.vstack([np.tri(size).T @ scores[:size], scores[size:]])

    def theta(self, fits: Fits) -> Floats:
        return np.linalg.solve(self.to_named, fits.parameters[:, : len(self.to_named)].T).T

    def level(self, fits: Fits) -> Floats:
        change = self.theta(fits) - self.theta(self.overall.fit)
        return -self.direction * change @ self.typical_basis


class Ordinal(Transformed):
    def __init__(self, data: Observations, error: int) -> None:
        super().__init__(data)
        classes, n_thresholds = data.outcome.codes, len(data.outcome.levels) - 1
        self.baseline_names = [data.outcome.name + level for level in data.outcome.levels[:-1]]
        known = UPPER * (classes < n_thresholds) + LOWER * (classes > 0)
        threshold = np.clip([classes, classes - 1], 0, n_thresholds - 1)
        shares = (np.bincount(classes, minlength=n_thresholds + 1) + 0.5).cumsum()
        shares = shares[:-1] / shares[-1]
        self.typical_basis = shares * (1 - shares) / (shares @ (1 - shares))
        theta, basis = ERRORS[error].ppf(shares), np.empty((2, 0, self.n_rows))
        self._set_up(error, known, threshold, basis, theta, np.eye(n_thresholds))

    def node_model(self, splitting: Splitting) -> FittedModel:
        """R's polr fails exactly when the binary model that gives its start does."""
        model = super().node_model(splitting)
        if not model.likelihood.strict:
            return model
        data = self.data
        upper_half = (data.outcome.codes >= len(data.outcome.levels) // 2).astype(np.float64)
        link = LOGISTIC if self.error == LOGISTIC else NORMAL
        gate = glm_likelihood(link, upper_half, self.regressors, data.offset, data.weights)
        likelihood = model.likelihood._replace(gate=gate, omits_offset=splitting.r_quirks)
        return model._replace(likelihood=likelihood, falls_back=True)

    def law(self, fits: Fits, predictor: Floats, strata: Ints | None = None) -> Law:
        bounds = self.theta(fits) - predictor[:, None]
        return ClassLaw(bounds, self.error, self.data.outcome.levels)

    def information_at(self, predictors: Floats) -> Floats:
        error, bounds = ERRORS[self.error], self.theta(self.overall.fit)[0] - predictors[..., None]
        probabilities = np.diff(error.cdf(bounds), prepend=0, append=1)
        changes = np.diff(error.pdf(bounds), prepend=0, append=0)
        return (changes**2 / np.maximum(probabilities, 1e-300)).sum(axis=-1)


class Continuous(Transformed):
    """A straight baseline is named by its intercept and slope, a polynomial by its coefficients."""

    def __init__(
        self, data: Observations, error: int, baseline: Polynomial, direction: float
    ) -> None:
        super().__init__(data)
        self.baseline, self.direction, outcome = baseline, direction, exact(data.outcome)
        name, size = outcome.name, baseline.order + 1
        self.baseline_names = [f"Bs{k + 1}({name})" for k in range(size)]
        to_named: Floats = np.eye(size)
        if baseline.order == 1:
            self.baseline_names = ["(Intercept)", f"log({name})" if baseline.on_log_scale else name]
            to_named = np.linalg.inv([[1, baseline.low], [1, baseline.high]])
        is_exact, has_upper = outcome.lower == outcome.upper, outcome.upper < np.inf
        has_lower = outcome.lower > (0 if baseline.on_log_scale else -np.inf)
        known = np.where(is_exact, EXACT, UPPER * has_upper + LOWER * has_lower)
        upper = baseline.basis(np.where(has_upper, outcome.upper, outcome.values))
        lower = baseline.basis(np.where(has_lower, outcome.lower, outcome.values))
        lower[is_exact] = baseline.slopes(outcome.values[is_exact])
        informative = upper[known > 0]
        self.typical_basis = informative.mean(axis=0)
        line = np.linspace(0, 1, size)
        positions = informative @ line
        # No response may start so far in a tail that its probability is zero.
        spread = max(positions.std(), np.abs(positions - positions.mean()).max() / 4)
        theta, basis = (line - positions.mean()) / spread, np.stack([upper.T, lower.T])
        self._set_up(
            error, known, np.zeros((2, self.n_rows), dtype=np.intp), basis, theta, to_named
        )

    def law(self, fits: Fits, predictor: Floats, strata: Ints | None = None) -> Law:
        theta = self.theta(fits) - self.direction * predictor[:, None]
        return SmoothLaw(self.baseline, theta, self.error)
