"""A user's frame, and the evaluation of formula variables in it."""

import operator
from collections.abc import Callable, Iterable
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats
from pyrfa.data.columns import Column, as_column, as_factor
from pyrfa.data.syntax import Expr
from pyrfa.limits import MAX_ROWS, require_at_most

_FUNCTIONS: dict[str, Callable[..., Any]] = {
    "abs": np.abs,
    "exp": np.exp,
    "log": np.log,
    "log10": np.log10,
    "log1p": np.log1p,
    "log2": np.log2,
    "sqrt": np.sqrt,
}
_ARITHMETIC: dict[str, Callable[..., Any]] = {
    "+": np.add,
    "-": np.subtract,
    "*": np.multiply,
    "/": np.divide,
    "^": np.power,
}
_LOGIC: dict[str, Callable[..., Any]] = {
    "<": operator.lt,
    ">": operator.gt,
    "<=": operator.le,
    ">=": operator.ge,
    "==": operator.eq,
    "!=": operator.ne,
    "&": np.logical_and,
    "|": np.logical_or,
}
_UNARY: dict[str, Callable[..., Any]] = {"+": np.positive, "-": np.negative, "!": np.logical_not}
_FACTORS = {"factor": False, "as.factor": False, "ordered": True, "as.ordered": True}
TRANSFORMS = (*_FACTORS, *_FUNCTIONS, "", "I", "offset")


def has_names(data: Any) -> bool:
    """Whether the data's columns have names."""
    is_structured = isinstance(data, np.ndarray) and data.dtype.names is not None
    return is_structured or isinstance(data, dict) or hasattr(data, "columns")


def _to_pandas(data: Any) -> pd.DataFrame:
    """A polars Categorical lists its levels as they happened to occur, so it counts as text."""
    frame = pd.DataFrame(data.to_pandas())
    if not type(data).__module__.startswith("polars"):
        return frame
    names = [name for name, c in frame.select_dtypes("category").items() if not c.cat.ordered]
    return frame.astype(dict.fromkeys(names, object))


def as_frame(data: Any) -> pd.DataFrame:
    """From pandas, polars or Arrow, a dict of columns, or a structured array."""
    if hasattr(data, "to_pandas"):
        data = _to_pandas(data)
    elif isinstance(data, dict | np.ndarray) and has_names(data):
        data = pd.DataFrame(data)
    if not isinstance(data, pd.DataFrame):
        raise TypeError(
            f"The data must be a pandas or polars DataFrame, not {type(data).__name__}."
        )
    return data


