"""Outcome distributions, one per row. Arguments are rows x values, or one row for all."""

from typing import Any

import numpy as np
from scipy import stats

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.data.outcomes import Proportion
from pyrfa.models.errors import EXTREME, LOGISTIC, MAX_EXTREME, NORMAL

ERRORS = {
    LOGISTIC: stats.logistic,
    NORMAL: stats.norm,
    EXTREME: stats.gumbel_l,
    MAX_EXTREME: stats.gumbel_r,
}
_EPS = 2.0**-52


class Law:
    """A subclass overrides what its family defines; the rest raises an error that says so."""

    description: str

    def _undefined(self, what: str) -> ValueError:
        return ValueError(f"{self.description} has no {what}.")

    def mean(self) -> Floats:
        raise self._undefined("mean")

    def class_probabilities(self) -> Floats:
        raise self._undefined("classes")

    def transformation(self, y: Floats) -> Floats:
        raise self._undefined("transformation function")

    def distribution(self, y: Floats) -> Floats:
        raise self._undefined("distribution function")

    def survival(self, y: Floats) -> Floats:
        return 1 - self.distribution(y)

    def density(self, y: Floats) -> Floats:
        raise self._undefined("density")

    def hazard(self, y: Floats) -> Floats:
        raise self._undefined("hazard")

    def cumulative_hazard(self, y: Floats) -> Floats:
        with np.errstate(divide="ignore"):
            return -np.log(self.survival(y))

    def quantile(self, probabilities: Floats) -> Floats:
        raise self._undefined("quantiles")

    def restricted_mean(self, horizon: float) -> Floats:
        raise self._undefined("restricted mean")

    def log_likelihoods(self, outcome: Column, rows: Ints) -> Floats:
        """Row i of the law belongs to row rows[i] of the outcome."""
        raise self._undefined("likelihood")


class MeanOnly(Law):
    description = "A quasi-Poisson model"

    def __init__(self, means: Floats) -> None:
        self.means = means

    def mean(self) -> Floats:
        return self.means

    def log_likelihoods(self, outcome: Column, rows: Ints) -> Floats:
        """The quasi-likelihood."""
        return outcome.values[rows] * np.log(np.maximum(self.means, _EPS)) - self.means


class Parametric(Law):
    """One of SciPy's distributions; a discrete one's density is its probability."""

    def __init__(self, description: str, family: Any, *parameters: Floats) -> None:
        self.description, self.family = description, family
        self.parameters = [values[:, None] for values in parameters]
        self._log_density = family.logpmf if hasattr(family, "pmf") else family.logpdf

    def mean(self) -> Floats:
        return self.family.mean(*self.parameters)[:, 0]

    def distribution(self, y: Floats) -> Floats:
        return self.family.cdf(y, *self.parameters)

    def survival(self, y: Floats) -> Floats:
        return self.family.sf(y, *self.parameters)

    def density(self, y: Floats) -> Floats:
        return np.exp(self._log_density(y, *self.parameters))

    def hazard(self, y: Floats) -> Floats:
        log_density, log_beyond = (
            self._log_density(y, *self.parameters),
            self.family.logsf(y, *self.parameters),
        )
        if hasattr(self.family, "pmf"):
            log_beyond = np.logaddexp(log_beyond, log_density)
        return np.exp(log_density - log_beyond)

    def quantile(self, probabilities: Floats) -> Floats:
        return self.family.ppf(probabilities, *self.parameters)

    def log_likelihoods(self, outcome: Column, rows: Ints) -> Floats:
        return self._log_density(outcome.values[rows, None], *self.parameters)[:, 0]


class Binomial(Parametric):
    def class_probabilities(self) -> Floats:
        return self.density(np.array([[0.0, 1.0]]))

    def log_likelihoods(self, outcome: Column, rows: Ints) -> Floats:
        trials = outcome.trials[rows] if isinstance(outcome, Proportion) else 1
        return stats.binom.logpmf(np.round(trials * outcome.values[rows]), trials, self.mean())


def normal_law(means: Floats, variances: Floats) -> Law:
    return Parametric("A Gaussian model", stats.norm, means, np.sqrt(np.maximum(variances, 1e-300)))


def poisson_law(means: Floats) -> Law:
    return Parametric("A Poisson model", stats.poisson, np.maximum(means, _EPS))


def binomial_law(probabilities: Floats) -> Law:
    return Binomial("A binomial model", stats.bernoulli, np.clip(probabilities, _EPS, 1 - _EPS))


class ClassLaw(Law):
    """Ordered classes, given by their positions from 0. `bounds` is rows x thresholds."""

    description = "An ordinal model"

    def __init__(self, bounds: Floats, error: int, labels: tuple[str, ...]) -> None:
        self.bounds, self.labels = np.pad(bounds, ((0, 0), (0, 1)), constant_values=np.inf), labels
        self.cumulative = ERRORS[error].cdf(self.bounds)

    def _at(self, table: Floats, y: Floats) -> Floats:
        return np.take_along_axis(table, y.astype(np.intp), axis=1)

    def class_probabilities(self) -> Floats:
        return np.diff(self.cumulative, prepend=0)

    def mean(self) -> Floats:
        """Of the classes' labels if they are numbers."""
        try:
            return self.class_probabilities() @ np.array(self.labels, dtype=np.float64)
        except ValueError:
            raise self._undefined("mean unless its classes are numbers") from None

    def transformation(self, y: Floats) -> Floats:
        return self._at(self.bounds, y)

    def distribution(self, y: Floats) -> Floats:
        return self._at(self.cumulative, y)

    def density(self, y: Floats) -> Floats:
        return self._at(self.class_probabilities(), y)

    def hazard(self, y: Floats) -> Floats:
        return self.density(y) / np.maximum(self.density(y) + self.survival(y), 1e-300)

    def quantile(self, probabilities: Floats) -> Floats:
        return (
            (self.cumulative[:, None, :] < probabilities[..., None]).sum(axis=-1).astype(np.float64)
        )

    def log_likelihoods(self, outcome: Column, rows: Ints) -> Floats:
        return np.log(np.maximum(self.density(outcome.values[rows, None])[:, 0], 1e-300))
