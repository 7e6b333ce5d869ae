"""Reading a data file, by its suffix."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import pandas as pd

from pyrfa.data.r_files import read_r
from pyrfa.data.sheets import read_delimited, read_workbook
from pyrfa.data.table import Table
from pyrfa.saving import FilePath

_TEXT = (".csv", ".tsv", ".txt", ".tab")
_STATISTICAL = {
    ".dta": "dta",
    ".sav": "sav",
    ".zsav": "sav",
    ".sas7bdat": "sas7bdat",
    ".xpt": "xport",
}
SUFFIXES = (*_TEXT, ".xlsx", ".parquet", ".rds", ".rdata", ".rda", *_STATISTICAL)


def _read_statistical(path: Path, kind: str) -> pd.DataFrame:
    """A column whose values all have labels becomes a factor, with levels in their codes' order."""
    import pyreadstat

    frame, about = getattr(pyreadstat, f"read_{kind}")(str(path))
    for name, labels in about.variable_value_labels.items():
        if frame[name].dropna().isin(labels).all():
            levels = dict.fromkeys(
                labels[code] for code in sorted(labels, key=lambda c: (isinstance(c, str), c))
            )
            frame[name] = pd.Categorical(
                frame[name].map(labels), list(levels), about.variable_measure.get(name) == "ordinal"
            )
    texts = frame.select_dtypes(["object", "string"])
    return frame.assign(**texts.mask(texts == ""))


def _read(path: Path, table: str | None, text: dict[str, Any]) -> pd.DataFrame:
    suffix = Path(path.name.lower().removesuffix(".gz")).suffix
    if suffix not in SUFFIXES:
        raise ValueError(f"its suffix is none of {', '.join(SUFFIXES)}")
    if suffix in _TEXT:
        return read_delimited(path, **text)
    if suffix == ".xlsx":
        return read_workbook(path, table, text["decimal"])
    if suffix == ".parquet":
        return pd.read_parquet(path)
    return (
        _read_statistical(path, _STATISTICAL[suffix])
        if suffix in _STATISTICAL
        else read_r(path, table)
    )


def read_data(
    path: FilePath,
    *,
    factors: Sequence[str] = (),
    table: str | None = None,
    sep: str | None = None,
    decimal: str | None = None,
    encoding: str = "utf-8-sig",
) -> pd.DataFrame:
    """A frame from CSV, TSV, xlsx, Parquet, R, Stata, SPSS or SAS.

    `factors` names coded columns. `table` picks a sheet or one of a workspace's frames. `sep`,
    `decimal` and `encoding` are for text files.
    """
    file = Path(path)
    if not file.is_file():
        raise FileNotFoundError(f"There is no file {file}.")
    try:
        frame = _read(file, table, {"sep": sep, "decimal": decimal, "encoding": encoding})
    except UnicodeError:
        raise ValueError(
            f"{file} is not {encoding.removesuffix('-sig')} text. Save it as UTF-8, or give its "
            "encoding: cp1252 for Windows' CSV, utf-16 for Excel's Unicode text."
        ) from None
    except Exception as error:  # each library has errors of its own
        raise ValueError(
            f"Cannot read {file}: {str(error).strip().rstrip('.') or type(error).__name__}."
        ) from error
    for name in [factors] if isinstance(factors, str) else factors:
        frame[name] = Table(frame).groups(name, "factors").series().array
    return frame
