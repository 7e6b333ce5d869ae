"""What all plots share. Users' names stay text: a dollar sign must not start a formula."""

from textwrap import fill

from matplotlib.axes import Axes

from pyrfa.arrays import Floats

INK = "#1f4e87"


def colour(series: int) -> str:
    return INK if series == 0 else f"C{series}"


def axes(ax: Axes | None, height: float = 4.0, width: float = 6.4) -> Axes:
    if ax is None:
        import matplotlib.pyplot as plt

        _, ax = plt.subplots(figsize=(width, height), layout="constrained")
    ax.spines[["top", "right"]].set_visible(False)
    return ax


def label(ax: Axes, across: str, up: str) -> Axes:
    ax.set_xlabel(fill(across, 70), parse_math=False)
    ax.set_ylabel(fill(up, 45), parse_math=False)
    return ax


def legend(ax: Axes) -> Axes:
    for text in ax.legend(frameon=False).get_texts():
        text.set_parse_math(False)
    return ax


def histogram(ax: Axes, values: Floats, mark: float, mark_label: str, series: int = 0) -> None:
    """Further series are drawn over the first, each in its own colour."""
    ax.hist(values, bins=30, color=colour(series), alpha=0.4, edgecolor="white")
    ax.axvline(mark, ymax=0.87, color=colour(series), label=f"{mark_label}: {mark:.3g}")
    ax.margins(y=0.2)  # room for the legend
    legend(ax)
