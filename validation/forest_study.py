"""The accuracy of personalised effects and the levels of their inference. It resumes if stopped."""

import argparse
import sys
from itertools import product
from pathlib import Path

import matplotlib.pyplot as plt
import pandas as pd

from validation import forest_runs, forest_tables
from validation.paper_cells import CELL, FAMILIES, plain_forests, tasks
from validation.replications import replicate
from validation.report import markdown
from validation.unseen_designs import DESIGNS

Runs = dict[str, pd.DataFrame]


def run(folder: Path, replications: int, n_jobs: int, with_peers: bool) -> Runs:
    """The further parts get a share of the replications."""
    grid = product(range(max(replications // 2, 1)), FAMILIES, DESIGNS)
    unseen = [
        dict(zip(("replication", "family", "design"), values, strict=True)) for values in grid
    ]
    smallest = [
        task for task in tasks(max(replications // 5, 1)) if (task["n"], task["p"]) == (800, 10)
    ]
    parts = {
        "plain": (plain_forests, tasks(replications)),
        "default": (forest_runs.default_forest, tasks(replications)),
        "unseen": (forest_runs.unseen_design, unseen),
        "centring": (forest_runs.each_centring, smallest),
    }
    if with_peers:
        parts["peers"] = (forest_runs.peers, tasks(max(replications // 5, 1), ["gaussian"]))
    return {
        name: replicate(*part, folder / f"{name}.jsonl", n_jobs) for name, part in parts.items()
    }


def draw_boxes(runs: pd.DataFrame, path: Path) -> None:
    """One family's errors, laid out as in the paper: set-ups across, sizes down."""
    figure, grid = plt.subplots(
        4, 4, figsize=(12, 10), sharex=True, sharey="col", layout="constrained"
    )
    for ax, ((n, p, setup), cell) in zip(grid.flat, runs.groupby(["n", "p", "setup"]), strict=True):
        errors = dict(list(cell.groupby("centering", sort=False)["mse"]))
        ax.boxplot(list(errors.values()))
        ax.set_xticks(range(1, len(errors) + 1), list(errors), rotation=45, ha="right")
        ax.set(title=f"{setup}: n = {n}, p = {p}", yscale="log")
    figure.supylabel(f"Mean squared error of the effect ({path.stem}, simulated)")
    figure.savefig(path, dpi=100)
    plt.close(figure)


def report(runs: Runs, folder: Path) -> dict[str, bool]:
    """Prints the tables, writes those of single cells, and says which targets are met."""
    default, plain, unseen = runs["default"], runs["plain"], runs["unseen"]
    variants, cells = forest_tables.against_published(plain), forest_tables.gains(default, plain)
    variants.to_csv(folder / "plain_cells.csv")
    cells.to_csv(folder / "default_cells.csv")
    paired = default.merge(runs["centring"][["replication", *CELL]].drop_duplicates())
    tables = {
        "Plain forests against the paper": (pooled := forest_tables.reproduction(variants)),
        "Variants over 10% worse": variants.query("z_worse > 2")[["ours", "mse", "error"]],
        "Gain of the default": (gain := forest_tables.gain_summary(cells)),
        "Gain on unseen designs": (further := forest_tables.unseen_gains(unseen)),
        "Centring, plain": forest_tables.by_centring(plain),
        "Centring, refined": forest_tables.by_centring(
            pd.concat([runs["centring"], paired.assign(centering="robinson")])
        ),
        "Coverage %": (covered := forest_tables.levels(default, "family")),
        "Coverage % by set-up": forest_tables.levels(default, "setup"),
        "Coverage % on unseen designs": forest_tables.levels(unseen, "design").assign(
            rejects=100 * unseen.groupby("design")["rejects"].mean()
        ),
        "Heterogeneity found %": (rejected := forest_tables.rejections(default)),
    }
    overall = gain.loc["all but poisson"]
    targets = {
        "uncentred forests match the paper": pooled.xs("none", level=1)["pooled p"].min() > 0.01,
        "no centred variant is over 10% worse": (
            variants.drop("none", level="centering")["z_worse"] <= 2
        ).all(),
        "gain of 3 overall": overall["gain"] >= 3,
        "gain of 2 in each family": gain["gain"].min() >= 2,
        "gain of 1.75 over B and D": overall["B and D"] >= 1.75,
        "no cell is worse": gain["worst cell"].min() >= 1,
        "no unseen design is worse than with the plain forest": further.min(axis=None) >= 1,
        "effects are covered 90% of the time": covered["effects"].min() >= 90,
        "averages are covered 92% to 98% of the time": covered.iloc[:, 1:]
        .stack()
        .between(92, 98)
        .all(),
        "the test rejects at most 7% in C": rejected["C"].max() <= 7,
        "the test rejects 90% in B, Gaussian": rejected.loc["gaussian", "B"] >= 90,
    }
    if "peers" in runs:
        peers, lead = forest_tables.against_peers(default, runs["peers"])
        tables["Peers"] = peers
        ours, grf = (peers.xs(method, level="method") for method in ("pyrfa", "grf"))
        targets[f"gain of 2 over the better peer ({lead:.3g})"] = lead >= 2
        targets["coverage of at least grf's"] = (ours["covers"] >= grf["covers"]).all()
        targets["a better interval score than grf's"] = (ours["score"] < grf["score"]).all()
    for title, table in tables.items():
        print(f"{title}\n\n{markdown(table.reset_index())}\n")
    return targets


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--replications", type=int, default=20)
    parser.add_argument("--folder", type=Path, default=Path("output/forest_study"))
    parser.add_argument("--jobs", type=int, default=-1)
    parser.add_argument("--no-peers", action="store_true", help="leave out grf and EconML")
    arguments = parser.parse_args()
    runs = run(arguments.folder, arguments.replications, arguments.jobs, not arguments.no_peers)
    every = pd.concat([runs["plain"], runs["default"].assign(centering="refined")])
    for family, part in every.groupby("family"):
        draw_boxes(part, arguments.folder / f"{family}.png")
    targets = report(runs, arguments.folder)
    for target, met in targets.items():
        print("met   " if met else "MISSED", target)
    if arguments.no_peers:
        print("skipped: the comparisons with grf and EconML")
    return int(not all(targets.values()))


if __name__ == "__main__":
    sys.exit(main())
