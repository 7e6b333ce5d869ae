"""Propensities and linear predictors that users supply."""

from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats
from pyrfa.data.roles import Treatment
from pyrfa.data.table import Table


def is_estimator(given: Any) -> bool:
    return hasattr(given, "fit")


def column_names(given: Any) -> list[str]:
    """The columns of the data that an argument names."""
    names = [given] if isinstance(given, str) else given if isinstance(given, list | tuple) else []
    return [name for name in names if isinstance(name, str)]


def is_row_wise(given: Any, n_arms: int) -> bool:
    """Whether values belong to the training rows, rather than being constants or columns' names."""
    if isinstance(given, list | tuple) and len(given) <= n_arms:
        return any(np.ndim(part) > 0 for part in given)
    return np.ndim(given) > 0


def read_values(given: Any, argument: str, table: Table, keep: Bools, n_arms: int) -> Floats:
    """Rows x columns. Each column is a number, a name or one value per row."""
    if isinstance(given, list | tuple) and len(given) <= n_arms:
        parts = list(given)
    elif np.ndim(given) == 2:
        frame = given if isinstance(given, pd.DataFrame) else None
        parts = (
            list(np.transpose(given)) if frame is None else [column for _, column in frame.items()]
        )
    else:
        parts = [given]
    vectors = [p if isinstance(p, str) or np.ndim(p) else np.full(len(table), p) for p in parts]
    values = np.column_stack([table.numbers(vector, argument).values[keep] for vector in vectors])
    if np.isnan(values).any():
        raise ValueError(
            f"{argument} is missing in {np.isnan(values).any(axis=1).sum()} of the rows used."
        )
    return values


def read_propensity(given: Any, table: Table, keep: Bools, treatment: Treatment) -> Floats:
    """One column for each arm but the reference, whose own may be given as well."""
    n_terms = len(treatment.term_names)
    values = read_values(given, "propensity", table, keep, n_terms + 1)
    if treatment.arms and values.shape[1] == n_terms + 1:
        if not np.allclose(values.sum(axis=1), 1, atol=1e-3):
            raise ValueError("The propensities of all arms must add up to 1.")
        values = values[:, 1:]
    if values.shape[1] != n_terms:
        raise ValueError(f"propensity needs one column per arm; it has {values.shape[1]}.")
    if treatment.arms and ((values < 0).any() or (values.sum(axis=1) > 1 + 1e-3).any()):
        raise ValueError("propensity must lie between 0 and 1.")
    return values


def read_predictor(given: Any, table: Table, keep: Bools, treatment: Treatment) -> Floats:
    """One column, at the mean treatment, or one for each arm."""
    values = read_values(given, "linear_predictor", table, keep, len(treatment.arms))
    if values.shape[1] not in (1, len(treatment.arms)):
        raise ValueError(
            f"linear_predictor needs one column, or one per arm; it has {values.shape[1]}."
        )
    return values
