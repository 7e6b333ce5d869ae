"""`make bench`: pyrfa beside its peers in one run, all on two threads, with kernels warm."""

import argparse
import sys
from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd

import pyrfa
from pyrfa import datasets, ports
from r_reference import RWorker
from validation.report import machine, markdown
from validation.timing import THREADS, Comparison, clock

SIZES = (1600, 20_000)
N_TREES, N_COVARIATES, N_NEW = 500, 20, 1000
COLUMNS = [f"x{j + 1}" for j in range(N_COVARIATES)]
PAPER: dict[str, Any] = {"minsplit": 2, "minbucket": 14, "lookahead": False}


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
        data = datasets.nie_wager("C", n, N_COVARIATES, random_state=n)
        peer = partial(in_r, r, "time_ranger_pair", x=data[COLUMNS], y=data["y"], z=data["w"])
        call = {"formula": "y ~ w", "data": data, "covariates": "~ ."}
        cases.append((f"n = {n:,}", call, {"two ranger forests": peer}, target))
    for name, call, peers, target in cases:
        comparison.add(
            "`ports.rfa`", name, partial(ports.rfa, **call, n_jobs=THREADS), peers, target
        )
        comparison.add("`pyrfa.rfa`", name, partial(pyrfa.rfa, **call, n_jobs=THREADS), peers, 2)


def centred(data: pd.DataFrame) -> pd.DataFrame:
    return data.assign(trt=data["w"] - data.attrs["propensity"], nu=data.attrs["outcome_mean"])


def our_forest(data: pd.DataFrame, new: pd.DataFrame, honest: bool) -> None:
    nuisances = {name: data.attrs[name] for name in ("propensity", "outcome_mean")}
    fraction = (0.25, 0.25) if honest else 0.5
    forest = pyrfa.effect_forest(
        "y ~ w | .", data, refine=False, fraction=fraction, n_jobs=THREADS, **nuisances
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


def grf_forest(r: RWorker, data: pd.DataFrame, new: pd.DataFrame, honest: bool) -> float:
    # grf's node size holds for each arm, so 7 matches our 14 rows.
    settings: dict[str, Any] = {
        "num.trees": N_TREES,
        "mtry": N_COVARIATES,
        "min.node.size": 7,
        "honesty": honest,
    }
    settings |= {"sample.fraction": 0.5, "ci.group.size": 1, "compute.oob.predictions": False}
    settings |= {"W.hat": data.attrs["propensity"], "Y.hat": data.attrs["outcome_mean"]}
    inputs = {"x": data[COLUMNS], "y": data["y"], "w": data["w"], "newdata": new[COLUMNS]}
    return in_r(r, "time_causal_forest", **inputs, settings=settings)


def our_pmforest(data: pd.DataFrame, new: pd.DataFrame) -> None:
    formula = f"y ~ trt + offset(nu) | {' + '.join(COLUMNS)}"
    settings: dict[str, Any] = {
        "mtry": N_COVARIATES,
        "fraction": 0.5,
        "min_size_group": 7,
        "n_jobs": THREADS,
    }
    ports.pmodel(ports.pmforest(formula, data, "lm", **settings, **PAPER), new)


def model4you_forest(r: RWorker, data: pd.DataFrame, new: pd.DataFrame) -> float:
    perturb = {"replace": False, "fraction": 0.5}
    parts = r.call(
        "time_pmforest",
        data=data[["y", "trt", "nu", *COLUMNS]],
        formula="y ~ trt + offset(nu)",
        zformula="~ .",
        settings={"ntree": N_TREES, "mtry": N_COVARIATES, "perturb": perturb, "cores": THREADS},
        control=PAPER,
        min_size_group=7,
        newdata=new,
    )
    return float(parts["growing"][0] + parts["predicting"][0])


def bench_forests(comparison: Comparison, r: RWorker) -> None:
    new = datasets.nie_wager("B", N_NEW, N_COVARIATES, random_state=0)
    for n in SIZES:
        data = datasets.nie_wager("B", n, N_COVARIATES, random_state=n)
        ready = centred(data)
        for honest in (True, False):
            peers: dict[str, Callable[[], float]] = {
                "grf": partial(grf_forest, r, data, new, honest),
                "EconML": clock(partial(econml_forest, ready, new, honest)),
            }
            name = f"n = {n:,}{', honest' * honest}"
            comparison.add(
                "`effect_forest`", name, partial(our_forest, data, new, honest), peers, 10
            )
        if n == SIZES[0]:
            peers = {"model4you": partial(model4you_forest, r, ready, new)}
            comparison.add("`ports.pmforest`", name, partial(our_pmforest, ready, new), peers, 500)
            comparison.add(
                "`effect_forest`", name, partial(our_forest, data, new, False), peers, 500
            )


PARTS = {"rfa": bench_rfa, "forests": bench_forests}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--record", action="store_true", help="keep RFA's and model4you's times")
    arguments, comparison = parser.parse_args(), Comparison()
    with RWorker() as r:
        for part in arguments.only or PARTS:
            PARTS[part](comparison, r)
    if arguments.record:
        comparison.record(("RFA", "model4you"))
    table = comparison.table()
    missed = int((table["ratio"] < table["target"]).sum())
    print(machine(), markdown(table), f"{missed} of {len(table)} targets missed", sep="\n\n")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
