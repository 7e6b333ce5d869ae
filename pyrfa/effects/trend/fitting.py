"""Fitting a trend in rounds: expand the likelihood at the last fit, search for columns, sample."""

import math
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by_unit
from pyrfa.effects.trend.atoms import Atoms, Shape
from pyrfa.effects.trend.posterior import Posterior, find_posterior, sceptical_share
from pyrfa.effects.trend.priors import column_shapes, with_one_arm_lines
from pyrfa.effects.trend.rows import WorkingRows, atom_products, over_atoms
from pyrfa.effects.trend.screening import choose_columns
from pyrfa.effects.trend.search import RuleFinder, with_index_curves
from pyrfa.effects.trend.trend import Trend
from pyrfa.families.base import BaseModel, Observations
from pyrfa.families.catalogue import Family
from pyrfa.nuisance.prognosis import best_multiple, model_given, working_steps
from pyrfa.trees.streams import Seed, child_seed

FOLDS = 10
_DRAWS, _FINAL_DRAWS = 100, 600
_WORTH_A_REFIT, _BEYOND = 0.01, 0.05
# Coefficients are sized by one row's noise, but on a link's scale only within these bounds.
_LINK_UNITS = (0.5, 1.8)


@dataclass(frozen=True)
class Setting:
    """What all trends of one analysis share."""

    x: Floats
    atoms: Atoms
    finder: RuleFinder
    clusters: Ints | None
    folds: Ints
    n_jobs: int | None


@dataclass(frozen=True)
class Target:
    """`data` has the treatment's terms less their `centre` first; there may be none.

    `rival` is another out-of-sample prognosis. `arms` has the terms' values in each arm or,
    unless the treatment `has_arms`, at two typical doses.
    """

    family: Family
    data: Observations
    rival: Floats
    centre: Floats
    arms: Floats
    has_arms: bool = False


class HeldOut(NamedTuple):
    """The base model with the out-of-fold trend in its offset, and its effects at each row."""

    model: BaseModel
    effects: Floats


