"""Plots of an RFA fit."""

from matplotlib.axes import Axes

from pyrfa.average.result import RFAResult
from pyrfa.data.checks import choice
from pyrfa.plots.style import INK, axes, histogram, label_scale


def plot_average(fit: RFAResult, kind: str, ax: Axes | None) -> Axes:
    if choice("kind", kind, ("histogram", "coefficient")) == "histogram":
        ax = axes(ax)
        histogram(ax, fit.bootate, fit.ate, "Estimate")
        ax.set_ylabel(f"Residual resamples (of {len(fit.bootate)})")
    else:
        ax = axes(ax, height=2.0)
        ax.axvline(0, color="grey", linestyle=":")
        ax.plot(fit.conf_int(), [0, 0], color=INK)
        ax.plot([fit.ate], [0], "o", color=INK)
        ax.set_yticks([0], [fit.study.treatment.name], parse_math=False)
        ax.set_title("Estimate and 95% interval", loc="left")
    label_scale(ax, fit.scale)
    return ax
