"""What every base model offers, whatever its likelihood."""

from abc import ABC, abstractmethod
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by_unit
from pyrfa.data.columns import Column
from pyrfa.data.design import Design
from pyrfa.families.laws import Law
from pyrfa.models.node import NodeModel

NO_WEIGHT = 3  # a status beside the solver's own


@dataclass(frozen=True)
class Observations:
    outcome: Column
    design: Design
    offset: Floats
    weights: Floats
    strata: Column | None = None


@dataclass(frozen=True)
class Fits:
    """One fit per row. `parameters` are the baseline's, then the slopes, NaN where aliased.

    `extra` is a GLM's dispersion, or a Cox model's log hazard level beside the base model.
    `curves` (fits x 2 x width) lists the ranks at which a baseline jumps, and the jumps; then zeros.
    """

    parameters: Floats
    extra: Floats
    status: Ints
    curves: Floats = field(default_factory=lambda: np.empty((0, 2, 0)))

    def take(self, rows: Ints) -> "Fits":
        curves = self.curves[rows] if self.curves.size else self.curves
        return Fits(self.parameters[rows], self.extra[rows], self.status[rows], curves)

    def without_curves(self) -> "Fits":
        return replace(self, curves=np.empty((0, 2, 0)))

    def replaced(self, rows: Ints, single: "Fits") -> "Fits":
        """A copy with one fit in these rows. They keep their status."""
        parameters, extra, curves = self.parameters.copy(), self.extra.copy(), self.curves
        parameters[rows], extra[rows] = single.parameters, single.extra
        if curves.size and len(rows):
            curves, own = _equally_wide([curves, single.curves])
            curves[rows] = own
        return Fits(parameters, extra, self.status, curves)


def _equally_wide(curves: list[Floats]) -> list[Floats]:
    width = max(part.shape[2] for part in curves)
    return [np.pad(part, ((0, 0), (0, 0), (0, width - part.shape[2]))) for part in curves]


def join_fits(parts: list[Fits]) -> Fits:
    return Fits(
        np.concatenate([part.parameters for part in parts]),
        np.concatenate([part.extra for part in parts]),
        np.concatenate([part.status for part in parts]),
        np.concatenate(_equally_wide([part.curves for part in parts])),
    )


@dataclass(frozen=True)
class Estimate:
    """One fit in full.

    `residuals` and `curvatures` are each row's first and minus second derivative of its own
    log-likelihood in its predictor, before weights.
    """

    fit: Fits
    covariance: Floats
    residuals: Floats
    curvatures: Floats
    influence: Floats  # rows x parameters: how each row moves the estimate
    residual_df: float  # infinite unless a dispersion is estimated

    def robust_covariance(self, clusters: Ints | None) -> Floats:
        influence = sum_by_unit(clusters, self.influence)
        n_units = max(int(influence.any(axis=1).sum()), 2)
        return influence.T @ influence * n_units / (n_units - 1)


@dataclass(frozen=True)
class Splitting:
    """Which scores a tree splits on, and when a node's fit counts.

    `parameters` picks scores by position, -1 for a shift of the whole baseline. By default they are
    that shift's and the slopes'. `as_r` adds the rules by which R's fit fails or falls back.
    """

    on_scale: bool = False
    parameters: tuple[int, ...] | None = None
    maximum_type: bool = False
    as_r: bool = False
    r_quirks: bool = False
    min_update: int | None = None


