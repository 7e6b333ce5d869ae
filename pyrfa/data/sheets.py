"""Tables as people save them in text files and workbooks."""

import csv
import gzip
import re
import warnings
from functools import partial
from itertools import islice
from pathlib import Path

import pandas as pd
from pandas.api.types import infer_dtype
from pandas.tseries.api import guess_datetime_format

from pyrfa.data.checks import choice, pick_one
from pyrfa.data.columns import DATE

_MISSING = ["", "NA", "NaN", "nan", "N/A", "n/a", "#N/A", "NULL", "."]
_HEAD_LINES = 100
_SEPARATORS = "\t;|, "
_NUMBER = r"[-+]?[\d.,]+(?:[eE][-+]?\d+)?"
_WITH_COMMA = r"[-+]?\d+(?:,\d+)?(?:[eE][-+]?\d+)?"
_MAYBE_THOUSANDS = r"[-+]?(?:\d{1,3}|[1-9]\d{0,2}[,.]\d{3})"


def _header_position(rows: list[list[str]]) -> int:
    """The fullest row above the first numbers. Titles and notes above it have fewer cells."""
    cells = [[cell.strip() for cell in row if cell.strip()] for row in rows]
    if not any(cells):
        raise ValueError("it is empty")
    widest = max(map(len, cells))
    full = [k for k, row in enumerate(cells) if len(row) > widest / 2]
    has_values = (any(c in _MISSING or re.fullmatch(_NUMBER, c) for c in cells[k]) for k in full)
    n_above = next((k for k, found in enumerate(has_values) if found), 0)
    return max(full[: max(n_above, 1)], key=lambda k: len(rows[k]) - rows[k][1:].count(""))


def _separator(lines: list[str]) -> str:
    """From below any title. Cells are blanked: quotes mislead the sniffer, and text slows it."""
    blanked = re.sub(r'"[^"]*"|[\w.\']+', "_", "".join(lines))
    filled = [line for line in blanked.splitlines() if line.strip()]
    if not set("".join(filled)) & set(_SEPARATORS):
        return ","
    sniffer = csv.Sniffer()
    sniffer.preferred = list(_SEPARATORS)
    try:
        return sniffer.sniff("\n".join(filled[min(len(filled) // 4, 5) :]), _SEPARATORS).delimiter
    except csv.Error:
        raise ValueError("its separator is unclear; give it as sep") from None


def _decimal_commas(texts: dict[int, pd.Series], decimal: str | None) -> dict[int, pd.Series]:
    """The text columns that are numbers with decimal commas, as numbers."""
    values = {k: pd.Series(column.dropna().unique()) for k, column in texts.items()}
    numbers = {
        k: v for k, v in values.items() if decimal != "." and v.str.fullmatch(_WITH_COMMA).all()
    }
    with_commas = [v for v in numbers.values() if v.str.contains(",").any()]
    if (
        decimal is None
        and with_commas
        and all(v.str.fullmatch(_MAYBE_THOUSANDS).all() for v in with_commas)
    ):
        example = with_commas[0][with_commas[0].str.contains(",")].iloc[0]
        raise ValueError(
            f'the comma in {example} may mark decimals or thousands; give decimal as "," or "."'
        )
    return {k: texts[k].str.replace(",", ".").astype(float) for k in numbers}


def _with_dates(column: pd.Series) -> pd.Series:
    """Dates, if there is just one way to read them all. Otherwise the text stays."""
    filled = column.dropna()
    if filled.empty or not (re.match(DATE, first := filled.iloc[0]) and re.search(r"\d{4}", first)):
        return column
    with warnings.catch_warnings(action="ignore"):
        forms = {guess_datetime_format(first, day) for day in (False, not first[:4].isdigit())}
    readings = [pd.to_datetime(column, format=f, errors="coerce", utc=True) for f in forms if f]
    readings = [dates for dates in readings if dates.count() == len(filled)]
    return readings[0] if readings and readings[0].equals(readings[-1]) else column


def _not_numeric(frame: pd.DataFrame) -> dict[int, pd.Series]:
    return {k: frame[k] for k, dtype in frame.dtypes.items() if dtype.kind == "O"}


def _tidied(frame: pd.DataFrame, header: list[str], decimal: str | None) -> pd.DataFrame:
    """`frame` has the rows below the `header`, in numbered columns."""
    texts = {k: c.str.strip() for k, c in _not_numeric(frame).items() if infer_dtype(c) == "string"}
    texts = {k: column.mask(column.isin(_MISSING)) for k, column in texts.items()}
    for k, column in (texts | _decimal_commas(texts, decimal)).items():
        frame[k] = column if column.dtype == float else _with_dates(column)
    is_empty = frame.isna().to_numpy()
    names = [name.strip() for name in header] + [""] * (frame.shape[1] - len(header))
    used = [k for k, name in enumerate(names) if name or not is_empty[:, k].all()]
    if len(used) < len(names) or is_empty.all(axis=1).any():
        frame = frame.loc[~is_empty.all(axis=1), used]
    frame = frame.reset_index(drop=True)
    if used and not names[used[0]]:
        frame = frame.set_index(used.pop(0)).rename_axis(None)
    for k in (k for k in used if not names[k]):
        raise ValueError(f"column {k + 1} has values but no name")
    return frame.set_axis([names[k] for k in used], axis=1)


def read_delimited(path: Path, sep: str | None, decimal: str | None, encoding: str) -> pd.DataFrame:
    with (gzip.open if path.suffix == ".gz" else open)(
        path, "rt", encoding=encoding, newline=""
    ) as file:
        lines = list(islice(file, _HEAD_LINES))
    sep = sep or _separator(lines)
    rows = list(csv.reader(lines, delimiter=sep, skipinitialspace=sep != "\t"))
    position = _header_position(rows)
    header, width = rows[position], max(map(len, rows[position:]))
    read = partial(
        pd.read_csv,
        path,
        sep=sep,
        encoding=encoding,
        header=None,
        names=range(width),
        skiprows=position + 1,
        index_col=False,
        decimal=choice("decimal", decimal or ".", (".", ",")),
        thousands={".": ",", ",": "."}.get(decimal or ""),
        na_values=_MISSING,
        keep_default_na=False,
        skipinitialspace=sep != "\t",
    )
    with warnings.catch_warnings(action="ignore", category=pd.errors.DtypeWarning):
        frame = read()
    # Reading in pieces is twice as fast, but can give one column's pieces different types.
    if any(infer_dtype(column).startswith("mixed") for column in _not_numeric(frame).values()):
        frame = read(low_memory=False)
    # R's write.table gives its row names no cell in the header.
    has_row_names = (
        len(header) == width - 1 and frame[0].is_unique and frame[width - 1].notna().any()
    )
    return _tidied(frame, ["", *header] if has_row_names else header, decimal)


def read_workbook(path: Path, sheet: str | None, decimal: str | None) -> pd.DataFrame:
    sheets = pd.read_excel(
        path, None, header=None, dtype=object, na_values=_MISSING, keep_default_na=False
    )
    sheets = {name: cells for name, cells in sheets.items() if not cells.empty}
    cells = pick_one("table", sheet, sheets, "it is empty")
    rows = [
        ["" if pd.isna(cell) else str(cell) for cell in row]
        for row in cells[:_HEAD_LINES].to_numpy()
    ]
    position = _header_position(rows)
    return _tidied(cells[position + 1 :].infer_objects(), rows[position], decimal)
