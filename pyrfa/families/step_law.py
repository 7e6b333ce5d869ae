"""The outcome distribution of a Cox model: a cumulative hazard that rises in steps."""

from typing import Literal

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.families.laws import Law


def _count_in_rows(ascending: Floats, bounds: Floats, side: Literal["left", "right"]) -> Ints:
    bounds = np.broadcast_to(bounds, (len(ascending), bounds.shape[1]))
    counts = [row.searchsorted(at, side) for row, at in zip(ascending, bounds, strict=True)]
    return np.array(counts, dtype=np.intp).reshape(bounds.shape)


class StepLaw(Law):
    """Each row has its own ascending `times`, and its `cumulative` hazard at them.

    Nothing is known after a row's `last` time of follow-up.
    """

    description = "A Cox model, which says nothing beyond follow-up,"

    def __init__(self, times: Floats, cumulative: Floats, last: Floats, reach: float) -> None:
        self.times, self.last, self.reach = times, last[:, None], reach
        self.cumulative = np.hstack([np.zeros_like(self.last), cumulative])

    def cumulative_hazard(self, y: Floats) -> Floats:
        if (y > self.last).any():
            raise ValueError(
                f"Follow-up ends at {self.last.min():g}; a Cox model says nothing of later times."
            )
        return np.take_along_axis(self.cumulative, _count_in_rows(self.times, y, "right"), axis=1)

    def survival(self, y: Floats) -> Floats:
        return np.exp(-self.cumulative_hazard(y))

    def distribution(self, y: Floats) -> Floats:
        return -np.expm1(-self.cumulative_hazard(y))

    def hazard(self, y: Floats) -> Floats:
        """The mean hazard in a window around each time, as the steps themselves have none."""
        low = np.maximum(y - self.reach, 0)
        high = np.maximum(np.minimum(y + self.reach, self.last), y)
        return (self.cumulative_hazard(high) - self.cumulative_hazard(low)) / (high - low)

    def density(self, y: Floats) -> Floats:
        return self.hazard(y) * self.survival(y)

    def quantile(self, probabilities: Floats) -> Floats:
        """Infinite where the curve does not get that far during follow-up."""
        steps = _count_in_rows(self.cumulative[:, 1:], -np.log1p(-probabilities), "left")
        times = np.hstack([self.times, np.full_like(self.last, np.inf)])
        return np.take_along_axis(times, steps, axis=1)

    def restricted_mean(self, horizon: float) -> Floats:
        self.cumulative_hazard(np.array([[horizon]]))
        widths = np.diff(np.clip(self.times, 0, horizon), prepend=0, append=horizon)
        return (np.exp(-self.cumulative) * widths).sum(axis=1)
