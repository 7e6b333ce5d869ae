"""`make demo`: an average effect on real data, then personalised effects on simulated data."""

from pathlib import Path

import numpy as np

import pyrfa

OUTPUT = Path("output")
COVARIATES = "AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD"


def save(ax, name):
    OUTPUT.mkdir(exist_ok=True)
    ax.figure.savefig(OUTPUT / name, dpi=150)
    print(f"  plot: {OUTPUT / name}\n")


print("The first run compiles the kernels, which takes about a minute.\n")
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
train, new = (pyrfa.datasets.nie_wager("B", n, random_state=n) for n in (4000, 1000))
forest = pyrfa.effect_forest("y ~ w | .", train, random_state=1)
print(forest.summary())
effects, truth = forest.predict(new), new.attrs["effect"]
print(f"  first new rows: estimated {effects[:4].round(2)}, true {truth[:4].round(2)}")
print(f"  correlation with the truth at 1,000 new rows: {np.corrcoef(effects, truth)[0, 1]:.2f}")
save(forest.plot(), "effects.png")
