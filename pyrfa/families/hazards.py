"""The Cox model."""

from dataclasses import replace
from functools import cached_property

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.outcomes import exact
from pyrfa.families.base import Fits, Observations, Splitting, smooth
from pyrfa.families.iterative import Iterative
from pyrfa.families.laws import Law
from pyrfa.families.step_law import StepLaw
from pyrfa.models.cox import Cox, cox_solver
from pyrfa.models.shift import Shift

_SAME_TIME = 2.0**-26


def _rank_times(times: Floats) -> tuple[Floats, Ints]:
    """The distinct times and each one's position. Times that differ by rounding are one."""
    distinct, positions = np.unique(times, return_inverse=True)
    finite = distinct[np.isfinite(distinct)]
    is_new = np.append(True, np.diff(distinct) > _SAME_TIME * np.abs(finite).mean())
    return distinct[is_new], (np.cumsum(is_new) - 1)[positions]


class ProportionalHazards(Iterative):
    """Ranks number the pairs of stratum and time that occur, as `rank_strata` and `rank_times`."""

    def __init__(self, data: Observations) -> None:
        super().__init__(data)
        outcome, self.baseline_names = exact(data.outcome), []
        times = outcome.lower
        if outcome.entry is not None or data.strata is not None:
            entry = np.full(self.n_rows, -np.inf) if outcome.entry is None else outcome.entry
            times = np.concatenate([times, entry])
        distinct, positions = _rank_times(times)
        strata = np.resize(0 if data.strata is None else data.strata.codes, len(times))
        pairs, ranks = np.unique(strata * len(distinct) + positions, return_inverse=True)
        self.rank_strata, self.rank_times = pairs // len(distinct), distinct[pairs % len(distinct)]
        self.events = outcome.events.astype(np.float64)
        self.event_ranks = np.flatnonzero(np.bincount(ranks[: self.n_rows], self.events))
        self.curve_length = len(self.event_ranks)
        self.last_times = self.rank_times[np.diff(self.rank_strata, append=-1) != 0]
        self.mean_offset = float(data.offset.mean())
        columns = np.ascontiguousarray(self.regressors.T)
        shift = Shift(columns, data.offset - self.mean_offset, np.array(data.weights))
        self.likelihood = Cox(
            shift,
            ranks.astype(np.uint32),
            len(pairs),
            self.events,
            np.ones(self.n_rows),
            outcome.entry is not None,
        )
        # As in R, every fit starts from zero.
        self.solver, self.start = cox_solver(len(self.unit)), np.zeros(len(self.unit))
        self.to_natural = np.diag(1 / self.unit)
        self.score_parameters = self.slope_map(np.ones((1, 1)), np.ones(1))
        base = self.estimate()
        risk = np.exp(
            self._centred(base.fit, self.predictor(base.fit, data.design.matrix, data.offset))
        )
        self.likelihood = self.likelihood._replace(exposure=base.curvatures / risk)
        self.overall = replace(base, fit=replace(base.fit, extra=np.zeros(1)))

    def _centred(self, fits: Fits, predictor: Floats) -> Floats:
        """The predictor as the likelihood has it, to which its hazards belong."""
        return predictor - self.mean_offset - np.nan_to_num(self.slopes(fits)) @ self.origin

    def chosen_scores(self, splitting: Splitting) -> Floats:
        return np.eye(len(self.score_parameters))

    def solver_scores(self, scores: Floats) -> Floats:
        """Regressors centred at their mean among events, which stands for that in each risk set."""
        means = self.events @ self.regressors / max(self.events.sum(), 1)
        return scores[1:] - np.outer(means, scores[0])

    def level(self, fits: Fits) -> Floats:
        overall = self.overall.fit
        return fits.extra - np.nan_to_num(self.slopes(fits) - self.slopes(overall)) @ self.origin

    @cached_property
    def _reach(self) -> float:
        """Half the window over which a hazard is averaged."""
        times = self.rank_times[self.event_ranks]
        return float(np.ptp(np.quantile(np.append(times, 0), [0, 0.9])) * len(times) ** -0.2 / 2)

    def law(self, fits: Fits, predictor: Floats, strata: Ints | None = None) -> Law:
        ranks, jumps = fits.curves[:, 0].astype(np.intp), fits.curves[:, 1]
        times = np.where(jumps > 0, self.rank_times[ranks], np.inf)
        if strata is not None:
            others = self.rank_strata[ranks] - strata[:, None]
            times = np.where((others != 0) & (jumps > 0), np.copysign(np.inf, others), times)
            jumps = jumps * (others == 0)
        last = self.last_times[np.zeros(len(times), dtype=np.intp) if strata is None else strata]
        risks = np.exp(self._centred(fits, predictor))
        return StepLaw(times, jumps.cumsum(axis=1) * risks[:, None], last, self._reach)

    def log_likelihoods(self, fits: Fits, rows: Ints) -> Floats:
        """The full likelihood, with each fit's level times the overall baseline hazard."""
        predictor = self.predictor(fits, self.data.design.matrix[rows], self.data.offset[rows])
        predictor = np.clip(self._centred(fits, predictor) + fits.extra, -700, 700)
        return self.events[rows] * predictor - self.likelihood.exposure[rows] * np.exp(predictor)

    def information_at(self, predictors: Floats) -> Floats:
        """The probability that the event is observed."""
        observed = self.predictor(self.overall.fit, self.data.design.matrix, self.data.offset)
        return smooth(observed, self.events, self.data.weights, predictors)
