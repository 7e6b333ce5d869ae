"""`make demo`: an average effect on real data, then personalised effects on simulated data."""

from pathlib import Path

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import pyrfa

OUTPUT = Path("output")
COVARIATES = "AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD"


def save(ax, name):
    OUTPUT.mkdir(exist_ok=True)
    ax.figure.savefig(OUTPUT / name, dpi=150)
    print(f"  plot: {OUTPUT / name}\n")


voters = pyrfa.datasets.gerber_green_imai()

print("GerberGreenImai: does a telephone call raise turnout?")
fit = pyrfa.rfa(f"VOTED98 ~ PHN.C1 + {COVARIATES}", voters, random_state=1)
print(fit.summary())
save(fit.plot(), "rfa.png")

print("The same with R's procedure:")
as_in_r = pyrfa.ports.rfa("VOTED98 ~ PHN.C1", voters, covariates=COVARIATES, random_state=1)
print(pyrfa.ports.summary_rfa(as_in_r).round(4).to_string(index=False))
save(pyrfa.ports.plot_rfa(as_in_r), "rfa_as_in_r.png")

print("Simulated data, where the true effects are known:")
train, _ = pyrfa.datasets.nie_wager("B", 4000, random_state=1)
new, truth = pyrfa.datasets.nie_wager("B", 1000, random_state=2)
forest = pyrfa.effect_forest("y ~ w | .", train, random_state=1)
print(forest.summary())
effects = forest.predict(new)
print(
    f"  first new rows: estimated {effects[:4].round(2)}, true {truth['effect'][:4].to_numpy().round(2)}"
)
print(
    f"  correlation with the truth at 1,000 new rows: {truth['effect'].corr(pd.Series(effects)):.2f}"
)
save(forest.plot(), "effects.png")

print("Simulated ALS-style data: Riluzole goes to patients with a better outlook.")
patients = pyrfa.datasets.als()
covariates = " + ".join(pyrfa.datasets.ALS_COVARIATES)
for family, outcome, column in [
    ("cox", "Surv(time, status)", "true_log_hazard_ratio"),
    ("ordinal", "handwriting_6", "true_log_odds_ratio"),
]:
    _, axes = plt.subplots(2, sharex=True, figsize=(7, 6), layout="constrained")
    for centering, name, ax in zip(
        ("none", "robinson"), ("naive", "centred and refined"), axes, strict=True
    ):
        formula = f"{outcome} ~ riluzole | {covariates}"
        settings = {"centering": centering, "refine": centering != "none", "random_state": 1}
        forest = pyrfa.effect_forest(formula, patients, family, **settings)
        effects, true = forest.predict(), patients[column]
        print(
            f"  {family}, {name}: mean effect {effects.mean():.2f} (true {true.mean():.2f}), "
            f"mean squared error {np.mean((effects - true) ** 2):.3f}"
        )
        forest.plot(ax=ax).set_title(f"{name}, simulated patients", loc="left")
    print(f"  scale: {forest.scale_}")
    save(ax, f"als_{family}.png")

print("The same patients, with intervals:")
formula = f"Surv(time, status) ~ riluzole | {covariates}"
forest = pyrfa.effect_forest(formula, patients, "cox", random_state=1)
_, (left, right) = plt.subplots(1, 2, figsize=(10, 3.6), layout="constrained")
forest.plot("dependence", "age", ax=left).set_title("Simulated patients", loc="left")
forest.plot("sorted", ax=right).set_ylabel("")
save(left, "als_effects.png")
