"""Plots of personalised effects."""

from collections.abc import Mapping
from itertools import chain
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from pyrfa.effects.estimator import ModelForest
from pyrfa.effects.personalised import Personalised
from pyrfa.plots.style import axes, colour, histogram, label, legend

_MOST_POINTS, _MOST_COVARIATES, _MOST_LEVELS = 2000, 15, 30


def _by_contrast(fit: Personalised, table: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return [(name, table[name] if len(fit.contrasts_) > 1 else table) for name in fit.contrasts_]


def _effects(fit: Personalised, X: Any = None) -> pd.DataFrame:
    return pd.DataFrame(fit.predict(X), columns=fit.contrasts_)


def plot_effects(forest: ModelForest, ax: Axes | None = None) -> Axes:
    """A histogram of the out-of-bag effects."""
    ax, averages = axes(ax), forest.average_effect().values
    for series, (name, effects) in enumerate(_effects(forest).items()):
        histogram(ax, effects.to_numpy(), averages[series], f"Average effect of {name}", series)
    return label(ax, f"Effect: {forest.scale_}", "Rows (out of bag)")


def plot_density(
    forests: Mapping[str, ModelForest] | ModelForest, X: Any = None, ax: Axes | None = None
) -> Axes:
    """The effects' density under each of some named forests, such as a naive and a centred one."""
    from scipy.stats import gaussian_kde

    ax, named = axes(ax), forests if isinstance(forests, Mapping) else {"effects": forests}
    curves = {
        name if len(forest.contrasts_) == 1 else f"{name}: {contrast}": effects.to_numpy()
        for name, forest in named.items()
        for contrast, effects in _effects(forest, X).items()
    }
    for series, (name, effects) in enumerate(curves.items()):
        if np.ptp(effects) == 0:
            ax.axvline(effects[0], color=colour(series), label=name)
            continue
        grid = np.linspace(effects.min() - effects.std(), effects.max() + effects.std(), 300)
        density = gaussian_kde(effects[:: len(effects) // (10 * _MOST_POINTS) + 1])(grid)
        ax.plot(grid, density, color=colour(series), label=name)
        ax.fill_between(grid, density, color=colour(series), alpha=0.15)
    ax.set_ylim(0)
    return label(legend(ax), f"Effect: {next(iter(named.values())).scale_}", "Density")


def plot_dependence(forest: ModelForest, covariate: str, ax: Axes | None = None) -> Axes:
    """Out-of-bag effects against a covariate, under their partial dependence. Factors get boxes."""
    ax, means, effects = axes(ax), forest.partial_dependence(covariate), _effects(forest)
    values = forest.covariates()[covariate].reset_index(drop=True)
    is_factor = not pd.api.types.is_float_dtype(values)
    if is_factor:
        means = means[means.index.isin(values.value_counts().index[:_MOST_LEVELS])]
    for series, name in enumerate(forest.contrasts_):
        ink, places = colour(series), means.index.to_numpy()
        if is_factor:
            width = 0.6 / len(forest.contrasts_)
            places = np.arange(len(means)) + width * (series - (len(forest.contrasts_) - 1) / 2)
            groups = [
                effects[name][(values == level).fillna(False).to_numpy(bool)]
                for level in means.index
            ]
            boxes = ax.boxplot(
                groups, positions=places, widths=0.8 * width, showfliers=False, manage_ticks=False
            )
            for line in chain(*boxes.values()):
                line.set(color=ink, alpha=0.6)
            ax.set_xticks(
                range(len(means)),
                list(map(str, means.index)),
                parse_math=False,
                rotation=90 * (len(means) > 8),
            )
        else:
            some = slice(None, None, len(values) // _MOST_POINTS + 1)
            ax.plot(values[some], effects[name][some], ".", color=ink, alpha=0.15)
        ax.plot(
            places,
            means[name],
            "D" if is_factor else "-",
            color=ink,
            linewidth=2.5,
            label=f"Partial dependence of {name}",
        )
    return label(legend(ax), covariate, f"Effect: {forest.scale_}")


def plot_overlap(fit: Personalised, ax: Axes | None = None) -> Axes:
    """Propensities in each arm; with several, the reference's. A dose goes against its prediction."""
    treatment, propensity = fit._analysis.treatment, fit._analysis.centres.propensity
    if propensity is None:
        raise ValueError('With centering="none" there are no propensities to plot.')
    ax = axes(ax)
    if not treatment.arms:
        some = slice(None, None, len(propensity) // _MOST_POINTS + 1)
        ax.plot(propensity[some, 0], treatment.values[some], ".", color=colour(0), alpha=0.3)
        return label(ax, f"{treatment.name} as the covariates predict it", treatment.name)
    shown = int(len(treatment.arms) == 2)
    values = propensity[:, 0] if shown else 1 - propensity.sum(axis=1)
    edges = np.linspace(0, min(1.0, 1.5 * values.max()), 41).tolist()
    for arm, name in enumerate(treatment.arms):
        name = f"{treatment.name} = {name}"
        ax.hist(
            values[treatment.values == arm],
            edges,
            density=True,
            color=colour(arm),
            alpha=0.45,
            label=name,
        )
    return label(
        legend(ax),
        f"Propensity of {treatment.name} = {treatment.arms[shown]}",
        "Density within the arm",
    )


def plot_importance(forest: ModelForest, ax: Axes | None = None) -> Axes:
    """Each covariate's share of the importance for the effect, beside that for the prognosis."""
    table = forest.importance()
    table = (100 * table / table.sum())[:_MOST_COVARIATES]
    ax, height = axes(ax, height=max(2.5, 1.2 + 0.32 * len(table))), 0.8 / table.shape[1]
    for series, (name, shares) in enumerate(table.items()):
        places = np.arange(len(table)) + height * (series + 0.5) - 0.4
        ax.barh(
            places,
            shares,
            height,
            color="0.7" if name == "prognosis" else colour(series),
            label=name,
        )
    ax.set_yticks(range(len(table)), table.index, parse_math=False)
    ax.invert_yaxis()
    return label(legend(ax), f"Share of importance, % ({forest.scale_})", "")


def plot_sorted(
    forest: ModelForest, X: Any = None, level: float = 0.95, ax: Axes | None = None
) -> Axes:
    """Effects in rising order, each with its interval."""
    ax = axes(ax)
    for series, (name, table) in enumerate(_by_contrast(forest, forest.predict_interval(X, level))):
        table = table.sort_values("estimate")[:: len(table) // 300 + 1]
        ranks = 100 * (np.arange(len(table)) + 0.5) / len(table)
        ax.vlines(
            ranks, table["lower"], table["upper"], color=colour(series), alpha=0.25, linewidth=1.2
        )
        ax.plot(
            ranks,
            table["estimate"],
            color=colour(series),
            label=f"{name}, with {100 * level:g}% intervals",
        )
    ax.axhline(0, color="grey", linestyle=":")
    ax.margins(y=0.12)  # room for the legend
    return label(legend(ax), "Percentile of the estimated effect", f"Effect: {forest.scale_}")


def plot_outcome(fit: Personalised, X: Any, ax: Axes | None = None, **given: Any) -> Axes:
    """One row's survival curve, class probabilities or distribution under each arm.

    `given` goes to `outcomes`.
    """
    if len(X) != 1:
        raise ValueError(
            f"This plot is for one row, but X has {len(X)}; pass X[:1] or X.iloc[[k]]."
        )
    outcome, treatment, outcomes = (
        fit._analysis.sample.outcome,
        fit._analysis.treatment,
        fit.outcomes(X, **given),
    )
    ax, names = axes(ax), [f"{treatment.name} = {arm}" for arm in outcomes.arms]
    if fit._analysis.family.name in ("binomial", "ordinal"):
        table, width = outcomes.probabilities().iloc[0], 0.8 / len(names)
        for k, arm in enumerate(outcomes.arms):
            places = np.arange(len(table[arm])) + width * (k + 0.5) - 0.4
            ax.bar(places, table[arm], width, color=colour(k), label=names[k])
        ax.set_xticks(range(len(places)), list(map(str, table[arm].index)), parse_math=False)
        return label(legend(ax), outcome.name, "Probability")
    is_time = hasattr(outcome, "events")
    grid = np.linspace(
        0 if is_time else outcome.values.min(), np.quantile(outcome.values, 0.99), 200
    )
    table = (outcomes.survival if is_time else outcomes.distribution)(grid).iloc[0]
    for k, arm in enumerate(outcomes.arms):
        ax.step(grid, table[arm], where="post", color=colour(k), label=names[k])
    ax.set_ylim(0, 1.02)
    return label(
        legend(ax),
        *(
            ("Time", f"Probability of no event: {outcome.name}")
            if is_time
            else (outcome.name, "Probability of at most this")
        ),
    )