class Fitter:
    """Inside, responses are in `unit`s and multipliers have a standard deviation of about 1/2."""

    posterior: Posterior

    def __init__(self, setting: Setting, target: Target, seed: Seed) -> None:
        self.setting, self.target, self.seed = setting, target, seed
        self.n_rounds, self.unit = 0, 1.0
        self.atoms, self.data, self.predictor = setting.atoms, target.data, target.rival
        design, self.n_effects = self.data.design.matrix, target.centre.shape[1]
        self.spans = 2 * np.where(np.ptp(design, axis=0) > 0, design.std(axis=0), 1)
        self.spans[: self.n_effects] = np.ptp(target.arms, axis=0)
        self.fixed = np.vstack(
            [np.ones(len(design)), ((design - design.mean(axis=0)) / self.spans).T]
        )
        self.free: Ints = np.empty((0, 3), dtype=np.intp)
        self.last: Floats = np.empty(0)
        self.inclusion: Floats = np.empty(0)
        self.blocks: Floats = np.zeros((1 + self.n_effects, len(design)))

    @property
    def columns(self) -> Ints:
        return np.vstack([np.arange(len(self.fixed))[:, None] * [1, 0, 0], self.free])

    def _multipliers(self) -> Floats:
        """After the fixed ones: the treatment's centre, alone and times the effect's variation.

        The prognosis at the mean treatment holds both, and they guard against confounding.
        """
        centre = self.target.centre
        centre = ((centre - centre.mean(axis=0)) / self.spans[: self.n_effects]).T
        variation = self.blocks[1:] - self.blocks[1:].mean(axis=1, keepdims=True)
        return np.vstack([self.fixed, centre, centre * variation])

    def _expand(self) -> WorkingRows:
        family, predictor, setting = self.target.family, self.predictor, self.setting
        if family.link != "identity":
            predictor = predictor * best_multiple(family, self.data, predictor)
        self.model = model_given(family, self.data, predictor)
        steps, weights = working_steps(self.model)
        response, noise = predictor - predictor.mean() + steps, 1.0
        if self.model.has_dispersion:
            df = max(len(steps) - len(self.fixed) - self.inclusion.sum(), len(steps) / 4)
            least = max(1e-12 * np.mean(weights * response**2), 1e-200)
            noise = float(max(weights @ steps**2 / df, least))
        unit = math.sqrt(noise / weights.mean())
        unit = unit if family.link == "identity" else float(np.clip(unit, *_LINK_UNITS))
        self.last, self.blocks = self.last * self.unit / unit, self.blocks * self.unit / unit
        response, errors, noise, self.unit = response / unit, steps / unit, noise / unit**2, unit
        return WorkingRows(
            setting.x,
            self._multipliers(),
            response,
            errors,
            weights,
            noise,
            setting.clusters,
            setting.n_jobs,
        )

    def _one_arm_loadings(self) -> Floats:
        if not self.target.has_arms:
            return np.empty((0, len(self.blocks)))
        arms, shares = self.target.arms, self.target.centre.mean(axis=0)
        is_reference = 1 - arms.sum(axis=1, keepdims=True)
        own_share = arms @ shares[:, None] + is_reference * (1 - shares.sum())
        return np.hstack([own_share, arms - is_reference])

    def _propose(self, rows: WorkingRows, seed: Seed) -> None:
        # Rules are sought where smooth columns may only stand in for them.
        is_smooth = column_shapes(self.atoms, self.columns) < Shape.STEP
        smooth = (
            self.blocks
            if is_smooth.all()
            else self._coefficients(rows, self.posterior.mean[None] * is_smooth)[: len(self.blocks)]
        )
        offsets = (self.target.arms - self.target.centre.mean(axis=0)) / self.spans[
            : self.n_effects
        ]
        by_arm = self.blocks[0] + offsets @ self.blocks[1:]
        self.atoms = with_index_curves(self.atoms, rows.x, np.vstack([self.blocks, by_arm]))
        for block, fitted in enumerate(smooth):
            self.atoms = self.setting.finder.extend(
                self.atoms, rows, block, fitted, child_seed(seed, block)
            )

    def _coefficients(self, rows: WorkingRows, means: Floats) -> Floats:
        """Multipliers x rows: the coefficient of each. `means` has one row, or one for each fold."""
        columns, folds = self.columns, self.setting.folds
        belongs = (columns[:, 0] == np.arange(len(rows.multipliers))[:, None]).astype(np.float64)

        def work(values: Floats, batch: slice) -> Floats:
            terms = atom_products(values, columns)
            if len(means) == 1:
                return belongs * means @ terms
            return belongs @ (terms * means.T[:, folds[batch]])

        return np.hstack(list(over_atoms(work, self.atoms, rows.x, rows.n_jobs)))

    def _to_effects(self, blocks: Floats, model: BaseModel) -> Floats:
        """Rows x effects, in the user's units, with the constant that `model` has fitted."""
        constant = np.nan_to_num(model.slopes(model.overall.fit)[0, : self.n_effects])
        return blocks[1 : len(self.blocks)].T * self.unit / self.spans[: self.n_effects] + constant

    def round(self, proposing: bool = False, by_fold: bool = False) -> None:
        self.rows = rows = self._expand()
        seed, n_old_atoms = child_seed(self.seed, self.n_rounds), len(self.atoms.shapes)
        if proposing:
            self._propose(rows, child_seed(seed, FOLDS))
        known = dict(zip(map(tuple, self.free.tolist()), self.last, strict=True))
        unexplained = rows if self.n_rounds else replace(rows, errors=rows.response)
        self.free, prior = choose_columns(
            self.atoms, n_old_atoms, unexplained, self.free, self.inclusion, self.n_effects
        )
        prior, ties = with_one_arm_lines(prior, self.atoms, self.free, self._one_arm_loadings())
        start = np.array([known.get(column, 0.0) for column in map(tuple, self.free.tolist())])
        sums = rows.sums(
            self.atoms, self.columns, len(self.fixed), self.setting.folds if by_fold else None
        )
        n_draws = _FINAL_DRAWS if by_fold and self.n_effects else _DRAWS
        self.posterior = find_posterior(sums, prior, ties, start, n_draws, seed, rows.n_jobs)
        self.last, self.inclusion = self.posterior.last, self.posterior.inclusion
        values = self._coefficients(rows, self.posterior.mean[None])
        self.blocks = values[: len(self.blocks)]
        self.predictor = self.unit * (values * rows.multipliers).sum(axis=0)
        self.n_rounds += 1

    def held_out(self) -> HeldOut:
        """Runs a round that also fits without each fold."""
        self.round(by_fold=True)
        values, blocks = self._coefficients(self.rows, self.posterior.fold_means), self.blocks
        # As at new rows: one wild prediction would dominate a likelihood that has an exponential.
        margins = _BEYOND * np.ptp(blocks, axis=1, keepdims=True) + _BEYOND
        low, high = blocks.min(axis=1, keepdims=True), blocks.max(axis=1, keepdims=True)
        values[: len(blocks)] = np.clip(values[: len(blocks)], low - margins, high + margins)
        predictor = self.unit * (values * self.rows.multipliers).sum(axis=0)
        model = model_given(self.target.family, self.data, predictor)
        return HeldOut(model, self._to_effects(values, model))

    def missed(self, held_out: HeldOut) -> tuple[Floats, float]:
        """What the rival knows and the trend does not, and the share of the error that this is."""
        steps, weights = working_steps(held_out.model)
        variation = held_out.effects - held_out.effects.mean(axis=0)
        treated = (self.data.design.matrix[:, : self.n_effects] * variation).sum(axis=1)
        extra = self.target.rival - (held_out.model.data.offset - self.data.offset - treated)
        roots = np.sqrt(weights)
        extra -= np.linalg.lstsq((self.fixed * roots).T, extra * roots)[0] @ self.fixed
        scores = sum_by_unit(self.setting.clusters, weights * extra * steps)
        share = sceptical_share(scores, weights @ extra**2)
        return share * extra, share * scores.sum() / max(weights @ steps**2, 1e-300)

    def trend(self) -> Trend:
        n_blocks, posterior = len(self.blocks), self.posterior
        used = (self.columns[:, 0] < n_blocks) & (posterior.covariance.diagonal() > 0)
        used[:n_blocks] = True
        columns = self.columns[used]
        scales = self.unit / np.append(1, self.spans)[columns[:, 0]]
        mean = posterior.mean[used] * scales
        mean[1:n_blocks] += self._to_effects(np.zeros((n_blocks, 1)), self.model)[0]
        covariance = posterior.covariance[np.ix_(used, used)] * np.outer(scales, scales)
        values = np.column_stack(
            [self.unit * self.blocks[0], self._to_effects(self.blocks, self.model)]
        )
        return Trend(
            self.atoms,
            columns,
            mean,
            covariance,
            np.array([values.min(axis=0), values.max(axis=0)]),
        )


def fit_effects(setting: Setting, target: Target, seed: Seed) -> tuple[Trend, HeldOut]:
    fitter = Fitter(setting, target, seed)
    for proposing in [False] * (1 if target.family.link == "identity" else 2) + [True] * 2:
        fitter.round(proposing)
    held_out = fitter.held_out()
    extra, gain = fitter.missed(held_out)
    if gain > _WORTH_A_REFIT:
        fitter.data = replace(fitter.data, offset=fitter.data.offset + extra)
        held_out = fitter.held_out()
    return fitter.trend(), held_out


def fit_mean(setting: Setting, target: Target, seed: Seed) -> Floats:
    """Out-of-sample means of a Gaussian target, with as much of its rival as helps."""
    fitter = Fitter(setting, target, seed)
    for proposing in (False, True):
        fitter.round(proposing)
    held_out = fitter.held_out()
    return (
        target.data.outcome.values - held_out.model.overall.residuals + fitter.missed(held_out)[0]
    )
