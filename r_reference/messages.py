"""Requests and results as JSON. Factors travel as codes, levels and an ordered flag."""

import json
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types


def _with_nulls(values: pd.Series) -> list[Any]:
    return values.astype(object).where(values.notna(), None).tolist()


def _encode_column(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = [None if code < 0 else code + 1 for code in column.cat.codes.tolist()]
        levels = [str(level) for level in column.cat.categories]
        return {"type": "factor", "values": codes, "levels": levels, "ordered": column.cat.ordered}
    if types.is_bool_dtype(column):
        return {"type": "logical", "values": _with_nulls(column)}
    if types.is_numeric_dtype(column):
        return {"type": "double", "values": _with_nulls(column.astype("Float64"))}
    if types.infer_dtype(column) == "string":
        return {"type": "character", "values": _with_nulls(column)}
    raise TypeError(f"Column {column.name!r} of type {column.dtype} cannot be sent to R.")


def _encode(value: Any) -> Any:
    if value is None:
        return None
    if isinstance(value, pd.DataFrame):
        columns = [_encode_column(column) for _, column in value.items()]
        return {"type": "frame", "names": [str(name) for name in value], "values": columns}
    if isinstance(value, dict):
        return {
            "type": "list",
            "names": list(value),
            "values": [_encode(v) for v in value.values()],
        }
    array = np.asarray(value)
    encoded = _encode_column(pd.Series(array.ravel(order="F")))
    return encoded | {"dim": array.shape} if array.ndim > 1 else encoded


def encode_request(function: str, arguments: dict[str, Any]) -> str:
    """`function` is one of those in `scripts/`."""
    return json.dumps({"function": function, "arguments": _encode(arguments)})


def decode_result(value: Any) -> Any:
    """Named lists become dicts, others lists; vectors and matrices become arrays, with NaN for NA."""
    if value is None:
        return None
    if value["type"] == "list":
        items = [decode_result(item) for item in value["values"]]
        return dict(zip(value["names"], items, strict=True)) if value["names"] else items
    array = np.array(value["values"], dtype=object if value["type"] == "character" else float)
    return array.reshape(value["dim"] or -1, order="F")
