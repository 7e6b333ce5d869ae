"""Simulated ALS-style data. No row is a real patient, and no figure here is evidence on Riluzole."""

from typing import Any

import numpy as np
import pandas as pd
from scipy.special import expit

from pyrfa.arrays import Floats
from pyrfa.data.checks import flag, whole_number

FOLLOW_UP_DAYS = 750
# The share of each covariate that is missing, completely at random.
_MISSING = {
    "height": 0.25,
    "weight": 0.1,
    "family_history": 0.45,
    "fvc": 0.15,
    "creatinine": 0.2,
    "uric_acid": 0.5,
    "albumin": 0.3,
    "creatine_kinase": 0.4,
    "phosphorus": 0.35,
    "systolic_pressure": 0.2,
}
_SYMPTOMS = {"weakness": 0.75, "atrophy": 0.35, "cramps": 0.25, "fasciculations": 0.2}

ALS_COVARIATES = [
    "age",
    "sex",
    "onset_delay",
    "onset_site",
    "speech",
    *_SYMPTOMS,
    *_MISSING,
    "alsfrs_0",
    "handwriting_0",
]


def _categories(codes: Any, labels: list[Any], ordered: bool = False) -> pd.Categorical:
    return pd.Categorical.from_codes(np.asarray(codes, dtype=int), list(map(str, labels)), ordered)


def _baseline(rng: np.random.Generator, n: int) -> pd.DataFrame:
    severity, male = rng.normal(size=n), rng.uniform(size=n) < 0.61
    site = rng.choice(3, size=n, p=[0.72, 0.23, 0.05])
    height = 163 + 13 * male + rng.normal(0, 6.5, n)
    writing = 2.6 - 0.9 * severity + 1.2 * (site == 1) + rng.logistic(size=n)
    columns = {
        "age": np.clip(rng.normal(56, 11, n) + 4 * (site == 1), 20, 86).round(),
        "sex": _categories(male, ["female", "male"]),
        "onset_delay": np.clip(rng.lognormal(6.3, 0.55, n), 60, 3000).round(),
        "onset_site": _categories(site, ["limb", "bulbar", "both"]),
        "speech": _categories(rng.uniform(size=n) < np.where(site > 0, 0.8, 0.1), ["no", "yes"]),
        **{
            name: _categories(rng.uniform(size=n) < p, ["no", "yes"])
            for name, p in _SYMPTOMS.items()
        },
        "height": height.round(),
        "weight": ((26 - 0.8 * severity + rng.normal(0, 3.5, n)) * (height / 100) ** 2).round(1),
        "family_history": _categories(rng.uniform(size=n) < 0.1, ["no", "yes"]),
        "fvc": np.clip(84 - 10 * severity + rng.normal(0, 12, n), 25, 140).round(),
        "creatinine": (64 + 12 * male - 5 * severity + rng.normal(0, 11, n)).round(),
        "uric_acid": (270 + 60 * male + rng.normal(0, 55, n)).round(),
        "albumin": rng.normal(44, 3, n).round(1),
        "creatine_kinase": rng.lognormal(5.2 + 0.4 * male, 0.7).round(),
        "phosphorus": rng.normal(1.19, 0.15, n).round(2),
        "systolic_pressure": rng.normal(131, 16, n).round(),
        "alsfrs_0": np.clip(30 - 4.5 * severity + rng.normal(0, 2.5, n), 5, 40).round(),
        "handwriting_0": _categories(
            np.digitize(writing, [-1.2, -0.3, 0.9, 3.4]), [*range(5)], True
        ),
    }
    return pd.DataFrame(columns)


def _hide_values(rng: np.random.Generator, data: pd.DataFrame) -> pd.DataFrame:
    hidden = {
        name: data[name].mask(rng.uniform(size=len(data)) < p) for name, p in _MISSING.items()
    }
    return data.assign(**hidden)


def _survival(rng: np.random.Generator, log_hazard: Floats) -> dict[str, Floats]:
    death = 720 * (rng.exponential(size=len(log_hazard)) / np.exp(log_hazard)) ** (1 / 1.6)
    end = np.minimum(rng.exponential(3000, size=len(log_hazard)), FOLLOW_UP_DAYS)
    return {"time": np.ceil(np.minimum(death, end)), "status": (death <= end).astype(int)}


def als(n: int = 3000, missing: bool = True, random_state: Any = 0) -> pd.DataFrame:
    """Simulate an observational study of Riluzole in amyotrophic lateral sclerosis.

    It imitates the layout of the PRO-ACT data, which cannot be redistributed. `riluzole` goes more
    often to patients with a better outlook. The covariates are `ALS_COVARIATES`; with `missing`,
    ten of them lack 10% to 50% of their values.

    The outcomes are `time` in days with `status` (censored at 750), and at six months
    `handwriting_6` (0 to 4) and `alsfrs_6` (0 to 40). The columns `true_...` hold each patient's
    propensity and effects: a log hazard ratio, and for handwriting a log odds ratio.
    """
    rng = np.random.default_rng(random_state)
    data = _baseline(rng, whole_number("n", n))
    age, function = (data["age"].to_numpy() - 57) / 11, (data["alsfrs_0"].to_numpy() - 30) / 5
    delay, lung = (
        (np.log(data["onset_delay"].to_numpy()) - 6.3) / 0.55,
        (data["fvc"].to_numpy() - 84) / 16,
    )
    bulbar = (data["onset_site"] != "limb").to_numpy()

    propensity = expit(0.5 - 0.55 * age + 0.5 * function + 0.3 * delay - 0.4 * bulbar)
    treated = rng.uniform(size=n) < propensity
    log_hazard_ratio = -0.25 - 0.35 * np.tanh(age) - 0.3 * bulbar
    log_odds_ratio = 0.3 + 0.45 * np.tanh(function) - 0.25 * np.tanh(delay)
    risk = 0.5 * age - 0.4 * function - 0.45 * delay - 0.25 * lung + 0.35 * bulbar
    writing = (
        1.3 * data["handwriting_0"].cat.codes.to_numpy() + 0.6 * function + 0.5 * delay - 0.3 * age
    )
    writing += treated * log_odds_ratio + rng.logistic(size=n)
    score = (
        data["alsfrs_0"].to_numpy()
        - 5
        - 1.5 * risk
        + 2 * treated * log_odds_ratio
        + rng.normal(0, 3, n)
    )
    outcomes = {
        "riluzole": _categories(treated, ["no", "yes"]),
        **_survival(rng, risk + treated * log_hazard_ratio),
        "handwriting_6": _categories(np.digitize(writing, [1.2, 2.3, 3.6, 6.4]), [*range(5)], True),
        "alsfrs_6": np.clip(score, 0, 40).round(),
        "true_propensity": propensity.round(6),
        "true_log_hazard_ratio": log_hazard_ratio.round(6),
        "true_log_odds_ratio": log_odds_ratio.round(6),
    }
    return (_hide_values(rng, data) if flag("missing", missing) else data).assign(**outcomes)
