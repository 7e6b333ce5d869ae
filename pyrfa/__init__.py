"""Random Forest Adjustment and model-based forests for treatment effects."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from pyrfa import datasets, parity, plots, ports
    from pyrfa.average.result import RFAResult
    from pyrfa.average.stacked import rfa
    from pyrfa.data.files import read_data
    from pyrfa.effects.estimator import ModelForest, effect_forest
    from pyrfa.effects.tree import effect_tree
    from pyrfa.storage.files import load

__all__ = [
    "ModelForest",
    "RFAResult",
    "datasets",
    "effect_forest",
    "effect_tree",
    "load",
    "parity",
    "plots",
    "ports",
    "read_data",
    "rfa",
]

# Names load on first use, as pandas, Numba and scikit-learn take seconds to import.
_HOMES = {
    "ModelForest": "effects.estimator",
    "RFAResult": "average.result",
    "effect_forest": "effects.estimator",
    "effect_tree": "effects.tree",
    "load": "storage.files",
    "read_data": "data.files",
    "rfa": "average.stacked",
}


def __getattr__(name: str) -> Any:
    if name in _HOMES:
        return getattr(import_module(f"pyrfa.{_HOMES[name]}"), name)
    if name in __all__:
        return import_module(f"pyrfa.{name}")
    raise AttributeError(f"module 'pyrfa' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
