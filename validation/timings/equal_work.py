"""Forests of the same size on both sides, with the paper's controls."""

from collections.abc import Callable
from functools import partial
from itertools import product
from typing import Any

import pandas as pd

import pyrfa
from pyrfa import datasets, ports
from pyrfa.ports.base_models import TRAM
from r_reference import RWorker
from validation.timings.comparison import THREADS, Comparison, clock

SIZES = (1600, 20_000)
N_TREES, N_COVARIATES, N_NEW = 500, 20, 1000
COLUMNS = [f"x{j + 1}" for j in range(N_COVARIATES)]
COVARIATES = " + ".join(COLUMNS)
PAPER: dict[str, Any] = {"minsplit": 2, "minbucket": 14, "lookahead": False}
# As in the paper, trtf splits on the scores of a shift and of the treatment.
TRTF: dict[str, Any] = {"min_update": 20, "parm": "trt", "intercept": "shift"}
R_TREES, R_NEW = 20, 40
# Our family, the simulated outcome, and R's model with its arguments.
FAMILIES: list[tuple[str, str, str, dict[str, Any]]] = [
    ("gaussian", "gaussian", "lm", {}),
    ("binomial", "binomial", "glm", {"family": "binomial"}),
    ("poisson", "poisson", "glm", {"family": "poisson"}),
    ("ordinal", "ordinal", "polr", {}),
    ("cox", "cox", "coxph", {}),
    ("weibull", "weibull", "Survreg", {}),
    ("lognormal", "weibull", "survreg", {"dist": "lognormal"}),
    ("BoxCox", "gaussian", "BoxCox", {}),
    ("Colr", "gaussian", "Colr", {}),
    ("Coxph", "cox", "Coxph", {"log_first": True}),
]


def in_r(r: RWorker, function: str, **arguments: Any) -> float:
    return float(r.call(function, threads=THREADS, **arguments)[0])


def bench_rfa(comparison: Comparison, r: RWorker) -> None:
    call = {
        "formula": "VOTED98 ~ PHN.C1",
        "data": datasets.gerber_green_imai(),
        "covariates": "~ AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD",
    }
    cases = [("GerberGreenImai", call, {"RFA 0.2": partial(in_r, r, "time_rfa_02", **call)}, 5)]
    for n, target in zip(SIZES, (4, 8), strict=True):
        data, _ = datasets.nie_wager("C", n, N_COVARIATES, random_state=n)
        peer = partial(in_r, r, "time_ranger_pair", x=data[COLUMNS], y=data["y"], z=data["w"])
        call = {"formula": "y ~ w", "data": data, "covariates": "~ ."}
        cases.append((f"n = {n:,}", call, {"two ranger forests": peer}, target))
    for name, call, peers, target in cases:
        comparison.add(
            "`ports.rfa`", name, partial(ports.rfa, **call, n_jobs=THREADS), peers, target
        )
        comparison.add("`pyrfa.rfa`", name, partial(pyrfa.rfa, **call, n_jobs=THREADS), peers, 2)


def simulated(n: int, family: str = "gaussian") -> pd.DataFrame:
    """Set-up B, with the true nuisances beside the covariates."""
    data, truth = datasets.nie_wager("B", n, N_COVARIATES, random_state=n, family=family)
    return data.assign(
        e=truth["propensity"], trt=data["w"] - truth["propensity"], nu=truth["linear_predictor"]
    )


def our_forest(
    data: pd.DataFrame, new: pd.DataFrame, honest: bool, family: str = "gaussian"
) -> None:
    forest = pyrfa.effect_forest(
        f"{outcome_of(data)} ~ w | {COVARIATES}",
        data,
        family,
        propensity="e",
        linear_predictor="nu",
        refine=False,
        fraction=(0.25, 0.25) if honest else 0.5,
        n_jobs=THREADS,
    )
    forest.predict(new)


def outcome_of(data: pd.DataFrame) -> str:
    return "y" if "y" in data else "Surv(time, status)"


