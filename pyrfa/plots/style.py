"""What all plots share."""

from textwrap import fill

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from pyrfa.arrays import Floats

INK = "#1f4e87"


def axes(ax: Axes | None, height: float = 4.0) -> Axes:
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_scale(ax: Axes, scale: str) -> None:
    """Users' names stay text: a dollar sign must not start a formula."""
    ax.set_xlabel(fill(f"Effect: {scale}", 75), parse_math=False)


def histogram(ax: Axes, values: Floats, mark: float, mark_label: str, series: int = 0) -> None:
    """Further series are drawn over the first, each in its own colour."""
    colour = INK if series == 0 else f"C{series}"
    ax.hist(values, bins=30, color=colour, alpha=0.4, edgecolor="white")
    ax.axvline(mark, color=colour, label=f"{mark_label}: {mark:.3g}")
    ax.margins(y=0.2)  # room for the legend
    for text in ax.legend(frameon=False).get_texts():
        text.set_parse_math(False)
