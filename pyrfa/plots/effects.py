"""Plots of a model-based forest."""

import numpy as np
from matplotlib.axes import Axes

from pyrfa.effects.estimator import ModelForest
from pyrfa.plots.style import axes, histogram, label_scale


def plot_effects(forest: ModelForest, ax: Axes | None) -> Axes:
    ax = axes(ax)
    effects, constants = (
        forest.predict().reshape(len(forest.index_), -1),
        np.ravel(forest.constant_effect_),
    )
    for series, name in enumerate(forest.contrasts_):
        histogram(ax, effects[:, series], constants[series], f"Constant effect of {name}", series)
    ax.set_ylabel("Rows (out of bag)")
    label_scale(ax, forest.scale_)
    return ax
