"""Typed columns: what a pandas column means to a model."""

from dataclasses import dataclass, replace
from typing import Any, Literal

import numpy as np
import pandas as pd
from pandas.api import types

from pyrfa.arrays import Bools, Floats, Ints

Kind = Literal["numeric", "logical", "ordered", "factor"]

_NUMBER_TYPES = {"integer", "floating", "mixed-integer-float", "decimal", "empty"}
_IDENTIFIER_LEVELS = 50
DATE = r"\d{1,4}[-/. ]+\w{1,9}[-/., ]+\d{2,4}\b|[A-Za-z]{3,9}\.? \d{1,2}, \d{4}"
_DRESSED_NUMBER = "[-+\u2212($€£ ]*[0-9][0-9.,' \u00a0\u202f]*[-%)$€£ ]*"


@dataclass(frozen=True)
class Column:
    """A variable as floats, NaN where missing. Factors hold their level's position, from 0."""

    name: str
    values: Floats
    kind: Kind = "numeric"
    levels: tuple[str, ...] = ()

    @property
    def has_levels(self) -> bool:
        return self.kind in ("ordered", "factor")

    @property
    def missing(self) -> Bools:
        return np.isnan(self.values)

    @property
    def codes(self) -> Ints:
        """Level positions, -1 where missing."""
        return np.nan_to_num(self.values, nan=-1).astype(np.intp)

    def take(self, keep: Bools) -> "Column":
        """The kept rows, without the levels that none of them has."""
        column = replace(self, values=self.values[keep])
        if not self.has_levels:
            return column
        codes = column.codes
        used = np.bincount(codes + 1, minlength=len(self.levels) + 1)[1:] > 0
        positions = np.append(np.cumsum(used) - 1.0, np.nan)
        levels = tuple(level for level, occurs in zip(self.levels, used, strict=True) if occurs)
        return replace(self, values=positions[codes], levels=levels)

    def series(self) -> pd.Series:
        if not self.has_levels:
            return pd.Series(self.values, name=self.name)
        ordered = self.kind == "ordered"
        return pd.Series(
            pd.Categorical.from_codes(self.codes, self.levels, ordered), name=self.name
        )


def level_label(value: Any) -> str:
    """A level as R prints it, so that 2, 2.0 and "2" are one level."""
    if isinstance(value, bool | np.bool_):
        return "TRUE" if value else "FALSE"
    if isinstance(value, float | np.floating) and float(value).is_integer():
        return str(int(value))
    return str(value)


def _level_order(value: Any) -> tuple[int, Any, str]:
    # R sorts text as a dictionary does: by letter first, lower case before upper.
    return (1, value.casefold(), value.swapcase()) if isinstance(value, str) else (0, value, "")


def _without_arrow_dictionary(series: pd.Series) -> pd.Series:
    if isinstance(series.dtype, pd.ArrowDtype) and hasattr(
        series.dtype.pyarrow_dtype, "index_type"
    ):
        return series.array.__arrow_array__().to_pandas()
    return series


def as_factor(name: str, series: pd.Series, ordered: bool = False) -> Column:
    """Read any column as a factor. A categorical keeps its order of levels."""
    series = _without_arrow_dictionary(series)
    if isinstance(series.dtype, pd.CategoricalDtype):
        codes, values = series.cat.codes.to_numpy(), series.cat.categories.tolist()
        order = list(range(len(values)))
        ordered = ordered or series.cat.ordered
    else:
        codes, uniques = pd.factorize(series)
        values = uniques.tolist()
        order = sorted(range(len(values)), key=lambda index: _level_order(values[index]))
    merged, labels = pd.factorize(np.array([level_label(values[i]) for i in order], dtype=object))
    positions = np.full(len(values) + 1, np.nan)
    positions[order] = merged
    return Column(name, positions[codes], "ordered" if ordered else "factor", tuple(labels))