class BaseModel(ABC):
    """A model of the outcome given a linear predictor, on the training rows."""

    baseline_names: list[str]
    curve_length = 0  # the most jumps of a baseline that has no parameters
    has_dispersion = False

    def __init__(self, data: Observations) -> None:
        self.data, self.n_rows = data, len(data.offset)
        regressors = data.design.matrix
        low, high = regressors.min(axis=0), regressors.max(axis=0)
        # Fits use regressors that span about 1 near 0, so that none looks negligible in its units.
        self.origin, self.unit = np.clip(0, low, high), np.where(high > low, high - low, 1)
        self.regressors = (regressors - self.origin) / self.unit

    @property
    def names(self) -> list[str]:
        return [*self.baseline_names, *self.data.design.names]

    def slopes(self, fits: Fits) -> Floats:
        return fits.parameters[:, len(self.baseline_names) :]

    def predictor(self, fits: Fits, regressors: Floats, offset: Floats) -> Floats:
        """Without the baseline's level. An aliased slope counts as zero."""
        return (np.nan_to_num(self.slopes(fits)) * regressors).sum(axis=1) + offset

    @abstractmethod
    def node_model(self, splitting: Splitting) -> NodeModel: ...

    @abstractmethod
    def estimate(self, rows: Ints | None = None, counts: Floats | None = None) -> Estimate:
        """Fit these rows, by default all, each counting so many times its weight."""

    @property
    @abstractmethod
    def overall(self) -> Estimate:
        """The fit to all rows."""

    @abstractmethod
    def level(self, fits: Fits) -> Floats:
        """The baseline as an intercept of the predictor; relative to `overall` if it has none."""

    @abstractmethod
    def law(self, fits: Fits, predictor: Floats, strata: Ints | None = None) -> Law:
        """Each row's outcome distribution, from its fit and its `predictor`."""

    def log_likelihoods(self, fits: Fits, rows: Ints) -> Floats:
        """Of each of these training rows, under its own fit, before weights."""
        predictor = self.predictor(fits, self.data.design.matrix[rows], self.data.offset[rows])
        return self.law(fits, predictor).log_likelihoods(self.data.outcome, rows)

    @cached_property
    def overall_objectives(self) -> Floats:
        return self.objectives(
            self.overall.fit.without_curves().take(np.zeros(self.n_rows, dtype=np.intp)),
            np.arange(self.n_rows),
        )

    def objectives(self, fits: Fits, rows: Ints) -> Floats:
        """What a fit maximises, row by row."""
        return self.log_likelihoods(fits, rows)

    def information_at(self, predictors: Floats) -> Floats:
        """The expected information in a row's predictor, under the overall fit's baseline.

        With censoring it has no closed form, so the observed information is smoothed.
        """
        fit = self.overall.fit
        observed = self.predictor(fit, self.data.design.matrix, self.data.offset)
        return smooth(observed, self.overall.curvatures, self.data.weights, predictors)


def smooth(x: Floats, y: Floats, weights: Floats, at: Floats) -> Floats:
    """A kernel average of y, constant beyond the central 98% of x."""
    grid = np.linspace(np.quantile(x, 0.01), np.quantile(x, 0.99), 30)
    bandwidth = max(1.5 * x.std() * len(x) ** -0.2, 1e-12)
    distances = [np.abs(x - point) / bandwidth for point in grid]
    means = [
        np.average(y, weights=weights * np.exp(-0.5 * (d**2 - d.min() ** 2))) for d in distances
    ]
    return np.interp(at, grid, means)


def score_map(natural: Floats, chosen: Floats, splitting: Splitting) -> Floats:
    """The matrix from a likelihood's own scores to those that a tree splits on.

    `natural` maps them to the scores of the named parameters, and `chosen` has one row for each
    combination of those. Quadratic statistics depend only on the span, so an orthonormal basis of
    it takes the units out; maximum-type ones depend on each direction but not on its length.
    """
    wanted = chosen @ natural
    if splitting.r_quirks:
        return wanted
    wanted = wanted / np.linalg.norm(wanted, axis=1, keepdims=True)
    if splitting.maximum_type:
        return wanted
    used = np.flatnonzero(np.abs(wanted).max(axis=0) > 0)
    rank = np.linalg.matrix_rank(wanted)
    return np.eye(wanted.shape[1])[used] if rank == len(used) else np.linalg.svd(wanted)[2][:rank]