class Table:
    """Evaluates variables. Only the transforms listed in this module can run."""

    def __init__(self, data: Any, allow_empty: bool = False, called: str = "The data") -> None:
        data = as_frame(data)
        require_at_most(MAX_ROWS, len(data), "rows")
        if data.empty and not allow_empty:
            raise ValueError(f"The data frame is empty: {len(data)} rows, {data.shape[1]} columns.")
        self.frame, self.called = data, called
        self.names = [str(name) for name in data.columns]
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._repeated = {n for i, n in enumerate(self.names) if self._positions[n] != i}

    def __len__(self) -> int:
        return len(self.frame)

    def other_names(self, used: Iterable[Any]) -> list[str]:
        """What `.` stands for. Entries of `used` that are not names are passed over."""
        taken = {name for name in used if isinstance(name, str)}
        return [name for name in self.names if name not in taken]

    def series(self, name: str) -> pd.Series:
        if name not in self._positions:
            by_folded = {known.casefold(): known for known in self.names}
            close = get_close_matches(name.casefold(), by_folded, n=1)
            hint = f" Did you mean {by_folded[close[0]]!r}?" if close else ""
            raise ValueError(f"{self.called} has no column {name!r}.{hint}")
        if name in self._repeated:
            raise ValueError(f"The data has more than one column named {name!r}.")
        return self.frame[self.frame.columns[self._positions[name]]]

    def vector(self, given: Any, argument: str) -> pd.Series:
        """An argument that is a column's name, or one value per row."""
        if isinstance(given, str):
            return self.series(given)
        if np.shape(given) not in ((len(self),), (len(self), 1)):
            raise ValueError(
                f"{argument} must name a column or hold one value for each of the "
                f"{len(self)} rows; its shape is {np.shape(given)}."
            )
        if hasattr(given, "to_pandas"):
            given = _to_pandas(given).set_axis(self.frame.index).iloc[:, 0]
            given = given.rename(given.name or None)
        if isinstance(given, pd.DataFrame):
            given = given.iloc[:, 0]
        if not isinstance(given, pd.Series):
            return pd.Series(np.ravel(given) if np.ndim(given) == 2 else given, name=argument)
        index = self.frame.index
        if not given.index.equals(index) and given.index.isin(index).all():
            raise ValueError(f"{argument} has the data's row labels in another order; align them.")
        return given.rename(argument if given.name is None else str(given.name))

    def numbers(self, given: Any, argument: str) -> Column:
        """A `vector` that must be numeric."""
        series = self.vector(given, argument)
        return numeric(as_column(series.name, series), argument)

    def groups(self, given: Any, argument: str) -> Column:
        """A `vector` of labels."""
        series = self.vector(given, argument)
        return as_factor(series.name, series)

    def factor(self, expr: Expr) -> Column:
        """A variable that names groups, whatever its type."""
        return as_factor(str(expr), self._raw(expr))

    def grouping(self, expr: Expr, whole_numbers_are_groups: bool) -> Column:
        """A fixed-effect variable: labels of any kind are groups, and other numbers a slope."""
        series = self._raw(expr)
        if not pd.api.types.is_numeric_dtype(series):
            return as_factor(str(expr), series)
        column = self.column(expr)
        is_whole = expr.kind == "name" and not np.nan_to_num(column.values % 1).any()
        return self.factor(expr) if whole_numbers_are_groups and is_whole else column

    def _raw(self, expr: Expr) -> pd.Series:
        if expr.kind == "name":
            return self.series(expr.text)
        column = self.column(expr)
        series = column.series()
        return series.astype("boolean") if column.kind == "logical" else series

    def column(self, expr: Expr) -> Column:
        name = str(expr)
        if expr.kind == "name":
            return as_column(name, self.series(expr.text))
        if expr.kind == "number":
            return Column(name, np.full(len(self), float(expr.text)))
        if expr.kind == "call":
            return self._call(expr)
        if expr.is_operator("==", "!=") and expr.args[1].kind == "string":
            return self._is_level(expr)
        functions = _UNARY if len(expr.args) == 1 else _ARITHMETIC | _LOGIC
        if not expr.is_operator(*functions):
            raise ValueError(f"{name!r} cannot be used as a variable in this formula.")
        return self._apply(functions[expr.text], expr)

    def _call(self, expr: Expr) -> Column:
        if expr.text not in TRANSFORMS:
            listed = ", ".join(sorted(filter(None, TRANSFORMS)))
            raise ValueError(f"Formulas cannot call {expr.text}(). They can call: {listed}.")
        if len(expr.args) != 1:
            raise ValueError(f"In {str(expr)!r}, {expr.text}() takes one argument.")
        if expr.text in _FACTORS:
            return as_factor(str(expr), self._raw(expr.args[0]), _FACTORS[expr.text])
        if expr.text in _FUNCTIONS:
            return self._apply(_FUNCTIONS[expr.text], expr)
        inner = self.column(expr.args[0])
        return Column(str(expr), inner.values, inner.kind, inner.levels)

    def _is_level(self, expr: Expr) -> Column:
        column, level = self.factor(expr.args[0]), expr.args[1].text
        position = column.levels.index(level) if level in column.levels else -1
        result = _LOGIC[expr.text](column.values, position)
        return Column(str(expr), np.where(column.missing, np.nan, result), "logical")

    def _apply(self, function: Callable[..., Any], expr: Expr) -> Column:
        inputs = [numeric(self.column(arg), f"An argument of {expr}").values for arg in expr.args]
        with np.errstate(all="ignore"):
            result = function(*inputs)
        missing = np.isnan(inputs).any(axis=0)
        invalid = ~np.isfinite(result) & ~missing
        if invalid.any():
            row = self.frame.index[invalid.argmax()]
            raise ValueError(f"{expr} is not finite in {invalid.sum()} rows, first in row {row}.")
        values = np.where(missing, np.nan, result)
        return Column(str(expr), values, "logical" if result.dtype == bool else "numeric")

    def offset(self, offsets: Iterable[Expr]) -> Floats:
        """The sum of a formula's offsets."""
        columns = (numeric(self.column(expr), "The offset").values for expr in offsets)
        return sum(columns, np.zeros(len(self)))

    def weights(self, given: Any, argument: str = "weights") -> Column | None:
        if given is None:
            return None
        column = self.numbers(given, argument)
        if (column.values < 0).any():
            raise ValueError(
                f"{argument} must not be negative, but {column.name!r} has such values."
            )
        return column

    def usable_rows(
        self, required: Iterable[Column | None], weights: Iterable[Column | None] = ()
    ) -> tuple[Bools, int]:
        """The rows with every required value and no zero weight, and how many lack a value."""
        keep, lacking = np.ones(len(self), dtype=bool), np.zeros(len(self), dtype=bool)
        given_weights = [column for column in weights if column is not None]
        for column in given_weights:
            keep &= column.values != 0
        for column in [*filter(None, required), *given_weights]:
            if column.missing.all():
                raise ValueError(f"{column.name!r} is missing in every row.")
            lacking |= column.missing
        if not (keep & ~lacking).any():
            raise ValueError("No row is left: each one lacks a needed value or has weight zero.")
        return keep & ~lacking, int((keep & lacking).sum())


def numeric(column: Column, role: str) -> Column:
    """Refuse a factor where numbers are needed."""
    if column.has_levels:
        shown = ", ".join(repr(level) for level in column.levels[:3])
        raise ValueError(
            f"{role} must be numeric, but {column.name!r} holds text or categories ({shown})."
        )
    return column
