"""The commands that fit and predict."""

import json
from argparse import Namespace
from typing import Any

import pandas as pd

import pyrfa
from pyrfa.cli.options import read_input, settings_of
from pyrfa.cli.tables import as_records, effects_table, write_csv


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
        write_csv(effects_table(fit, None), options.effects)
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
        return _basics(fit) | test | {name: as_records(table) for name, table in tables.items()}

    _show(options, fit, figures)


def tree(options: Namespace) -> None:
    fit = _fit(pyrfa.effect_tree, options)
    _show(options, fit, lambda: _basics(fit) | {"leaves": as_records(fit.leaves())})


def predict(options: Namespace) -> None:
    table = effects_table(pyrfa.load(options.model), _numbered(read_input(options)))
    if options.effects or not options.json:
        write_csv(table, options.effects)
    if options.json:
        print(json.dumps(as_records(table), indent=2))
