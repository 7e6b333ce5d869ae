"""The rising function of the outcome in a transformation model."""

from dataclasses import dataclass

import numpy as np
from scipy.special import comb

from pyrfa.arrays import Bools, Floats
from pyrfa.data.outcomes import Censored

_BISECTIONS = 50


def _bernstein(u: Floats, order: int) -> Floats:
    powers = np.arange(order + 1)
    return comb(order, powers) * u[..., None] ** powers * (1 - u[..., None]) ** (order - powers)


@dataclass(frozen=True)
class Polynomial:
    """A Bernstein polynomial in y or log(y) from `low` to `high`, and straight lines beyond.

    The bounds are on that scale. Order 1 is a straight line throughout.
    """

    order: int
    low: float
    high: float
    on_log_scale: bool

    def _position(self, y: Floats) -> Floats:
        scaled = np.log(np.maximum(y, 1e-300)) if self.on_log_scale else y
        return (scaled - self.low) / (self.high - self.low)

    def _slopes(self, u: Floats) -> Floats:
        lower = _bernstein(np.clip(u, 0, 1), self.order - 1)
        return -self.order * np.diff(lower, axis=-1, prepend=0, append=0)

    def _values(self, u: Floats) -> Floats:
        inside = np.clip(u, 0, 1)
        return _bernstein(inside, self.order) + (u - inside)[..., None] * self._slopes(u)

    def basis(self, y: Floats) -> Floats:
        """The last axis runs over the polynomials."""
        return self._values(self._position(y))

    def slopes(self, y: Floats) -> Floats:
        """The basis's derivative in y, or on the log scale in log(y)."""
        return self._slopes(self._position(y)) / (self.high - self.low)

    def inverse(self, theta: Floats, heights: Floats) -> Floats:
        """Where each row's function reaches its heights (rows x values)."""
        first, last = theta[:, :1], theta[:, -1:]
        low, width = np.zeros(heights.shape), 1.0
        for _ in range(_BISECTIONS):
            width /= 2
            low += width * (
                (_bernstein(low + width, self.order) * theta[:, None]).sum(-1) < heights
            )
        with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
            below = (heights - first) / (self.order * (theta[:, 1:2] - first))
            above = 1 + (heights - last) / (self.order * (last - theta[:, -2:-1]))
            position = np.select([heights < first, heights > last], [below, above], low)
            scaled = self.low + position * (self.high - self.low)
            return np.exp(scaled) if self.on_log_scale else scaled


def kaplan_meier(times: Floats, events: Bools) -> tuple[Floats, Floats]:
    """The distinct event times, and the survivor function at them."""
    distinct, n_events = np.unique(times[events], return_counts=True)
    at_risk = len(times) - np.searchsorted(np.sort(times), distinct)
    return distinct, np.cumprod(1 - n_events / at_risk)


def central_range(outcome: Censored, shares: tuple[float, float], is_survival: bool) -> Floats:
    """Two quantiles, as tram takes them; for survival, the last event where one is not reached."""
    if not is_survival:
        return np.quantile(outcome.values, shares)
    times, survival = kaplan_meier(outcome.values, outcome.events)
    # Where the curve is flat at just that height, the quantile is the middle of the flat part.
    ends = [np.searchsorted(1 - survival, np.add(shares, slack)) for slack in (-1e-8, 1e-8)]
    return times[np.minimum(ends, len(times) - 1)].mean(axis=0)
