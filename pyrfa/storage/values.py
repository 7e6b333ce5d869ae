"""Plain values and listed records as JSON, with their arrays set aside.

The records' names and fields are the file format. Changing one takes a new version and a migration.
"""

from dataclasses import fields, is_dataclass
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.data.columns import Column
from pyrfa.data.covariates import Covariate
from pyrfa.data.design import Design
from pyrfa.data.formula import Terms
from pyrfa.data.outcomes import Censored, Proportion
from pyrfa.data.partitioned import Sample
from pyrfa.data.roles import Treatment
from pyrfa.data.syntax import Expr
from pyrfa.effects.evidence import Evidence
from pyrfa.effects.refinement import Refinement
from pyrfa.effects.trend.atoms import Atoms, Rules
from pyrfa.effects.trend.curves import Curves
from pyrfa.effects.trend.trend import Trend
from pyrfa.families.base import Observations, Splitting
from pyrfa.families.catalogue import Family
from pyrfa.nuisance.bases import Bases, Spline
from pyrfa.nuisance.centring import Centres, Centring
from pyrfa.nuisance.features import ForestCoding, LinearCoding
from pyrfa.nuisance.prognosis import Learnt
from pyrfa.nuisance.stacking import Predictor
from pyrfa.ports.base_models import RModel
from pyrfa.ports.controls import Options
from pyrfa.trees import control
from pyrfa.trees.forest import Forest
from pyrfa.trees.nodes import NODE, Trees
from pyrfa.trees.plans import GivenSamples, RandomSamples
from pyrfa.trees.regression_forest import RegressionTrees
from pyrfa.trees.sampling import Sampler, Samples
from pyrfa.trees.streams import Seed

_RECORDS: dict[str, type] = {
    record.__name__: record
    for record in (
        *(Column, Censored, Proportion, Covariate, Design, Expr, Terms, Sample, Treatment),
        *(Family, Observations, Splitting, Centres, Centring, Learnt, Predictor, Bases, Spline),
        *(ForestCoding, LinearCoding, RegressionTrees, Trees, Forest, Samples, Sampler),
        *(Atoms, Curves, Rules, Trend, Evidence, Refinement),
        *(RModel, Options, GivenSamples, RandomSamples, control.ArmRule),
    )
} | {"GrowthRules": control.Rules}
_NAMES = {record: name for name, record in _RECORDS.items()}


class Encoder:
    """An array that occurs twice is stored once."""

    def __init__(self) -> None:
        self.arrays: dict[str, np.ndarray] = {}
        self._names: dict[int, str] = {}

    def _array(self, array: np.ndarray) -> Any:
        if array.dtype == NODE:
            return {"nodes": self({name: array[name] for name in NODE.names or ()})}
        if array.dtype.kind == "O":
            return self(array.tolist())
        name = self._names.setdefault(id(array), str(len(self._names)))
        self.arrays[name] = array
        return {"array": name}

    def _index(self, index: pd.Index) -> Any:
        if isinstance(index, pd.MultiIndex):
            return {"levels": [self(index.get_level_values(k)) for k in range(index.nlevels)]}
        if isinstance(index.dtype, np.dtype) and index.dtype.kind != "O":
            return {"index": self([index.to_numpy(), str(index.dtype), index.name])}
        labels = [
            v if isinstance(v, int | float | str) else None if v is pd.NA else str(v) for v in index
        ]
        return {"index": self([labels, str(index.dtype), index.name])}

    def __call__(self, value: Any) -> Any:
        if isinstance(value, np.generic):
            return value.item()
        if value is None or isinstance(value, bool | int | float | str):
            return value
        if type(value) in _NAMES:
            names = (
                [field.name for field in fields(value)] if is_dataclass(value) else value._fields
            )
            return {
                "record": _NAMES[type(value)],
                "fields": {n: self(getattr(value, n)) for n in names},
            }
        match value:
            case np.ndarray():
                return self._array(value)
            case pd.Series() | pd.DataFrame():
                return self._array(value.to_numpy())
            case pd.Index():
                return self._index(value)
            case Seed():
                return {"seed": self([value.entropy, value.spawn_key])}
            case dict():
                return {"pairs": [[self(key), self(item)] for key, item in value.items()]}
            case tuple():
                return {"tuple": list(map(self, value))}
            case list():
                return list(map(self, value))
        raise TypeError(f"A {type(value).__name__} cannot be saved.")


def decode(content: Any, arrays: dict[str, np.ndarray]) -> Any:
    def part(inner: Any) -> Any:
        return decode(inner, arrays)

    match content:
        case list():
            return list(map(part, content))
        case {"array": name}:
            return arrays[name]
        case {"record": name, "fields": values}:
            return _RECORDS[name](**{key: part(value) for key, value in values.items()})
        case {"pairs": pairs}:
            return {part(key): part(item) for key, item in pairs}
        case {"tuple": items}:
            return tuple(map(part, items))
        case {"nodes": inner}:
            columns = part(inner)
            nodes = np.zeros(len(columns["column"]), NODE)
            for name, column in columns.items():
                nodes[name] = column
            return nodes
        case {"seed": inner}:
            entropy, spawn_key = part(inner)
            return Seed(entropy, spawn_key=spawn_key)
        case {"index": inner}:
            labels, dtype, name = part(inner)
            return pd.Index(labels, dtype=dtype, name=name)
        case {"levels": levels}:
            return pd.MultiIndex.from_arrays(part(levels))
    return content
