"""A parametric bootstrap test of whether personalised models fit better than the base model."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from scipy import stats

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.data.outcomes import Censored, Proportion, censored
from pyrfa.effects.importance import bounded_objectives
from pyrfa.families.base import BaseModel, Fits
from pyrfa.families.baselines import kaplan_meier
from pyrfa.families.gaussian import Gaussian
from pyrfa.parallel import spans
from pyrfa.trees.streams import fill_uniform


@dataclass(frozen=True)
class HeterogeneityTest:
    """`statistic` is the gain in the objective; `null` holds it for each simulated outcome."""

    statistic: float
    null: Floats

    @property
    def p_value(self) -> float:
        """Counting the data themselves among the draws, so it is never zero."""
        return float((1 + (self.null >= self.statistic).sum()) / (1 + len(self.null)))

    pvalue = p_value

    def __repr__(self) -> str:
        gain, draws = self.statistic, len(self.null)
        return f"Gain over the base model {gain:.4g}; p = {self.p_value:.3g} ({draws} draws)"


def _probabilities(stream: Ints, n_rows: int) -> Floats:
    """Two draws make one number with more digits, as for R's normal variates."""
    draws = np.empty(2 * n_rows)
    fill_uniform(stream, draws)
    return np.clip((np.floor(2**27 * draws[::2]) + draws[1::2]) / 2**27, 1e-300, 1 - 2.0**-53)


def _follow_up(outcome: Censored, probabilities: Floats) -> Floats:
    """A censored row keeps its time. Another draws one, given that it was later than its event."""
    times, survival = kaplan_meier(outcome.values, ~outcome.events)
    reached = np.append(1, survival)[np.searchsorted(times, outcome.values)]
    drawn = np.append(times, np.inf)[np.searchsorted(-survival, -reached * probabilities)]
    return np.where(outcome.events, drawn, outcome.values)


def simulate_outcome(base: BaseModel, stream: Ints) -> Column:
    """A new outcome from the overall fit."""
    data, fit, outcome = base.data, base.overall.fit, base.data.outcome
    if isinstance(outcome, Censored) and not (outcome.is_right_censored and outcome.entry is None):
        raise ValueError(f"{outcome.name} cannot be simulated: only right censoring can.")
    if isinstance(base, Gaussian):
        fit = replace(fit, extra=fit.extra * base.n_rows / base.overall.residual_df)
    predictor = base.predictor(fit, data.design.matrix, data.offset)
    probabilities, values = _probabilities(stream, base.n_rows), np.empty(base.n_rows)
    for rows in spans(base.n_rows, 256):
        strata = None if data.strata is None else data.strata.codes[rows]
        law = base.law(
            fit.take(np.zeros(len(values[rows]), dtype=np.intp)), predictor[rows], strata
        )
        if isinstance(outcome, Proportion):
            trials = outcome.trials[rows].round()
            values[rows] = stats.binom.ppf(probabilities[rows], trials, law.mean()) / trials
        else:
            values[rows] = law.quantile(probabilities[rows, None])[:, 0]
    if not isinstance(outcome, Censored):
        return replace(outcome, values=values)
    ends = _follow_up(outcome, _probabilities(stream, base.n_rows))
    ends = np.where(np.isinf(values), np.minimum(ends, outcome.values.max()), ends)
    return censored(
        outcome.name, np.minimum(values, ends), np.where(values <= ends, values, np.inf)
    )


def gain(base: BaseModel, personalised: Fits) -> float:
    """The objective of each row's own fit at that row, less the overall fit's."""
    objectives = bounded_objectives(base, personalised, np.arange(base.n_rows))
    return float(base.data.weights @ (objectives - base.overall_objectives))


def bootstrap_test(
    base: BaseModel,
    statistic: float,
    gain_of: Callable[[Column], float],
    n_draws: int,
    stream: Ints,
) -> HeterogeneityTest:
    """All outcomes are drawn before any is refitted, as in R."""
    outcomes = [simulate_outcome(base, stream) for _ in range(n_draws)]
    return HeterogeneityTest(statistic, np.array([gain_of(outcome) for outcome in outcomes]))
