"""The outcome distribution of a Cox model: a cumulative hazard that rises in steps."""

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.families.laws import Law


class StepLaw(Law):
    """`cumulative` is rows x `times`. Nothing is known after a row's `last` time of follow-up."""

    description = "A Cox model, which says nothing beyond follow-up,"

    def __init__(self, times: Floats, cumulative: Floats, last: Floats) -> None:
        self.times, self.last = times, last[:, None]
        self.cumulative = np.pad(cumulative, ((0, 0), (1, 0)))

    def cumulative_hazard(self, y: Floats) -> Floats:
        if (y > self.last).any():
            raise ValueError(
                f"Follow-up ends at {self.last.min():g}; a Cox model says nothing of later times."
            )
        return np.take_along_axis(self.cumulative, np.searchsorted(self.times, y, "right"), axis=1)

    def survival(self, y: Floats) -> Floats:
        return np.exp(-self.cumulative_hazard(y))

    def distribution(self, y: Floats) -> Floats:
        return -np.expm1(-self.cumulative_hazard(y))

    def hazard(self, y: Floats) -> Floats:
        """The mean hazard in a window around each time, as the steps themselves have none."""
        reach = (
            np.ptp(np.quantile(np.append(self.times, 0), [0, 0.9])) * len(self.times) ** -0.2 / 2
        )
        low, high = np.maximum(y - reach, 0), np.maximum(np.minimum(y + reach, self.last), y)
        return (self.cumulative_hazard(high) - self.cumulative_hazard(low)) / (high - low)

    def density(self, y: Floats) -> Floats:
        return self.hazard(y) * self.survival(y)

    def quantile(self, probabilities: Floats) -> Floats:
        """Infinite where the curve does not get that far during follow-up."""
        heights = np.broadcast_to(
            -np.log1p(-probabilities), (len(self.last), probabilities.shape[1])
        )
        steps = [
            np.searchsorted(row[1:], at) for row, at in zip(self.cumulative, heights, strict=True)
        ]
        return np.append(self.times, np.inf)[np.array(steps, dtype=np.intp).reshape(heights.shape)]

    def restricted_mean(self, horizon: float) -> Floats:
        self.cumulative_hazard(np.array([[horizon]]))
        widths = np.diff(np.minimum(self.times, horizon), prepend=0, append=horizon)
        return np.exp(-self.cumulative) @ widths
