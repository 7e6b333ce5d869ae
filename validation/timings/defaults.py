"""Each call of the default forest, beside the peers at their own defaults."""

import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

import pyrfa
from r_reference import RWorker
from validation.timings import peers
from validation.timings.cases import COLUMNS, N_NEW, SIZES, draw, outcome_of, shapes
from validation.timings.comparison import THREADS, Comparison
from validation.timings.equal_work import FAMILIES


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


def _curves(forest: pyrfa.ModelForest, data: pd.DataFrame, new: pd.DataFrame) -> Callable[[], Any]:
    """At up to 50 values of the outcome."""
    outcome = data["y" if "y" in data else "time"]
    values = outcome.unique()
    if len(values) > 50:
        values = np.quantile(outcome, np.linspace(0, 0.9, 50))
    return lambda: forest.outcomes(new).distribution(values)


def bench_defaults(comparison: Comparison, r: RWorker) -> None:
    """Only model4you and trtf fit the other families, so grf's Gaussian time stands in for theirs."""
    kept: list[pyrfa.ModelForest] = []
    new = draw(N_NEW)
    for n in comparison.sizes((SIZES[0], 1600, *SIZES[1:])):
        data, name = draw(n), f"n = {n:,}"
        add = partial(comparison.add, data=name, is_warm=n > SIZES[0])
        grf, curves = peers.Grf(r, data), peers.grf_curves(r, draw(n, "cox"), new)
        for family, design, *_ in FAMILIES:
            rows, is_gaussian = draw(n, design), family == "gaussian"
            fit = partial(_forest, rows, family, kept)
            add(f"fit, {family}", fit, grf("fit"), 3 if is_gaussian else 1)
            if is_gaussian:
                add(f"fit, {family}", fit, peers.econml(data), 2)
            with tempfile.TemporaryDirectory() as folder:
                for step, ours in _after_the_fit(kept[0], new, Path(folder) / "fit").items():
                    add(f"{step}, {family}", ours, grf(step), 2 if is_gaussian else 1)
            add(f"curves, {family}", _curves(kept[0], rows, new), curves, 1 + (family == "cox"))
        arrays = data[COLUMNS].to_numpy(), data["y"], data["w"]
        estimator = pyrfa.ModelForest(n_jobs=THREADS)
        add("`ModelForest.fit`", partial(estimator.fit, *arrays), grf("fit"), 3)


def bench_shapes(comparison: Comparison, r: RWorker) -> None:
    """The peers get a factor as its codes, which is their fastest way."""
    for shape, data in shapes(5000).items():
        add = partial(comparison.add, data=f"n = 5,000, {shape}", target=2)
        add("fit", partial(_forest, data, "gaussian", []), peers.Grf(r, data)("fit"))
        ours = partial(pyrfa.rfa, "y ~ w + .", data, n_jobs=THREADS)
        add("`pyrfa.rfa`", ours, peers.ranger_pair(r, data), is_warm=True)
