"""The simulated data that is timed."""

import numpy as np
import pandas as pd

from pyrfa import datasets

SIZES = (500, 20_000, 200_000)
N_NEW = 1000
COLUMNS = [f"x{j + 1}" for j in range(20)]
COVARIATES = " + ".join(COLUMNS)


def draw(n: int, family: str = "gaussian", p: int = len(COLUMNS)) -> pd.DataFrame:
    return datasets.nie_wager("D", n, p, random_state=n + 1, family=family)[0]


def outcome_of(data: pd.DataFrame) -> str:
    return "y" if "y" in data else "Surv(time, status)"


def shapes(n: int) -> dict[str, pd.DataFrame]:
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
