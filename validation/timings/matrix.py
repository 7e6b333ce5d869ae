"""Each public call at its defaults, beside the fastest peer at its own, over sizes and shapes."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pyrfa
from pyrfa import datasets, ports
from r_reference import RWorker
from validation.timings.comparison import THREADS, Comparison, scaled_up
from validation.timings.equal_work import COLUMNS, COVARIATES, FAMILIES, N_NEW, in_r, outcome_of

SIZES = (500, 20_000, 200_000)
GRF_TREES, GRF_SURVIVAL_TREES, RANGER_TREES = 2000, 1000, 500
_LARGE_FAMILIES = {
    20_000: ("binomial", "poisson", "ordinal", "cox", "weibull", "Colr"),
    200_000: ("cox",),
}


def draw(n: int, family: str = "gaussian", p: int = len(COLUMNS)) -> pd.DataFrame:
    return datasets.nie_wager("D", n, p, random_state=n + 1, family=family)[0]


def affordable(n_trees: int, cells: int) -> int:
    """As many trees as a peer grows in some ten seconds, from rows x covariates."""
    return min(n_trees, max(8, 4 * (10_000_000 // cells)))


def labelled(peer: str, few: int, n_trees: int) -> str:
    return peer if few == n_trees else f"{peer}, scaled up from {few} trees"


class Grf:
    """One run of grf's default analysis gives a time for each step."""

    def __init__(self, r: RWorker, data: pd.DataFrame) -> None:
        x = data.drop(columns=["y", "w"])
        few = affordable(GRF_TREES, min(x.shape[1], 40) * len(x))
        self.name = labelled("grf", few, GRF_TREES)
        self.steps: dict[str, float] = {}
        inputs = {
            "x": x,
            "y": data["y"],
            "w": data["w"],
            "newdata": x.sample(N_NEW, replace=True, random_state=1),
        }

        def run() -> float:
            found = r.call("time_grf_steps", **inputs, trees=few, threads=THREADS)
            for step, seconds in found.items():
                self.steps[step] = seconds[0] * (
                    1 if step in ("test", "average") else GRF_TREES / few
                )
            return self.steps["fit"]

        self.run = run

    def __call__(self, step: str) -> dict[str, Callable[[], float]]:
        return {f"{self.name}: {step}": self.run if step == "fit" else lambda: self.steps[step]}


def _forest(data: pd.DataFrame, family: str, kept: list[pyrfa.ModelForest]) -> None:
    """With all out-of-bag effects, as grf computes them too."""
    kept[:] = [pyrfa.effect_forest(f"{outcome_of(data)} ~ w | .", data, family, n_jobs=THREADS)]
    kept[0].predict()


def _after_the_fit(
    forest: pyrfa.ModelForest, new: pd.DataFrame, path: Path
) -> dict[str, Callable[[], Any]]:
    def average() -> None:
        forest.__dict__.pop("_errors", None)  # or only the first run would compute them
        forest.average_effect()

    return {
        "predict": partial(forest.predict, new),
        "intervals": partial(forest.predict_interval, new),
        "average": average,
        "test": forest.test_heterogeneity,
        "importance": forest.importance,
        "save": partial(forest.save, path),
        "load": partial(pyrfa.load, path),
    }


def _curves(
    comparison: Comparison, r: RWorker, data: pd.DataFrame, forest: pyrfa.ModelForest
) -> None:
    new, times = draw(N_NEW)[COLUMNS], np.quantile(data["time"], np.linspace(0, 0.9, 50))
    both = pd.concat([new.assign(w=arm) for arm in (0, 1)])
    inputs = {
        "x": data[both.columns],
        "time": data["time"],
        "status": data["status"],
        "newdata": both,
        "times": times,
    }
    few = affordable(GRF_SURVIVAL_TREES, len(data) * len(COLUMNS))
    peer = scaled_up(
        lambda trees: in_r(r, "time_grf_curves", **inputs, trees=trees), few, GRF_SURVIVAL_TREES
    )
    peers = {labelled("grf's survival forest", few, GRF_SURVIVAL_TREES): peer}
    comparison.add(
        "curves, cox", f"n = {len(data):,}", lambda: forest.outcomes(new).survival(times), peers, 2
    )


def bench_defaults(comparison: Comparison, r: RWorker) -> None:
    """No peer but model4you and trtf fits the other families, so grf's Gaussian time stands in."""
    kept: list[pyrfa.ModelForest] = []
    for n in comparison.sizes((SIZES[0], 1600, *SIZES[1:])):
        data, name, is_warm = draw(n), f"n = {n:,}", n > SIZES[0]
        grf = Grf(r, data)
        comparison.add(
            "fit", name, partial(_forest, data, "gaussian", kept), grf("fit"), 3, is_warm
        )
        with tempfile.TemporaryDirectory() as folder:
            for step, ours in _after_the_fit(kept[0], draw(N_NEW), Path(folder) / "fit").items():
                comparison.add(step, name, ours, grf(step), 2, is_warm)
        if n < SIZES[-1]:
            fit = partial(
                pyrfa.ModelForest(n_jobs=THREADS).fit,
                data[COLUMNS].to_numpy(),
                data["y"],
                data["w"],
            )
            comparison.add("`ModelForest.fit`", name, fit, grf("fit"), 3, is_warm)
        for family, design, *_ in FAMILIES[1:]:
            if family in _LARGE_FAMILIES.get(n, [family]):
                outcomes = draw(n, design)
                comparison.add(
                    f"fit, {family}",
                    name,
                    partial(_forest, outcomes, family, kept),
                    grf("fit"),
                    1,
                    is_warm,
                )
                if family == "cox":
                    _curves(comparison, r, outcomes, kept[0])


