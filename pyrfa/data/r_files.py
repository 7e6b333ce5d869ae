"""Data frames in R's .rds and .RData files, read without R."""

import warnings
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from pyrfa.data.checks import pick_one


def _factor(codes: Any, attributes: dict[str, Any]) -> pd.Categorical:
    positions = pd.array(codes, dtype="Int64").fillna(0).to_numpy(int) - 1
    levels = list(map(str, attributes["levels"]))
    return pd.Categorical.from_codes(positions, levels, "ordered" in attributes["class"])


_CLASSES = {
    "factor": _factor,
    "ordered": _factor,
    "Date": lambda days, _: pd.to_datetime(pd.Series(days), unit="D").array,
    "POSIXct": lambda seconds, _: pd.to_datetime(pd.Series(seconds), unit="s").array,
}


def _entries(pairs: Any) -> Iterator[tuple[str, Any]]:
    """Of a pair list, which is how R stores a workspace and an object's attributes."""
    while pairs is not None and pairs.tag is not None:
        yield (pairs.tag.referenced_object or pairs.tag).value.value.decode(), pairs.value[0]
        pairs = pairs.value[1]


def read_r(path: Path, name: str | None) -> pd.DataFrame:
    """Only the frame is converted, as rdata fails on some of a workspace's functions."""
    import rdata

    # It warns about each class that it lacks, such as a tibble's, and then reads the next.
    with warnings.catch_warnings(action="ignore"):
        try:
            file = rdata.parser.parse_file(path)
        except NotImplementedError as error:
            raise ValueError(f"{error}. In R, save the data frame alone with saveRDS") from error
        is_workspace = path.suffix.lower() != ".rds"
        objects = _entries(file.object) if is_workspace else [(path.stem, file.object)]
        frames = {key: x for key, x in objects if "row.names" in dict(_entries(x.attributes))}
        chosen = replace(file, object=pick_one("table", name, frames, "it holds no data frame"))
        classes = dict(rdata.conversion.DEFAULT_CLASS_MAP) | _CLASSES
        frame = rdata.conversion.convert(chosen, constructor_dict=classes, default_encoding="utf-8")
    return frame.rename(columns=str)
