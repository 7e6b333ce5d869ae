"""Simulated frames for the tests. RandomState's stream is frozen, so recordings stay valid."""

import numpy as np
import pandas as pd

COVARIATES = "x1 + x2 + x3 + count + grade + site + flag"


def factor(codes, levels, ordered=False):
    return pd.Categorical.from_codes(codes, list(levels), ordered=ordered)


def mixed(n=300, seed=0, missing=0.0):
    """Every kind of covariate, a confounded treatment, and an effect that varies."""
    rng = np.random.RandomState(seed)
    x1, x2, x3 = rng.normal(size=n), rng.uniform(size=n), rng.exponential(size=n).round(1)
    count, grade, site, flag = (rng.randint(size, size=n) for size in (6, 4, 5, 2))
    group, period = rng.randint(25, size=n), rng.randint(6, size=n)
    propensity = 1 / (1 + np.exp(-0.7 * x1))
    w = (rng.uniform(size=n) < propensity).astype(int)
    main = x1 + (site % 2) + 0.3 * grade + 0.8 * rng.normal(size=25)[group]
    y = main + w * (2 * x2 + flag) + rng.normal(size=n)
    frame = pd.DataFrame(
        {
            "y": y,
            "w": w,
            "arm": factor(w, ["control", "treated"]),
            "arms": factor(w * (1 + rng.randint(2, size=n)), ["none", "low", "high"]),
            "centred": w - propensity,
            "dose": 0.5 * x1 + rng.normal(size=n),
            "main": 0.8 * main,
            "success": (y > np.median(y)).astype(int),
            "answer": factor((y > np.median(y)).astype(int), ["no", "yes"]),
            "kind": factor(np.digitize(y, np.quantile(y, [0.3, 0.7])), "bca"),
            "stage": factor(np.digitize(y, np.quantile(y, [0.2, 0.5, 0.8])), "1234", ordered=True),
            "x1": x1,
            "x2": x2,
            "x3": x3,
            "count": count,
            "grade": factor(grade, ["low", "mid", "high", "top"], ordered=True),
            "site": factor(site, "cadbe"),
            "flag": factor(flag, ["no", "yes"]),
            "group": factor(group, [f"g{i}" for i in range(25)]),
            "period": factor(period, "123456"),
            "weight": rng.uniform(0.3, 3, size=n),
        }
    ).round(6)
    for name in ("x1", "x2", "grade", "site"):
        frame[name] = frame[name].mask(rng.uniform(size=n) < missing)
    return frame


def with_outcomes(n=300, seed=0, missing=0.0):
    """`mixed`, with a count, binomial trials and survival times, one of them heavily tied."""
    frame, rng = mixed(n, seed, missing), np.random.RandomState(1000 + seed)
    signal = (frame["y"] - frame["y"].mean()) / frame["y"].std()
    death, end = (
        rng.exponential(size=n) ** 0.7 * np.exp(-0.6 * signal),
        rng.exponential(2.5, size=n),
    )
    time, trials = np.minimum(death, end) + 0.01, rng.randint(1, 6, size=n)
    hits = rng.binomial(trials, 1 / (1 + np.exp(-signal)))
    return frame.assign(
        visits=rng.poisson(np.exp(0.7 + 0.6 * signal)),
        size=np.exp(1 + 0.3 * signal) + 0.3 * rng.uniform(size=n),
        hits=hits,
        misses=trials - hits,
        time=time,
        month=np.ceil(6 * time),
        status=(death <= end).astype(int),
        entry=time * rng.uniform(0, 0.8, size=n) * (rng.uniform(size=n) < 0.5),
        low=np.where(time < 0.25, np.nan, np.floor(4 * time) / 4),
        high=np.where(
            death <= end, np.ceil(4 * time + 1e-9) / 4, np.where(time < 0.25, 0.25, np.nan)
        ),
        shift=0.15 * frame["main"],
    ).round(6)
