"""How any function of the covariates depends on each of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats
from pyrfa.data.columns import Column
from pyrfa.effects.analysis import Analysis

Function = Callable[[Floats], Floats]

_ROWS, _GRID = 400, 20
_SETTINGS_PER_CALL = 20


def some_rows(analysis: Analysis, x: Floats, rng: np.random.Generator) -> Floats:
    """Rows that stand for the sample, with its weights."""
    weights = analysis.sample.weights
    if weights is not None:
        return x[rng.choice(len(x), _ROWS, p=weights / weights.sum())]
    return x[rng.permutation(len(x))[:_ROWS]]


def with_columns_set(function: Function, x: Floats, settings: list[tuple[int, Any]]) -> Floats:
    """Settings x rows x outputs. Each setting is a column and the values that replace it."""
    results = []
    for first in range(0, len(settings), _SETTINGS_PER_CALL):
        batch = settings[first : first + _SETTINGS_PER_CALL]
        copies = np.tile(x, (len(batch), 1, 1))
        for copy, (column, values) in zip(copies, batch, strict=True):
            copy[:, column] = values
        results.append(function(np.vstack(list(copies))).reshape(len(batch), len(x), -1))
    return np.concatenate(results)


def variance_due_to(function: Function, x: Floats) -> Floats:
    """Covariates x outputs: the variance that redrawing a covariate causes. Rows are in random order."""
    changed = with_columns_set(function, x, list(enumerate(np.roll(x, 1, axis=0).T)))
    return np.mean((changed - function(x)) ** 2, axis=1) / 2


def dependence_grid(column: Column) -> pd.Series:
    """All levels of a factor, or quantiles of a number from 2.5% to 97.5%."""
    if column.has_levels:
        return pd.Series(pd.Categorical(column.levels, column.levels, column.kind == "ordered"))
    values = column.values[~column.missing]
    if len(distinct := np.unique(values)) <= _GRID:
        return pd.Series(distinct)
    return pd.Series(np.unique(np.quantile(values, np.linspace(0.025, 0.975, _GRID))))