def _rfa_peer(r: RWorker, call: dict[str, Any]) -> dict[str, Callable[[], float]]:
    few = affordable(RANGER_TREES, len(call["data"]) * len(COLUMNS))
    peer = scaled_up(
        lambda trees: in_r(r, "time_rfa_02", **call, **{"num.trees": trees}), few, RANGER_TREES
    )
    return {f"{labelled('RFA 0.2', few, RANGER_TREES)}": peer}


def bench_adjustments(comparison: Comparison, r: RWorker) -> None:
    extras: dict[str, dict[str, Any]] = {
        "plain": {},
        "fixed effects": {"fes_and_res": "~ g"},
        "random effects": {"fes_and_res": "~ (1 | g)"},
        "CR2": {"clusters": "c", "se_type": "CR2"},
    }
    for n in comparison.sizes(SIZES):
        data = draw(n).assign(g=pd.Categorical(np.arange(n) % 40), c=np.arange(n) // 20)
        plain = {"formula": "y ~ w", "data": data, "covariates": f"~ {COVARIATES}"}
        for kind, extra in list(extras.items())[: 1 if n == SIZES[-1] else None]:
            peers, name = _rfa_peer(r, plain | extra), f"n = {n:,}, {kind}"
            for call, function in (("`pyrfa.rfa`", pyrfa.rfa), ("`ports.rfa`", ports.rfa)):
                comparison.add(
                    call,
                    name,
                    partial(function, **plain, **extra, n_jobs=THREADS),
                    peers,
                    2,
                    n > SIZES[0],
                )
        fit = ports.rfa("y ~ w", data, covariates=COVARIATES, num_trees=20)
        peers = {"RFA 0.2": partial(lambda call: float(r.call("time_get_cod", **call)[0]), plain)}
        comparison.add("`get_cod`", f"n = {n:,}", partial(ports.get_cod, fit), peers, 2)


def bench_ports(comparison: Comparison, r: RWorker) -> None:
    """Growing at R's default controls, which for pmforest include lookahead."""

    def seconds(kind: str, data: pd.DataFrame, trees: int | None = None) -> float:
        formula = "y ~ w" if kind.startswith("pm") else f"y ~ {COVARIATES}"
        settings = {} if trees is None else {"ntree": trees, "cores": THREADS}
        call = {
            "data": data,
            "formula": formula,
            "zformula": f"~ {COVARIATES}",
            "settings": settings,
        }
        return float(r.call("time_trees", kind=kind, model="lm", **call)[0])

    for n in comparison.sizes(SIZES):
        data, few = draw(n), 20 if n == SIZES[0] else 4
        for kind in ("ctree", "pmtree", "cforest", "pmforest")[: 2 if n == SIZES[-1] else 4]:
            package, formula = (
                ("model4you", "y ~ w |") if kind.startswith("pm") else ("partykit", "y ~")
            )
            peer: Callable[[], float] = partial(seconds, kind, data)
            if kind.endswith("forest"):
                peer, package = (
                    scaled_up(partial(seconds, kind, data), few, 500),
                    labelled(package, few, 500),
                )
            ours = partial(getattr(ports, kind), f"{formula} {COVARIATES}", data, n_jobs=THREADS)
            comparison.add(
                f"`{kind}`", f"n = {n:,}", ours, {f"{package}: {kind}": peer}, 2, n > SIZES[0]
            )


def _shapes(n: int) -> dict[str, pd.DataFrame]:
    data, rng = draw(n), np.random.default_rng(7)
    x = data[COLUMNS]
    factors = {
        name: pd.qcut(x[name], 2 + k, labels=False).astype("category")
        for k, name in enumerate(COLUMNS[:16])
    }
    return {
        "200 columns": draw(n, p=200),
        "mostly factors": data.assign(**factors),
        "30% missing": data.assign(**x.mask(rng.uniform(size=x.shape) < 0.3)),
        "heavy ties": data.round(0),
        "2% treated": data.assign(w=data["w"] * (rng.uniform(size=n) < 0.02 / data["w"].mean())),
    }


def bench_shapes(comparison: Comparison, r: RWorker) -> None:
    """The peers get a factor as its codes, which is their fastest way."""
    for shape, data in _shapes(5000).items():
        x, name = data.drop(columns=["y", "w"]), f"n = 5,000, {shape}"
        comparison.add("fit", name, partial(_forest, data, "gaussian", []), Grf(r, data)("fit"), 2)
        few = affordable(RANGER_TREES, 2 * x.size)
        pair = partial(
            lambda trees, **inputs: in_r(r, "time_ranger_pair", trees=trees, **inputs),
            x=x,
            y=data["y"],
            z=data["w"],
        )
        peers = {
            labelled("two ranger forests", few, RANGER_TREES): scaled_up(pair, few, RANGER_TREES)
        }
        comparison.add(
            "`pyrfa.rfa`",
            name,
            partial(pyrfa.rfa, "y ~ w + .", data, n_jobs=THREADS),
            peers,
            2,
            True,
        )
