"""Plots of an RFA fit."""

import numpy as np
from matplotlib.axes import Axes

from pyrfa.average.result import RFAResult
from pyrfa.plots.style import INK, axes, histogram, label, legend

_MOST_POINTS = 5000


def plot_resamples(fit: RFAResult, ax: Axes | None = None) -> Axes:
    ax = axes(ax)
    histogram(ax, fit.bootate, fit.ate, "Estimate")
    return label(ax, f"Effect: {fit.scale}", f"Residual resamples (of {len(fit.bootate)})")


def plot_coefficient(fit: RFAResult, ax: Axes | None = None) -> Axes:
    ax = axes(ax, height=2.0)
    ax.axvline(0, color="grey", linestyle=":")
    ax.plot(fit.conf_int(), [0, 0], color=INK)
    ax.plot([fit.ate], [0], "o", color=INK)
    ax.set_yticks([0], [fit.study.treatment.name], parse_math=False)
    ax.set_title("Estimate and 95% interval", loc="left")
    return label(ax, f"Effect: {fit.scale}", "")


def plot_residuals(fit: RFAResult, ax: Axes | None = None) -> Axes:
    """The final regression: what the covariates leave of the outcome, against that of the treatment."""
    ax, some = axes(ax), fit.residuals[:: fit.n // _MOST_POINTS + 1]
    ax.plot(some["xres"], some["yres"], ".", color=INK, alpha=0.2)
    ends = np.array([some["xres"].min(), some["xres"].max()])
    ax.plot(
        ends,
        fit.line.estimates[0] + fit.ate * ends,
        color="C1",
        linewidth=2,
        label=f"Slope: {fit.ate:.3g}",
    )
    ax.margins(y=0.15)
    return label(
        legend(ax), f"Residual treatment (slope: {fit.scale})", f"Residual {fit.study.outcome.name}"
    )
