"""Forests of the same size on both sides, with the paper's controls."""

from functools import partial
from itertools import product
from typing import Any

import pandas as pd

import pyrfa
from pyrfa import datasets, ports
from pyrfa.ports.base_models import TRAM
from r_reference import RWorker
from validation.timings.cases import COLUMNS, COVARIATES, N_NEW, SIZES, outcome_of
from validation.timings.comparison import THREADS, Comparison, Peers, clock
from validation.timings.peers import in_r

N_TREES, N_COVARIATES, PAPER_SIZE = 500, len(COLUMNS), 1600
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


def simulated(n: int, family: str = "gaussian") -> pd.DataFrame:
    """Set-up B, with the true nuisances beside the covariates."""
    data, truth = datasets.nie_wager("B", n, N_COVARIATES, random_state=n, family=family)
    return data.assign(
        e=truth["propensity"], trt=data["w"] - truth["propensity"], nu=truth["linear_predictor"]
    )


def our_forest(
    data: pd.DataFrame,
    new: pd.DataFrame,
    honest: bool,
    family: str = "gaussian",
    trees: int = N_TREES,
) -> None:
    forest = pyrfa.effect_forest(
        f"{outcome_of(data)} ~ w | {COVARIATES}",
        data,
        family,
        propensity="e",
        linear_predictor="nu",
        refine=False,
        ntree=trees,
        fraction=(0.25, 0.25) if honest else 0.5,
        n_jobs=THREADS,
    )
    forest.predict(new)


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


def grf_forest(
    r: RWorker, data: pd.DataFrame, new: pd.DataFrame, honest: bool, trees: int = N_TREES
) -> float:
    # grf's node size holds for each arm, so 7 matches our 14 rows.
    settings: dict[str, Any] = {
        "num.trees": trees,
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
    for n, honest in product((PAPER_SIZE, SIZES[1]), (True, False)):
        data = simulated(n)
        peers: Peers = {
            "grf": partial(grf_forest, r, data, new, honest),
            "EconML": clock(partial(econml_forest, data, new, honest)),
        }
        name = f"n = {n:,}{', honest' * honest}"
        comparison.add("`effect_forest`", partial(our_forest, data, new, honest), peers, 10, name)


def _bench_families_at(comparison: Comparison, r: RWorker, n: int) -> None:
    """R is timed at the paper's size, where the targets are higher; grf is far faster at any."""
    trees, new = 20 if n == SIZES[-1] else N_TREES, simulated(N_NEW)[COLUMNS]
    name = f"n = {n:,}" + f", {trees} trees" * (trees < N_TREES)
    add = partial(comparison.add, data=name, is_warm=n > SIZES[0])
    grf: Peers = {"grf": partial(grf_forest, r, simulated(n), new, False, trees)}
    for family, design, model, arguments in FAMILIES:
        data = simulated(n, design)
        peer = f"{'trtf' if model in TRAM else 'model4you'} {model} {family}, scaled up"
        calls = {
            f"`effect_forest`, {family}": partial(our_forest, data, new, False, family, trees),
            f"`ports`, {family}": partial(our_port, data, new, model, arguments | {"ntree": trees}),
        }
        for call, ours in calls.items():
            add(call, ours, grf, 2 if n != PAPER_SIZE else 10 if model == "lm" else 3)
            if n == PAPER_SIZE:
                in_package = partial(r_forest, r, data, new, model, arguments)
                add(call, ours, {peer: in_package}, 500 if model == "lm" else 200)


def bench_families(comparison: Comparison, r: RWorker) -> None:
    for n in comparison.sizes((SIZES[0], PAPER_SIZE, *SIZES[1:])):
        _bench_families_at(comparison, r, n)
