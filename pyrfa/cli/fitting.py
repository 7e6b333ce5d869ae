"""The commands that fit and predict."""

import json
import sys
from argparse import Namespace
from typing import Any

import pandas as pd

import pyrfa
from pyrfa.cli.options import read_input, settings_of
from pyrfa.saving import replacing


def _records(table: pd.DataFrame) -> list[dict[str, Any]]:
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


def _effects(fit: Any, data: pd.DataFrame | None) -> pd.DataFrame:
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


def _write_csv(table: pd.DataFrame, path: str | None) -> None:
    table = table.rename(index=_as_text, columns=_as_text)
    for name in table.select_dtypes("category"):
        table[name] = table[name].map(_as_text)
    if path is None:
        table.to_csv(sys.stdout, lineterminator="\n")
        return
    with replacing(path) as draft:
        table.to_csv(draft)


def _numbered(data: pd.DataFrame) -> pd.DataFrame:
    return (
        data.set_axis(pd.RangeIndex(1, len(data) + 1))
        if data.index.equals(pd.RangeIndex(len(data)))
        else data
    )


def _fit(function: Any, options: Namespace) -> Any:
    data = _numbered(read_input(options))
    fit = function(options.formula, data, **{"random_state": options.seed} | settings_of(options))
    if getattr(options, "save", None):
        fit.save(options.save)
    if getattr(options, "effects", None):
        _write_csv(_effects(fit, None), options.effects)
    if options.report:
        from pyrfa.plots.reports import write_report

        facts = {
            "formula": options.formula,
            "seed": "none" if options.seed is None else str(options.seed),
        }
        write_report(fit, facts, options.report)
    return fit


def _show(options: Namespace, fit: Any, figures: Any) -> None:
    print(json.dumps(figures(), indent=2) if options.json else fit.summary())


def rfa(options: Namespace) -> None:
    fit = _fit(pyrfa.rfa, options)
    names = ("ate", "std_error", "p_value", "n", "n_dropped", "se_type", "scale")
    _show(
        options,
        fit,
        lambda: {name: getattr(fit, name) for name in names} | {"conf_int": fit.conf_int()},
    )


def _basics(fit: Any) -> dict[str, Any]:
    return {"scale": fit.scale_, "n": len(fit.index_), "n_dropped": fit.n_dropped_}


def forest(options: Namespace) -> None:
    fit = _fit(pyrfa.effect_forest, options)

    def figures() -> dict[str, Any]:
        tables = {"average_effect": fit.average_effect().table(), "importance": fit.importance()}
        test = {"heterogeneity_p_value": fit.test_heterogeneity().p_value}
        return _basics(fit) | test | {name: _records(table) for name, table in tables.items()}

    _show(options, fit, figures)


def tree(options: Namespace) -> None:
    fit = _fit(pyrfa.effect_tree, options)
    _show(options, fit, lambda: _basics(fit) | {"leaves": _records(fit.leaves())})


def predict(options: Namespace) -> None:
    table = _effects(pyrfa.load(options.model), _numbered(read_input(options)))
    if options.effects or not options.json:
        _write_csv(table, options.effects)
    if options.json:
        print(json.dumps(_records(table), indent=2))
