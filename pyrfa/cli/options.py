"""From parsed options to data, arguments and safe places to write."""

import json
from argparse import Namespace
from pathlib import Path
from typing import Any

import pandas as pd

from pyrfa.data.files import read_data

_SETTINGS = (
    "weights",
    "clusters",
    "n_jobs",
    "covariates",
    "fes_and_res",
    "se_type",
    "link",
    "centering",
    "family",
    "ntree",
    "model",
)
_INPUTS, _OUTPUTS = ("data", "model", "against"), ("effects", "save", "report", "record")
_WORDS = {"true": True, "false": False, "none": None, "null": None, "inf": float("inf")}


def _paths(options: Namespace, names: tuple[str, ...]) -> list[Path]:
    return [Path(path) for name in names if (path := getattr(options, name, None))]


def _check_outputs(options: Namespace) -> None:
    """Before the work, so that none is lost."""
    taken = [path.resolve() for path in _paths(options, _INPUTS)]
    for path in _paths(options, _OUTPUTS):
        if path.resolve() in taken:
            raise ValueError(f"{path} is named twice; give each output a file of its own.")
        if not path.resolve().parent.is_dir() or path.is_dir():
            raise OSError(
                f"Cannot write {path}: its folder does not exist, or it is a folder itself."
            )
        if path.exists() and not options.overwrite:
            raise FileExistsError(f"{path} already exists; pass --overwrite to replace it.")
        taken.append(path.resolve())


def read_input(options: Namespace) -> pd.DataFrame:
    _check_outputs(options)
    factors = [name.strip() for listed in options.factor for name in listed.split(",")]
    sep = "\t" if options.sep in ("\\t", "tab") else options.sep
    return read_data(
        options.data,
        factors=factors,
        table=options.table,
        sep=sep,
        decimal=options.decimal,
        encoding=options.encoding,
    )


def _value(text: str) -> Any:
    try:
        return json.loads(text)
    except ValueError:
        return _WORDS.get(text.lower(), text)


def settings_of(options: Namespace) -> dict[str, Any]:
    settings = {
        name: value for name in _SETTINGS if (value := getattr(options, name, None)) is not None
    }
    for pair in options.set:
        name, equals, text = pair.partition("=")
        if not equals:
            raise ValueError(f"--set takes NAME=VALUE, such as ntree=100; got {pair!r}.")
        settings[name.strip().replace(".", "_").replace("-", "_")] = _value(text.strip())
    return settings
