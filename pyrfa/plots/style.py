"""What all plots share."""

from textwrap import fill

import matplotlib.pyplot as plt
from matplotlib.axes import Axes

from pyrfa.arrays import Floats

INK, FILL = "#1f3552", "#8fb0d6"


def axes(ax: Axes | None, height: float = 4.0) -> Axes:
    if ax is None:
        _, ax = plt.subplots(figsize=(6.4, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label_scale(ax: Axes, scale: str) -> None:
    """Users' names stay text: a dollar sign must not start a formula."""
    ax.set_xlabel(fill(f"Effect: {scale}", 75), parse_math=False)


def histogram(ax: Axes, values: Floats, mark: float, mark_label: str) -> None:
    ax.hist(values, bins=30, color=FILL, edgecolor="white")
    ax.axvline(mark, color=INK, label=f"{mark_label}: {mark:.3g}")
    ax.legend(frameon=False)
