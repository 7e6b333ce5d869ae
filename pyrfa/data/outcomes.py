"""Outcomes that take more than one column: `Surv(...)` and `cbind(successes, failures)`."""

from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats
from pyrfa.data.checks import choice
from pyrfa.data.columns import Column, as_column
from pyrfa.data.syntax import Expr
from pyrfa.data.table import Table, numeric

_SURV_TYPES = ("right", "left", "interval", "interval2", "counting")


@dataclass(frozen=True)
class Censored(Column):
    """A response from `lower` to `upper`, which are equal if it is exact and infinite if open.

    `values` is a finite point of that range. `entry` is when each row came under observation.
    """

    lower: Floats = field(kw_only=True)
    upper: Floats = field(kw_only=True)
    entry: Floats | None = field(default=None, kw_only=True)

    @property
    def events(self) -> Bools:
        return self.upper < np.inf

    @property
    def is_right_censored(self) -> bool:
        return bool(((self.lower == self.upper) | ~self.events).all())

    def take(self, keep: Bools) -> "Censored":
        entry = None if self.entry is None else self.entry[keep]
        lower, upper = self.lower[keep], self.upper[keep]
        return replace(self, values=self.values[keep], lower=lower, upper=upper, entry=entry)


@dataclass(frozen=True)
class Proportion(Column):
    """The share of successes in each row's `trials`."""

    trials: Floats = field(kw_only=True)

    def take(self, keep: Bools) -> "Proportion":
        return replace(self, values=self.values[keep], trials=self.trials[keep])


def censored(name: str, lower: Floats, upper: Floats, entry: Floats | None = None) -> Censored:
    if (lower > upper).any():
        raise ValueError(f"In {name}, an interval ends before it begins.")
    if entry is not None and (entry >= lower).any():
        raise ValueError(f"In {name}, a row's start is not before its stop.")
    middle = (
        np.where(np.isinf(lower), upper, lower) / 2 + np.where(np.isinf(upper), lower, upper) / 2
    )
    unknown = np.isinf(middle) | (False if entry is None else np.isnan(entry))
    return Censored(name, np.where(unknown, np.nan, middle), lower=lower, upper=upper, entry=entry)


def exact(column: Column) -> Censored:
    """Any numeric outcome, as a censored one."""
    return column if isinstance(column, Censored) else censored(column.name, *[column.values] * 2)


def _times(column: Column) -> Floats:
    values = numeric(column, "A time").values
    if (values < 0).any():
        raise ValueError(f"The time {column.name!r} holds a negative value.")
    return values


def _status(column: Column, codes: tuple[int, ...] = (0, 1)) -> Floats:
    values = numeric(column, "An event status").values
    if codes == (0, 1) and (values == 2).any() and not (values == 0).any():
        values = values - 1
    if not np.isin(values[~column.missing], codes).all():
        allowed = "0/1, 1/2 or True/False" if codes == (0, 1) else "0, 1, 2 or 3"
        raise ValueError(f"The event status {column.name!r} must be coded {allowed}.")
    return values


def right_censored(
    name: str, time: Column, status: Column, entry: Column | None = None
) -> Censored:
    times, events = _times(time), _status(status)
    upper = np.where(events == 0, np.inf, times) + 0 * events
    return censored(name, times, upper, None if entry is None else _times(entry))


def _surv_arguments(expr: Expr) -> tuple[list[Expr], str | None]:
    named = {arg.text: arg.args[0] for arg in expr.args if arg.kind == "argument"}
    unnamed = [arg for arg in expr.args if arg.kind != "argument"]
    kind = choice("Surv's type", named.pop("type").text, _SURV_TYPES) if "type" in named else None
    slots = []
    for slot in ("time", "time2", "event"):
        if slot in named or unnamed:
            slots.append(named.pop(slot) if slot in named else unnamed.pop(0))
    if named or unnamed:
        raise ValueError(f"In {expr}, Surv() takes only time, time2, event and type.")
    return slots, kind


def _read_surv(expr: Expr, table: Table) -> Censored:
    arguments, kind = _surv_arguments(expr)
    name, columns = str(expr), [table.column(argument) for argument in arguments]
    match kind, columns:
        case None | "right", [time]:
            return censored(name, _times(time), _times(time))
        case None | "right", [time, status]:
            return right_censored(name, time, status)
        case None | "counting", [entry, time, status]:
            return right_censored(name, time, status, entry)
        case "left", [time, status]:
            times, events = _times(time), _status(status)
            return censored(name, np.where(events == 0, -np.inf, times) + 0 * events, times)
        case "interval2", [first, second]:
            lower, upper = _times(first), _times(second)
            return censored(
                name, np.nan_to_num(lower, nan=-np.inf), np.nan_to_num(upper, nan=np.inf)
            )
        case "interval", [first, second, status]:
            times, codes = _times(first), _status(status, (0, 1, 2, 3))
            upper = np.select([codes == 0, codes == 3], [np.inf, _times(second)], times) + 0 * codes
            return censored(name, np.where(codes == 2, -np.inf, times), upper)
    raise ValueError(f"{name} has the wrong number of columns for its type.")


def _read_counts(expr: Expr, table: Table) -> Proportion:
    counts = [numeric(table.column(argument), "A count").values for argument in expr.args]
    if len(counts) != 2 or (np.array(counts) < 0).any():
        raise ValueError(f"{expr} must hold two columns of counts: successes and failures.")
    trials = counts[0] + counts[1]
    return Proportion(str(expr), counts[0] / np.where(trials == 0, np.nan, trials), trials=trials)


def read_outcome(expr: Expr, table: Table) -> Column:
    if expr.is_call("Surv"):
        return _read_surv(expr, table)
    return _read_counts(expr, table) if expr.is_call("cbind") else table.column(expr)


def outcome_from_array(y: Any, table: Table) -> Column:
    """One value per row; a structured array is scikit-survival's (event, time)."""
    fields = getattr(getattr(y, "dtype", None), "names", None)
    if fields is None:
        series = table.vector(y, "y")
        return as_column(series.name, series)
    if len(fields) != 2 or y.dtype[0].kind != "b":
        raise ValueError(
            "A structured y must have two fields: the event, True or False, and the time."
        )
    status, time = (
        table.numbers(pd.Series(y[name], table.frame.index, name=name), "y") for name in fields
    )
    return right_censored(f"Surv({time.name}, {status.name})", time, status)
