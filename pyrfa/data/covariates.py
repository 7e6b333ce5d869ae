"""The covariates of a forest, and how new rows are read in the same way."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column, Kind
from pyrfa.data.syntax import Expr
from pyrfa.data.table import Table, numeric


@dataclass(frozen=True)
class Covariate:
    """What a fit remembers of one covariate."""

    expr: Expr
    kind: Kind
    levels: tuple[str, ...]

    @property
    def name(self) -> str:
        return str(self.expr)

    def read(self, table: Table) -> Floats:
        """The covariate at new rows, with factors in the levels of the fit."""
        if self.kind in ("numeric", "logical"):
            column = table.column(self.expr)
            return column.values if column.missing.all() else numeric(column, "A covariate").values
        column = table.factor(self.expr)
        known = {level: position for position, level in enumerate(self.levels)}
        positions = np.array([*(known.get(level, -1) for level in column.levels), np.nan])
        values = positions[column.codes]
        if (values == -1).any():
            level = column.levels[column.codes[values == -1][0]]
            raise ValueError(f"{self.name!r} has the level {level!r}, which the fit never saw.")
        return values


def describe(variables: Sequence[Expr], columns: Sequence[Column]) -> list[Covariate]:
    return [Covariate(e, c.kind, c.levels) for e, c in zip(variables, columns, strict=True)]


def read_rows(covariates: Sequence[Covariate], data: Any) -> Floats:
    """The covariates at new rows, found by name."""
    table = Table(data, allow_empty=True)
    return np.column_stack([covariate.read(table) for covariate in covariates])


def named_by_position(matrix: Any, covariates: Sequence[Covariate]) -> pd.DataFrame:
    """A matrix whose columns are the covariates, in order."""
    if any(covariate.expr.kind != "name" for covariate in covariates):
        raise TypeError("The formula transforms its columns, so new data must be a DataFrame.")
    if np.ndim(matrix) != 2 or np.shape(matrix)[1] != len(covariates):
        raise ValueError(f"X must have {len(covariates)} columns; its shape is {np.shape(matrix)}.")
    return pd.DataFrame(matrix).set_axis([covariate.name for covariate in covariates], axis=1)


def stacked(columns: Sequence[Column]) -> Floats:
    return np.column_stack([column.values for column in columns])


def unordered_levels(columns: Sequence[Column]) -> Ints:
    """Each column's number of levels if it is an unordered factor, else 0."""
    return np.array([len(c.levels) if c.kind == "factor" else 0 for c in columns], dtype=np.int64)
