"""The paper's simulation study: its cells, its published errors, and its plain forests."""

from collections.abc import Sequence
from itertools import product
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

import pyrfa
from pyrfa import datasets
from validation.replications import Rows, Task

CELL = ["family", "setup", "n", "p"]
FAMILIES = ("gaussian", "binomial", "ordinal", "weibull", "cox", "poisson")
N_NEW = 1000
_WITH_GAO = ("binomial", "cox")


def published() -> pd.DataFrame:
    """Computed from the results that Dandl, Bender and Hothorn give in their R package htesim."""
    return pd.read_csv(Path(__file__).with_name("paper_results.csv"))


def tasks(replications: int, families: Sequence[str] = FAMILIES) -> list[Task]:
    """Replications come last, so that a run that is cut short has every cell."""
    grid = product(range(replications), families, "ABCD", (800, 1600), (10, 20))
    return [dict(zip(["replication", *CELL], values, strict=True)) for values in grid]


class Draw(NamedTuple):
    """Training data and new rows, each with its true effects."""

    family: str
    data: pd.DataFrame
    effects: pd.Series
    new: pd.DataFrame
    new_effects: pd.Series
    seed: int
    clusters: str | None = None

    def fit(self, **settings: Any) -> pyrfa.ModelForest:
        outcome = "y" if "y" in self.data else "Surv(time, status)"
        shared: dict[str, Any] = {"clusters": self.clusters, "random_state": self.seed, "n_jobs": 1}
        return pyrfa.effect_forest(
            f"{outcome} ~ w | .", self.data, self.family, **shared, **settings
        )

    def error(self, estimates: Any) -> float:
        return float(np.mean((estimates - self.new_effects.to_numpy()) ** 2))


def draw(replication: int, family: str, setup: str, n: int, p: int) -> Draw:
    rng = np.random.default_rng([replication, FAMILIES.index(family), ord(setup), n, p])
    (data, truth), (new, new_truth) = (
        datasets.nie_wager(setup, size, p, rng, family) for size in (n, N_NEW)
    )
    return Draw(family, data, truth["effect"], new, new_truth["effect"], replication)


def plain_forests(**task: Any) -> Rows:
    """The paper's variants. They share their nuisance fits; set-up B has its known propensity."""
    drawn, known = draw(**task), 0.5 if task["setup"] == "B" else None
    forests = {"none": drawn.fit(refine=False, centering="none")}
    forests["robinson"] = drawn.fit(refine=False, centering="robinson", propensity=known)
    propensity = forests["robinson"].propensity_
    forests["treatment"] = drawn.fit(refine=False, centering="treatment", propensity=propensity)
    if drawn.family in _WITH_GAO:
        forests["gao"] = drawn.fit(refine=False, centering="gao", propensity=propensity)
        # Gao's centre without the offset, and without learning that centre a second time.
        centre = forests["gao"].centre_
        forests["gao_treatment"] = drawn.fit(refine=False, centering="treatment", propensity=centre)
    return [
        {"centering": name, "mse": drawn.error(forest.predict(drawn.new))}
        for name, forest in forests.items()
    ]
