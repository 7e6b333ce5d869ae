"""Checks on scalar arguments."""

import math
from collections.abc import Collection
from numbers import Real
from typing import Any

import numpy as np


def whole_number(name: str, value: Any, minimum: int = 1) -> int:
    is_number = isinstance(value, Real) and not isinstance(value, bool) and math.isfinite(value)
    if not is_number or value != int(value) or value < minimum:
        raise ValueError(f"{name} must be a whole number, at least {minimum}; got {value!r}.")
    return int(value)


def proportion(name: str, value: Any, allow_zero: bool = False) -> float:
    if not isinstance(value, Real) or not 0 <= float(value) <= 1 or (value == 0 and not allow_zero):
        lowest = "from 0" if allow_zero else "above 0"
        raise ValueError(f"{name} must be a number {lowest} and up to 1; got {value!r}.")
    return float(value)


def confidence_level(level: float) -> float:
    if not 0 < level < 1:
        raise ValueError(f"level must lie between 0 and 1, such as 0.95; got {level!r}.")
    return level


def flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise ValueError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def choice(name: str, value: Any, options: Collection[str], abbreviated: bool = False) -> str:
    """One of the options. Where R matches arguments partially, a unique beginning will do."""
    if isinstance(value, str):
        if value in options:
            return value
        matches = [option for option in options if option.startswith(value)]
        if abbreviated and len(matches) == 1:
            return matches[0]
    raise ValueError(f"{name} must be one of {', '.join(map(repr, options))}; got {value!r}.")


def pick_one(argument: str, name: str | None, options: dict[str, Any], if_none: str) -> Any:
    """The option of that name; no name is needed if there is only one."""
    if not options:
        raise ValueError(if_none)
    only = next(iter(options)) if name is None and len(options) == 1 else name
    return options[choice(argument, only, options)]
