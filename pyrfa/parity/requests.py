"""Describing a call to R. Its formulas are rebuilt from checked parts, so no user's text is code."""

import re
from collections.abc import Iterable
from dataclasses import fields, replace
from typing import Any

import pandas as pd

from pyrfa.data.columns import as_column
from pyrfa.data.formula import Terms, expand, leading, one_sided, two_sided
from pyrfa.data.syntax import Expr
from pyrfa.data.table import TRANSFORMS, Table
from pyrfa.parity.calls import Call
from pyrfa.trees.control import TreeControl

_MODEL = ("family", "link", "method", "dist", "ties", "order", "support", "prob", "log_first")
_CONTROL = (*(field.name for field in fields(TreeControl)), "alpha", "logmincriterion", "stump")
_TRTF = ("parm", "intercept", "min_update")
_RANGER = (
    "num_trees",
    "mtry",
    "min_node_size",
    "min_bucket",
    "max_depth",
    "sample_fraction",
    "case_weights",
)
_CALLS = (*TRANSFORMS, "Surv", "cbind", "strata")


class SafeFrame:
    """The columns that R needs, named v1, v2, ..."""

    def __init__(self, data: pd.DataFrame, flags_as_numbers: Iterable[Expr] = ()) -> None:
        self.table, self.as_numbers = Table(data), set(flags_as_numbers)
        self.columns: dict[Expr, pd.Series] = {}

    def _values(self, expr: Expr) -> pd.Series:
        """Categoricals go as they are. partykit cannot split on True and False, text or dates."""
        if expr.kind != "name":
            column = self.table.column(expr)
        elif isinstance((series := self.table.series(expr.text)).dtype, pd.CategoricalDtype):
            return series
        elif pd.api.types.infer_dtype(series) == "string":
            column = self.table.factor(expr)
        else:
            column = as_column(expr.text, series)
        is_flag = column.kind == "logical" and expr not in self.as_numbers
        return column.series().astype("boolean") if is_flag else column.series()

    def rename(self, expr: Expr) -> Expr:
        compares_text = expr.kind == "operator" and any(arg.kind == "string" for arg in expr.args)
        is_flag = expr in self.as_numbers and self.table.column(expr).kind == "logical"
        if expr.kind == "name" or compares_text or is_flag:
            if expr not in self.columns:
                self.columns[expr] = self._values(expr)
            return Expr("name", f"v{list(self.columns).index(expr) + 1}")
        is_word = re.fullmatch(r"[a-z2]+", expr.text)
        if (expr.kind == "call" and expr.text not in _CALLS) or (
            expr.kind in ("string", "argument") and not is_word
        ):
            raise ValueError(f"{expr} cannot be sent to R.")
        return replace(expr, args=tuple(map(self.rename, expr.args)))

    def text(self, expr: Expr) -> str:
        return str(self.rename(expr))

    def side(self, terms: Terms, *more: Expr) -> str:
        products = [":".join(map(self.text, term)) for term in terms.terms]
        extras = [
            *map(self.text, [*terms.offsets, *more]),
            *(f"({self.text(r)})" for r in terms.random),
        ]
        return " + ".join(products + extras) or "1"

    def frame(self) -> pd.DataFrame:
        return pd.DataFrame({f"v{k}": values for k, values in enumerate(self.columns.values(), 1)})


def _take(arguments: dict[str, Any], names: Iterable[str]) -> dict[str, Any]:
    return {name: arguments.pop(name) for name in names if name in arguments}


def _refuse_rest(call: Call, arguments: dict[str, Any]) -> None:
    for name in sorted(arguments.keys() - {"n_jobs"}):
        hint = " Filter the data first." if name == "subset" else ""
        raise ValueError(f"{name} cannot be passed to R's {call.function} in a comparison.{hint}")


def rfa_request(call: Call, fit: Any) -> dict[str, Any]:
    frame, arguments, (outcome, right) = (
        SafeFrame(call.data),
        dict(call.arguments),
        two_sided(call.formula),
    )
    formula, covariates = (
        f"{frame.text(outcome)} ~ {frame.text(leading(right))}",
        frame.side(fit.study.terms),
    )
    request: dict[str, Any] = {"formula": f"{formula} + {covariates}"}
    if arguments.pop("covariates", None) is not None:
        settings = {
            name.replace("_", "."): value for name, value in _take(arguments, _RANGER).items()
        }
        settings |= _take(arguments, ("se_type", "replace"))
        if "case.weights" in settings:
            settings["case.weights"] = fit.study.probabilities
        if (clusters := arguments.pop("clusters", None)) is not None:
            if not isinstance(clusters, str):
                raise ValueError("In a comparison with R, clusters must name a column.")
            settings["clusters"] = frame.text(Expr("name", clusters))
        request = {"formula": formula, "covariates": f"~ {covariates}", "settings": settings}
        if (groups := arguments.pop("fes_and_res", None)) is not None:
            request["fes_and_res"] = f"~ {frame.side(expand(one_sided(groups, 'fes_and_res')))}"
    _refuse_rest(call, arguments)
    return request | {"data": frame.frame()}


def _tree_settings(
    call: Call, fit: Any, arguments: dict[str, Any], control: dict[str, Any]
) -> dict[str, Any]:
    settings: dict[str, Any] = {}
    if call.function.endswith("forest"):
        perturb = {"replace": False, "fraction": 0.632} | arguments.pop("perturb", {})
        settings = {"perturb": perturb | _take(arguments, ("replace", "fraction"))}
        settings |= _take(arguments, ["ntree"]) | _take(control, ["mtry"])
    if call.function.startswith("tra") and _take(dict(arguments), _TRTF):
        settings |= _take(arguments, _TRTF)
        if "parm" in settings:
            settings["parm"] = [k + 1 for k in fit.specification.splitting.parameters if k >= 0]
    if not call.function.startswith("pm") and arguments.get("weights") is not None:
        settings["weights"] = Table(call.data).numbers(arguments.pop("weights"), "weights").values
    return settings


def tree_request(call: Call, fit: Any) -> dict[str, Any]:
    sample, arguments = fit.sample, dict(call.arguments)
    covariates = [covariate.expr for covariate in sample.covariates]
    frame, control = SafeFrame(call.data, covariates), _take(arguments, _CONTROL)
    outcome, offset = frame.text(sample.outcome_expr), None
    model, strata = (
        sample.model,
        [Expr("call", "strata", tuple(sample.stratifiers))] * bool(sample.stratifiers),
    )
    if call.function.startswith("tra") and (
        arguments.pop("offset", None) is not None or model.offsets
    ):
        model, offset = replace(model, offsets=()), sample.offset
    left, right = frame.side(model, *strata), " + ".join(map(frame.text, covariates))
    name = getattr(fit, "specification", None) and fit.specification.model.name
    arguments.pop("model", None)
    request: dict[str, Any] = {
        "kind": call.function,
        "formula": f"{outcome} ~ {left if name else right}",
        "zformula": f"~ {right}",
    }
    request |= {"model": name, "arguments": _take(arguments, _MODEL), "offset": offset}
    request |= {"settings": _tree_settings(call, fit, arguments, control), "control": control}
    request["min_size_group"] = arguments.pop("min_size_group", None)
    _refuse_rest(call, arguments)
    return request | {"data": frame.frame()}
