"""Plots of a model-based forest."""

from matplotlib.axes import Axes

from pyrfa.effects.estimator import ModelForest
from pyrfa.plots.style import axes, histogram, label_scale


def plot_effects(forest: ModelForest, ax: Axes | None) -> Axes:
    ax = axes(ax)
    histogram(ax, forest.predict(), forest.constant_effect_, "Constant effect")
    ax.set_ylabel("Rows (out of bag)")
    label_scale(ax, forest.scale_)
    return ax