def econml_forest(data: pd.DataFrame, new: pd.DataFrame, honest: bool) -> None:
    from econml.grf import CausalForest

    forest = CausalForest(
        N_TREES,
        min_samples_leaf=14,
        max_samples=0.5,
        max_features=None,
        honest=honest,
        inference=False,
        n_jobs=THREADS,
    )
    forest.fit(
        data[COLUMNS].to_numpy(), data["trt"].to_numpy(), (data["y"] - data["nu"]).to_numpy()
    )
    forest.predict(new[COLUMNS].to_numpy())


def grf_forest(r: RWorker, data: pd.DataFrame, new: pd.DataFrame, honest: bool) -> float:
    # grf's node size holds for each arm, so 7 matches our 14 rows.
    settings: dict[str, Any] = {
        "num.trees": N_TREES,
        "mtry": N_COVARIATES,
        "min.node.size": 7,
        "honesty": honest,
    }
    settings |= {"sample.fraction": 0.5, "ci.group.size": 1, "compute.oob.predictions": False}
    settings |= {"W.hat": data["e"], "Y.hat": data["nu"]}
    inputs = {"x": data[COLUMNS], "y": data["y"], "w": data["w"], "newdata": new[COLUMNS]}
    return in_r(r, "time_causal_forest", **inputs, settings=settings)


def our_port(data: pd.DataFrame, new: pd.DataFrame, model: str, arguments: dict[str, Any]) -> None:
    formula = f"{outcome_of(data)} ~ trt + offset(nu) | {COVARIATES}"
    port, own = (
        (ports.traforest, TRTF) if model in TRAM else (ports.pmforest, {"min_size_group": 7})
    )
    settings = {"mtry": N_COVARIATES, "fraction": 0.5, "n_jobs": THREADS} | PAPER | own | arguments
    ports.pmodel(port(formula, data, model, **settings), new)


def r_forest(
    r: RWorker, data: pd.DataFrame, new: pd.DataFrame, model: str, arguments: dict[str, Any]
) -> float:
    """Scaled up from R_TREES trees and R_NEW predictions.

    A prediction from more trees has more rows with a weight, so the scaling favours R.
    """
    perturb = {"replace": False, "fraction": 0.5}
    settings = {"ntree": R_TREES, "mtry": N_COVARIATES, "perturb": perturb, "cores": THREADS}
    call = {
        "data": data,
        "zformula": f"~ {COVARIATES}",
        "model": model,
        "arguments": arguments,
        "newdata": new[:R_NEW],
    }
    formula = f"{outcome_of(data)} ~ trt"
    if model in TRAM:
        parts = r.call(
            "time_traforest",
            **call,
            formula=formula,
            offset=data["nu"],
            settings=settings | PAPER | TRTF,
        )
    else:
        formula += " + offset(nu)"
        parts = r.call(
            "time_pmforest",
            **call,
            formula=formula,
            settings=settings,
            control=PAPER,
            min_size_group=7,
        )
    return float(parts["growing"][0] * N_TREES / R_TREES + parts["predicting"][0] * N_NEW / R_NEW)


def bench_forests(comparison: Comparison, r: RWorker) -> None:
    new = simulated(N_NEW)[COLUMNS]
    for n, honest in product(SIZES, (True, False)):
        data = simulated(n)
        peers: dict[str, Callable[[], float]] = {
            "grf": partial(grf_forest, r, data, new, honest),
            "EconML": clock(partial(econml_forest, data, new, honest)),
        }
        name = f"n = {n:,}{', honest' * honest}"
        comparison.add("`effect_forest`", name, partial(our_forest, data, new, honest), peers, 10)


def bench_families(comparison: Comparison, r: RWorker) -> None:
    new, n = simulated(N_NEW)[COLUMNS], SIZES[0]
    grf = {"grf": partial(grf_forest, r, simulated(n), new, False)}
    for family, design, model, arguments in FAMILIES:
        data, name = simulated(n, design), f"n = {n:,}"
        peer = f"{'trtf' if model in TRAM else 'model4you'} {model} {family}, scaled up"
        peers = {peer: partial(r_forest, r, data, new, model, arguments)}
        calls = {
            f"`effect_forest`, {family}": partial(our_forest, data, new, False, family),
            f"`ports`, {model} {family}": partial(our_port, data, new, model, arguments),
        }
        for call, ours in calls.items():
            comparison.add(call, name, ours, peers, 500 if model == "lm" else 200)
            comparison.add(call, name, ours, grf, 10 if model == "lm" else 3)
