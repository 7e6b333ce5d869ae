"""Plots. Each takes `ax=` and returns the axes."""

from importlib import import_module
from typing import Any

# Loaded on first use: RFA's plots must not wait for the forests' imports.
_HOMES = {
    **dict.fromkeys(["resamples", "coefficient", "residuals"], "average"),
    **dict.fromkeys(
        ["effects", "density", "dependence", "overlap", "importance", "sorted", "outcome"],
        "effects",
    ),
    "tree": "trees",
}
__all__ = [f"plot_{kind}" for kind in _HOMES]


def __getattr__(name: str) -> Any:
    if name not in __all__:
        raise AttributeError(f"module 'pyrfa.plots' has no attribute {name!r}")
    return getattr(import_module(f"pyrfa.plots.{_HOMES[name.removeprefix('plot_')]}"), name)


def __dir__() -> list[str]:
    return __all__
