"""Array types for annotations, and sums by group."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

Floats = NDArray[np.floating[Any]]
Ints = NDArray[np.integer[Any]]
Bools = NDArray[np.bool_]
Records = NDArray[Any]
Record = Any  # one entry of a structured array


def sum_by(groups: Ints, values: Floats, n_groups: int = 0) -> Floats:
    """Add up the rows of `values` within each group; groups are numbered from 0."""
    columns = values.reshape(len(values), -1).T
    sums = np.column_stack([np.bincount(groups, column, n_groups) for column in columns])
    return sums.astype(np.float64, copy=False).reshape(len(sums), *values.shape[1:])


def sum_by_unit(clusters: Ints | None, values: Floats) -> Floats:
    """One row for each independent unit: a cluster, or without any a row."""
    return values if clusters is None else sum_by(clusters, values)


def combine_rows(factors: Floats, rows: Floats) -> Floats:
    """`factors @ rows`, added in one order, so that a column's result is the same in any batch."""
    total = np.zeros(rows.shape[1])
    for factor, row in zip(factors, rows, strict=True):
        total += factor * row
    return total
