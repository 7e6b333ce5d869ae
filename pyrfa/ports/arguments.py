"""R arguments that pyrfa does not act on."""

from collections.abc import Iterable
from typing import Any


def drop_inert(
    arguments: dict[str, Any], defaults: dict[str, Any], cosmetic: Iterable[str]
) -> None:
    """Remove arguments that cannot change a result; refuse those that would, by name.

    `defaults` holds settings that are supported only at R's default value.
    """
    for name in cosmetic:
        arguments.pop(name, None)
    for name, default in defaults.items():
        value = arguments.pop(name, default)
        if value is not default and (default is None or value != default):
            raise ValueError(f"R's argument {name} is not supported, other than as {default!r}.")
