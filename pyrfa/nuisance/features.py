"""Covariates as complete numeric matrices, in the form that each kind of learner needs."""

from collections.abc import Sequence

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.trees.regression_forest import find_patterns
from pyrfa.trees.regression_grower import Patterns

MAX_INDICATORS = 1000


def informative(columns: Sequence[Column]) -> list[Column]:
    """The columns that are not the same in every row, be it a value or missing."""

    def varies(column: Column) -> bool:
        missing = column.missing
        return not missing.all() if missing.any() else bool(np.ptp(column.values) > 0)

    return [column for column in columns if varies(column)]


def _codes(column: Column) -> Ints:
    """Missing is one more level."""
    return np.where(column.missing, len(column.levels), column.codes)


def forest_patterns(columns: Sequence[Column]) -> tuple[Patterns, Ints]:
    """The forest's input, and the column that each of its own columns came from.

    A number with missing values enters twice, with them below all others and above, so that a split
    can send them either way.
    """
    parts: list[Floats] = []
    sources: list[int] = []
    for position, column in enumerate(columns):
        values, missing = column.values, column.missing
        if column.kind == "factor" or missing.all():
            parts.append(_codes(column).astype(np.float64))
        elif missing.any():
            low, high = np.nanmin(values), np.nanmax(values)
            margin = (high - low) or abs(high) + 1
            parts += [np.where(missing, beyond, values) for beyond in (low - margin, high + margin)]
        else:
            parts.append(values)
        sources += [position] * (len(parts) - len(sources))
    is_factor = np.array([columns[source].kind == "factor" for source in sources])
    return find_patterns(np.column_stack(parts), is_factor), np.array(sources)


def filled(column: Column) -> Floats:
    return np.where(column.missing, np.nanmean(column.values), column.values)


def indicators(column: Column, most: int) -> Floats:
    """One column for each of the `most` commonest levels."""
    codes = _codes(column)
    counts = np.bincount(codes)
    levels = np.sort(np.argsort(-counts, kind="stable")[: min(most, np.count_nonzero(counts))])
    return (codes[:, None] == levels).astype(np.float64)


def dense_matrix(columns: Sequence[Column]) -> Floats:
    """Numbers with the mean where missing and a mark beside them; factors as indicators."""
    parts = [np.empty((len(columns[0].values), 0))]
    most = MAX_INDICATORS // max(sum(column.kind == "factor" for column in columns), 1) + 2
    for column in informative(columns):
        if column.kind == "factor":
            parts.append(indicators(column, most)[:, 1:])
            continue
        parts.append(filled(column)[:, None])
        if column.missing.any():
            parts.append(column.missing[:, None].astype(np.float64))
    return np.hstack(parts)
