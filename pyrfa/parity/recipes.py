"""From what R says about a fitted object to the call that redoes it."""

import math
from dataclasses import asdict, dataclass, fields
from typing import Any

import numpy as np

from pyrfa.parity.calls import Call
from pyrfa.ports.controls import ONLY_AT_DEFAULT, forest_control
from pyrfa.trees.control import TreeControl
from pyrfa.trees.regression_forest import RegressionSettings
from pyrfa.trees.streams import R_DEFAULT_KINDS

_FLAGS = {
    "lookahead",
    "stump",
    "replace",
    "log_first",
    *(k for k, v in ONLY_AT_DEFAULT.items() if isinstance(v, bool)),
}
_MODEL_DEFAULTS = {
    "method": "logistic",
    "dist": "weibull",
    "ties": "efron",
    "intercept": "none",
    "log_first": False,
}
_LINKS = {"gaussian": "identity", "binomial": "logit", "poisson": "log", "quasipoisson": "log"}
_RFA = {
    "covariates",
    "fes_and_res",
    "se_type",
    "clusters",
    "case_weights",
    *(f.name for f in fields(RegressionSettings)),
}
_NO_EFFECT = {"num_threads", "verbose", "seed", "write_forest", "keep_inbag"}


@dataclass(frozen=True)
class Recipe:
    """`r_seed` is R's random state at the call, if that can be replayed.

    The data's `transformed` columns are named after the expressions that R computed them from.
    """

    call: Call
    r_seed: Any
    stages: dict[str, Any]
    notes: list[str]
    left_out: list[str]
    transformed: tuple[str, ...] = ()

    @property
    def seed(self) -> dict[str, Any]:
        return {"random_state": 1} if self.r_seed is None else {"r_seed": self.r_seed}


def _plain(name: str, values: Any) -> Any:
    """R's vectors as Python's scalars and lists."""
    listed = [
        int(v) if isinstance(v, float) and v.is_integer() else v for v in np.ravel(values).tolist()
    ]
    return listed if len(listed) != 1 else bool(listed[0]) if name in _FLAGS else listed[0]


def _settings(named: Any) -> dict[str, Any]:
    pairs = (
        (name.replace(".", "_"), value)
        for name, value in (named or {}).items()
        if value is not None
    )
    return {name: _plain(name, value) for name, value in pairs}


def _control(
    kind: str, control: dict[str, Any], n_columns: int
) -> tuple[dict[str, Any], list[str]]:
    """The settings that are not the port's defaults, and those that it cannot follow."""
    is_forest = kind.endswith("forest")
    defaults = asdict(forest_control(n_columns, kind == "pmforest") if is_forest else TreeControl())
    defaults = {name: math.inf if value is None else value for name, value in defaults.items()}
    supported = ONLY_AT_DEFAULT | {"splitstat": "quadratic", "nmax": [math.inf] * 2}
    left_out = [
        f"{name} = {control[name]}"
        for name, only in supported.items()
        if control.get(name, only) != only
    ]
    left_out += ["testtype = MonteCarlo"] * (control["testtype"] == "MonteCarlo")
    testtype = "Bonferroni" if control["bonferroni"] else "Univariate"
    control = control | {
        "testtype": "Teststatistic" if control["criterion"] == "statistic" else testtype
    }
    control["mincriterion"] = round(math.exp(control["logmincriterion"]), 12)
    control["maxdepth"] = min(control["maxdepth"], 1 if control["stump"] else math.inf)
    return {
        name: control[name] for name, default in defaults.items() if control[name] != default
    }, left_out


def _fraction(size: int, n_rows: int) -> float:
    """A round share that gives a sample of this size."""
    shares = [0.632, *(round((size + 0.5) / n_rows, digits) for digits in range(16))]
    return next(share for share in shares if math.floor(n_rows * share) == size)


def _sampling(trees: dict[str, Any]) -> dict[str, Any]:
    grown_on, held_back = (
        None if t is None else [ord(c) - ord("0") for c in t[0]]
        for t in (trees["inbag"], trees["held_back"])
    )
    if grown_on is None:
        return {}
    settings: dict[str, Any] = {"ntree": len(trees["inbag"])}
    n_rows = len(grown_on)
    if max(grown_on) > 1:
        return settings | {"replace": True}
    if held_back is None:
        fraction = _fraction(sum(grown_on), n_rows)
        return settings | ({} if fraction == 0.632 else {"fraction": fraction})
    second = _fraction(sum(grown_on), n_rows)
    return settings | {
        "fraction": [round(_fraction(sum(grown_on) + sum(held_back), n_rows) - second, 12), second]
    }


def _model_arguments(parts: dict[str, Any]) -> dict[str, Any]:
    arguments = _settings({"model": parts.get("model")}) | _settings(parts.get("arguments"))
    n_parameters = np.size(parts["stages"].get("coefficients"))
    defaults = _MODEL_DEFAULTS | {"link": _LINKS.get(arguments.get("family", ""))}
    defaults |= {"parm": list(range(1, n_parameters + 1)), "min_update": 2 * n_parameters}
    return {
        name: value
        for name, value in arguments.items()
        if name not in defaults or value != defaults[name]
    }


def _has_other_generator(seed: Any) -> bool:
    return seed is not None and seed[0] != R_DEFAULT_KINDS


def _tree_recipe(kind: str, parts: dict[str, Any]) -> Recipe:
    stages, data, notes = parts["stages"], parts["data"], []
    control, left_out = _control(kind, _settings(parts["control"]), len(stages["trees"]["levels"]))
    arguments = _model_arguments(parts) | _sampling(stages["trees"]) | control
    left_out += [] if parts.get("ignored") is None else list(parts["ignored"])
    if "arm_rule" in parts and parts["arm_rule"][0] >= 0:
        arguments["min_size_group"] = size = int(parts["arm_rule"][0])
        notes.append(
            f"R's converged function accepts arms of more than {size} rows, so it became min_size_group."
        )
    elif "arm_rule" in parts:
        left_out.append("converged")
    obstacles = {
        "it was stored, so its seed is unknown": parts["seed"] is None,
        "R did not use its default generator": _has_other_generator(parts["seed"]),
        "its trees grew on several cores, each with its own draws": parts["is_forked"][0],
        "weights chose its samples": parts["has_sampling_weights"][0],
    }
    obstacle = next((text for text, applies in obstacles.items() if applies), None)
    if obstacle and kind.endswith("forest"):
        notes.append(
            f"R's forest cannot be replayed: {obstacle}. It is compared on R's trees and over seeds."
        )
    r_seed = None if obstacle else parts["seed"].astype(np.int64)
    return Recipe(
        Call(kind, parts["formula"][0], data, arguments),
        r_seed,
        stages,
        notes,
        left_out,
        tuple(parts["transformed"]),
    )


def _rfa_recipe(parts: dict[str, Any]) -> Recipe:
    given = _settings(parts["arguments"])
    left_out = [name.replace("_", ".") for name in given if name not in _RFA | _NO_EFFECT]
    call = Call(
        "rfa", parts["formula"][0], parts["data"], {k: v for k, v in given.items() if k in _RFA}
    )
    notes = [
        "R's forests draw numbers that cannot be replayed, so results are compared over seeds."
    ]
    if "is_stored" in parts:
        notes.append(
            "The stored fit has no formulas. Its data are the model matrix, without any group effects."
        )
    return Recipe(call, None, parts["stages"], notes, left_out)


def read_recipe(parts: dict[str, Any]) -> Recipe:
    kind = parts["kind"][0]
    return _rfa_recipe(parts) if kind == "rfa" else _tree_recipe(kind, parts)
