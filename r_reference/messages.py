"""Requests and results as JSON. Factors travel as codes, levels and an ordered flag."""

import json
from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

_EPOCH, _DAY = pd.Timestamp(0, tz="UTC"), 86_400


def _with_nulls(values: pd.Series) -> list[Any]:
    return values.astype(object).where(values.notna(), None).tolist()


def _encode_column(column: pd.Series) -> dict[str, Any]:
    if isinstance(column.dtype, pd.CategoricalDtype):
        codes = [None if code < 0 else code + 1 for code in column.cat.codes.tolist()]
        levels = [str(level) for level in column.cat.categories]
        return {"type": "factor", "values": codes, "levels": levels, "ordered": column.cat.ordered}
    if types.is_bool_dtype(column) or types.infer_dtype(column) == "boolean":
        return {"type": "logical", "values": _with_nulls(column)}
    if types.is_numeric_dtype(column):
        return {"type": "double", "values": _with_nulls(column.astype("Float64"))}
    if types.infer_dtype(column) in ("string", "empty"):
        return {"type": "character", "values": _with_nulls(column)}
    if types.infer_dtype(column) in ("datetime64", "datetime", "date"):
        seconds = (pd.to_datetime(column, utc=True) - _EPOCH).dt.total_seconds()
        kind = "POSIXct" if (seconds % _DAY).any() else "Date"
        return {"type": "double", "values": _with_nulls(seconds), "time": kind}
    raise TypeError(f"Column {column.name!r} of type {column.dtype} cannot be sent to R.")


def _pandas_types(frame: pd.DataFrame) -> str:
    """What R's types cannot hold. It travels as an attribute, so a frame comes back as it went."""
    columns = [
        {
            "dtype": str(c.dtype),
            "labels": c.cat.categories.tolist() if c.dtype == "category" else None,
        }
        for _, c in frame.items()
    ]
    return json.dumps(
        {"columns": columns, "names": frame.columns.tolist(), "index": frame.index.tolist()},
        default=str,
    )


def _encode(value: Any, with_types: bool) -> Any:
    if value is None:
        return None
    if isinstance(value, pd.DataFrame):
        columns = [_encode_column(column) for _, column in value.items()]
        frame = {"type": "frame", "names": [str(name) for name in value], "values": columns}
        return frame | {"pandas": _pandas_types(value)} if with_types else frame
    if isinstance(value, dict):
        items = [_encode(item, with_types) for item in value.values()]
        return {"type": "list", "names": list(value), "values": items}
    array = np.asarray(value)
    encoded = _encode_column(pd.Series(array.ravel(order="F")))
    return encoded | {"dim": array.shape} if array.ndim > 1 else encoded


def encode_request(function: str, arguments: dict[str, Any], with_types: bool = False) -> str:
    """`function` is one of those in `scripts/`. Frames that are to return go `with_types`."""
    return json.dumps({"function": function, "arguments": _encode(arguments, with_types)})


def _decode_column(column: dict[str, Any]) -> pd.Series:
    kind, values = column["kind"][0], pd.Series(column["values"])
    if kind in ("factor", "ordered"):
        codes = values.fillna(0).astype(int) - 1
        return pd.Series(
            pd.Categorical.from_codes(codes, column["levels"].tolist(), kind == "ordered")
        )
    if kind == "time":
        return pd.to_datetime(values, unit="s").dt.round("us")
    return values.astype(
        {"logical": "boolean", "integer": "Int64", "character": "string"}.get(kind, float)
    )


def _as_it_went(column: pd.Series, dtype: str, labels: list[Any] | None) -> pd.Series:
    if labels is not None:
        return column.cat.rename_categories(labels)
    if isinstance(types.pandas_dtype(dtype), pd.DatetimeTZDtype):
        column = column.dt.tz_localize("UTC")
    return column.astype(dtype)


def _decode_frame(parts: dict[str, Any]) -> pd.DataFrame:
    columns, names, index = (
        list(map(_decode_column, parts["columns"])),
        parts["names"].tolist(),
        None,
    )
    if parts["pandas"] is not None:
        sent = json.loads(parts["pandas"][0])
        columns = [
            _as_it_went(c, **known) for c, known in zip(columns, sent["columns"], strict=True)
        ]
        names, index = sent["names"], sent["index"]
    frame = pd.concat(columns, axis=1).set_axis(names, axis=1)
    return frame if index is None else frame.set_axis(index)


def decode_result(value: Any) -> Any:
    """Named lists become dicts, others lists; vectors and matrices become arrays, with NaN for NA."""
    if value is None:
        return None
    if value["type"] == "frame":
        return _decode_frame(decode_result(value["parts"]))
    if value["type"] == "list":
        items = [decode_result(item) for item in value["values"]]
        return dict(zip(value["names"], items, strict=True)) if value["names"] else items
    array = np.array(value["values"], dtype=object if value["type"] == "character" else float)
    return array.reshape(value["dim"] or -1, order="F")
