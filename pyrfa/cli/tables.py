"""Each row's effect as a table, and tables as JSON and CSV."""

import json
import sys
from typing import Any

import pandas as pd

import pyrfa
from pyrfa.saving import replacing


def as_records(table: pd.DataFrame) -> list[dict[str, Any]]:
    return json.loads(
        table.reset_index().to_json(orient="records", double_precision=15, date_format="iso")
    )


def _as_text(cell: Any) -> Any:
    """A spreadsheet would run text that starts like a formula."""
    return (
        f"'{cell}"
        if isinstance(cell, str) and cell.lstrip().startswith(("=", "+", "-", "@"))
        else cell
    )


def effects_table(fit: Any, data: pd.DataFrame | None) -> pd.DataFrame:
    """Under the data's row names, or else its rows' numbers from 1."""
    if isinstance(fit, pyrfa.ModelForest):
        table = fit.predict_interval(data)
        table.columns = [" ".join(name) if isinstance(name, tuple) else name for name in table]
        table["status"] = fit.status(data)
    elif hasattr(fit, "contrasts_"):
        names = (
            [f"{name} estimate" for name in fit.contrasts_]
            if len(fit.contrasts_) > 1
            else ["estimate"]
        )
        table = pd.DataFrame(fit.predict(data), fit.index_ if data is None else data.index, names)
        table = table.assign(leaf=fit.apply(data), status=fit.status(data))
    elif hasattr(fit, "specification"):
        table = pyrfa.ports.pmodel(fit, data)
    else:
        table = pd.DataFrame({"prediction": fit.predict(data)}, fit.labels(data))
    return table.rename_axis("row") if table.index.nlevels == 1 else table


def write_csv(table: pd.DataFrame, path: str | None) -> None:
    table = table.rename(index=_as_text, columns=_as_text)
    for name in table.select_dtypes("category"):
        table[name] = table[name].map(_as_text)
    if path is None:
        table.to_csv(sys.stdout, lineterminator="\n")
        return
    with replacing(path) as draft:
        table.to_csv(draft)
