"""One replication of each part of the forest study."""

import warnings
from functools import cache
from typing import Any

import numpy as np
import pandas as pd

import pyrfa
from pyrfa import datasets
from pyrfa.arrays import Floats
from pyrfa.nuisance.centring import CENTERINGS
from r_reference import RWorker
from validation.paper_cells import Draw, draw
from validation.replications import Rows
from validation.unseen_designs import DESIGNS, covariates, draw_unseen

_POPULATION, _Z = 1_500_000, 1.959964
_SUBGROUP, _PROJECTED = "x1 > 0.5", ["x1", "x4"]


def _interval_figures(
    drawn: Draw, estimates: Floats, lower: Floats, upper: Floats
) -> dict[str, float]:
    """The interval score is the width, plus 2 / 0.05 times any distance from the truth."""
    truth = drawn.new_effects.to_numpy()
    misses = np.maximum(np.maximum(lower - truth, truth - upper), 0)
    score = float(np.mean(upper - lower + 40 * misses))
    return {"mse": drawn.error(estimates), "covers": float(np.mean(misses == 0)), "score": score}


def _true_summaries(x: pd.DataFrame, effects: Floats) -> dict[str, Floats]:
    design, inside = np.column_stack([np.ones(len(x)), x[_PROJECTED]]), x.eval(_SUBGROUP).to_numpy()
    return {
        "average": np.array([effects.mean()]),
        "subgroups": np.array([effects[~inside].mean(), effects[inside].mean()]),
        "projection": np.linalg.lstsq(design, effects)[0],
    }


@cache
def _population(family: str, design: str) -> dict[str, Floats]:
    if design in DESIGNS:
        x = covariates(design, _POPULATION, np.random.default_rng(0))
        return _true_summaries(x, np.asarray(DESIGNS[design](x)[2]))
    x, truth = datasets.nie_wager(design, _POPULATION, 5, 0, family)
    return _true_summaries(x, truth["effect"].to_numpy())


def _all_figures(drawn: Draw, forest: pyrfa.ModelForest, design: str) -> dict[str, float]:
    intervals = forest.predict_interval(drawn.new)[["estimate", "lower", "upper"]]
    figures, truth = (
        _interval_figures(drawn, *intervals.to_numpy().T),
        _population(drawn.family, design),
    )
    found = {
        "average": forest.average_effect(),
        "subgroups": forest.average_effect(_SUBGROUP),
        "projection": forest.best_linear_projection(_PROJECTED),
    }
    for name, estimates in found.items():
        table = estimates.table()
        figures[name] = ((table["lower"] < truth[name]) & (truth[name] < table["upper"])).mean()
    figures["z"] = float(
        (found["average"].values - truth["average"])[0] / found["average"].errors[0]
    )
    return figures | {"rejects": float(forest.test_heterogeneity().p_value < 0.05)}


def default_forest(**task: Any) -> Rows:
    drawn = draw(**task)
    return [_all_figures(drawn, drawn.fit(), task["setup"])]


def each_centring(**task: Any) -> Rows:
    """The refined forest under the strategies other than the default."""
    drawn = draw(**task)
    return [
        {"centering": name, "mse": drawn.error(drawn.fit(centering=name).predict(drawn.new))}
        for name in CENTERINGS
        if name not in ("robinson", "gao_treatment")
    ]


def unseen_design(**task: Any) -> Rows:
    drawn = draw_unseen(**task)
    forest = drawn.fit()
    plain = drawn.fit(refine=False, propensity=forest.propensity_, linear_predictor=forest.offset_)
    return [
        _all_figures(drawn, forest, task["design"])
        | {"plain": drawn.error(plain.predict(drawn.new))}
    ]


@cache
def _r() -> RWorker:
    return RWorker()


def peers(**task: Any) -> Rows:
    """grf and EconML at their defaults."""
    from econml.dml import CausalForestDML

    drawn = draw(**task)
    x, y, w = drawn.data.drop(columns=["y", "w"]), drawn.data["y"], drawn.data["w"]
    new = drawn.new[x.columns]
    grf = _r().call("causal_forest_effects", x=x, y=y, w=w, newdata=new, seed=drawn.seed)
    effects, margins = grf["estimate"], _Z * grf["std_error"]
    with warnings.catch_warnings(action="ignore"):
        model = CausalForestDML(discrete_treatment=True, n_jobs=1, random_state=drawn.seed).fit(
            y, w, X=x
        )
    return [
        {"peer": "grf"} | _interval_figures(drawn, effects, effects - margins, effects + margins),
        {"peer": "EconML"}
        | _interval_figures(drawn, model.effect(new), *model.effect_interval(new)),
    ]