def as_column(name: str, series: pd.Series) -> Column:
    """Read a column by its type: numbers, dates (as days), True/False, text or categorical."""
    series = _without_arrow_dictionary(series)
    if isinstance(series.dtype, pd.CategoricalDtype):
        return as_factor(name, series)
    content = types.infer_dtype(series, skipna=True)
    if content in ("datetime64", "datetime", "date"):
        series = pd.to_datetime(series, utc=True) - pd.Timestamp(0, tz="UTC")
    if content in ("datetime64", "datetime", "date", "timedelta64", "timedelta"):
        series, content = pd.to_timedelta(series) / pd.Timedelta(days=1), "floating"
    if content == "complex":
        raise ValueError(f"Column {name!r} holds complex numbers.")
    if content not in _NUMBER_TYPES and content != "boolean":
        return _text_column(name, series)
    values = series.to_numpy(dtype=np.float64, na_value=np.nan)
    if np.isinf(values).any():
        raise ValueError(f"Column {name!r} holds an infinite value.")
    return Column(name, values, "logical" if content == "boolean" else "numeric")


def _text_column(name: str, series: pd.Series) -> Column:
    """Text is a factor, unless it looks like damaged numbers or like an identifier."""
    column = as_factor(name, series)
    levels = pd.Series(column.levels, dtype=object)
    numbers = pd.to_numeric(levels, errors="coerce")
    is_number = numbers.notna().to_numpy()
    rows_per_level = np.bincount(column.codes + 1, minlength=len(levels) + 1)[1:]
    rows = rows_per_level.sum()
    remedy = "If it is a factor, make it categorical or write factor() around it."
    are_measured = (numbers % 1 > 0).sum() > max(2, len(levels) / 2)
    if not is_number.all() and (are_measured or rows_per_level[is_number].sum() >= 0.9 * rows):
        raise ValueError(
            f"Column {name!r} holds numbers and the text {levels[~is_number].iloc[0]!r}. "
            f"Correct that value or set it to missing. {remedy}"
        )
    if is_number.sum() > _IDENTIFIER_LEVELS:
        raise ValueError(f"Column {name!r} holds numbers stored as text; convert it. {remedy}")
    texts = levels.astype("string")
    if len(levels) > 2 and texts.str.match(DATE).all():
        raise ValueError(
            f"Column {name!r} holds dates as text, such as {levels[0]!r}. Convert it to dates; "
            f"in a file, write them as 2024-12-31. {remedy}"
        )
    if len(levels) > 2 and texts.str.fullmatch(_DRESSED_NUMBER).all() and not is_number.all():
        raise ValueError(
            f"Column {name!r} holds numbers with marks or units, such as "
            f"{levels[~is_number].iloc[0]!r}. Remove those. {remedy}"
        )
    plain = texts.str.normalize("NFKC").str.casefold().str.strip().str.rstrip(".")
    if plain.duplicated().any():
        first, second = levels[plain == plain[plain.duplicated()].iloc[0]][:2]
        raise ValueError(
            f"Column {name!r} spells one value both {first!r} and {second!r}. Make them alike. "
            "If they do differ, make it categorical or write factor() around it."
        )
    if len(levels) > max(_IDENTIFIER_LEVELS, rows / 2):
        raise ValueError(
            f"Column {name!r} looks like an identifier: {len(levels):,} different texts in "
            f"{rows:,} rows. Leave it out of the formula. {remedy}"
        )
    return column


def crossed(columns: list[Column]) -> Column:
    """The factor whose levels are the combinations of the given factors that occur."""
    if len(columns) == 1:
        return columns[0]
    combinations, codes = np.unique([c.codes for c in columns], axis=1, return_inverse=True)
    levels = tuple(
        ":".join(column.levels[code] for column, code in zip(columns, combination, strict=True))
        for combination in combinations.T
    )
    name = ":".join(column.name for column in columns)
    return Column(name, codes.ravel().astype(np.float64), "factor", levels)


def lie_within(groups: Ints, clusters: Ints) -> bool:
    """Whether each group has all its rows in one cluster."""
    cluster_of_group = np.empty(groups.max() + 1, dtype=clusters.dtype)
    cluster_of_group[groups] = clusters
    return bool((cluster_of_group[groups] == clusters).all())


def is_nested_factor(column: Column, clusters: Ints) -> bool:
    """Such a factor's levels cannot be learnt while their cluster is held out."""
    return column.has_levels and not column.missing.any() and lie_within(column.codes, clusters)
