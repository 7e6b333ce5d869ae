"""The forest study's tables, from its replications."""

import numpy as np
import pandas as pd
from scipy.stats import norm

from validation.paper_cells import CELL, published

VARIANT = [*CELL, "centering"]
_INTERVALS = ["covers", "average", "subgroups", "projection"]


def geometric_mean(values: pd.Series) -> float:
    return float(np.exp(np.log(values).mean()))


def _means(runs: pd.DataFrame, keys: list[str]) -> pd.DataFrame:
    return runs.groupby(keys)["mse"].agg(ours="mean", ours_error="sem", runs="size")


def against_published(plain: pd.DataFrame) -> pd.DataFrame:
    """Each variant's error beside the paper's. `z` tests equality, and `z_worse` a 10% excess.

    If the two agree they have one variance, so both use the paper's, which has more replications.
    """
    table = _means(plain, VARIANT).join(published().set_index(VARIANT), how="inner")
    table["error"] = table["sd"] * np.sqrt(1 / table["runs"] + 1 / table["replications"])
    table["z"] = (table["ours"] - table["mse"]) / table["error"]
    table["z_worse"] = (table["ours"] / 1.1 - table["mse"]) / table["error"]
    return table.assign(ratio=table["ours"] / table["mse"])


def reproduction(variants: pd.DataFrame) -> pd.DataFrame:
    """Pooled over a family's cells: our error over the paper's."""
    groups = variants.assign(relative=variants["error"] / variants["mse"]).groupby(
        ["family", "centering"]
    )
    table = pd.DataFrame({"ours / published": groups["ratio"].mean()})
    table["Monte Carlo error"] = groups["relative"].agg(lambda e: np.linalg.norm(e) / len(e))
    table["pooled p"] = 2 * norm.sf(np.abs(groups["z"].sum() / np.sqrt(groups.size())))
    table["cells over 10% worse"] = groups["z_worse"].agg(lambda z: (z > 2).sum())
    return table


def gains(default: pd.DataFrame, plain: pd.DataFrame) -> pd.DataFrame:
    """Each cell's best variant over our default: the paper's, or for Poisson our plain forest's."""
    own, theirs = _means(plain, VARIANT)["ours"], published().set_index(VARIANT)["mse"]
    best = theirs.groupby(CELL).min().combine_first(own.groupby(CELL).min())
    table = _means(default, CELL).assign(best=best)
    return table.assign(gain=table["best"] / table["ours"])


def gain_summary(cells: pd.DataFrame) -> pd.DataFrame:
    def figures(part: pd.DataFrame) -> dict[str, float]:
        by_setup, overall = (
            part["gain"].groupby("setup").agg(geometric_mean),
            geometric_mean(part["gain"]),
        )
        error = overall * float(np.linalg.norm(part["ours_error"] / part["ours"])) / len(part)
        varying = geometric_mean(by_setup[["B", "D"]])
        return {
            "gain": overall,
            "its error": error,
            **by_setup,
            "B and D": varying,
            "worst cell": part["gain"].min(),
        }

    parts = {
        **dict(list(cells.groupby("family"))),
        "all but poisson": cells.drop("poisson", level="family"),
    }
    return pd.DataFrame({name: figures(part) for name, part in parts.items()}).T.rename_axis(
        "family"
    )


def levels(runs: pd.DataFrame, by: str) -> pd.DataFrame:
    """Coverage in percent. `covers` is that of each row's effect."""
    return (100 * runs.groupby(by)[_INTERVALS].mean()).rename(columns={"covers": "effects"})


def rejections(default: pd.DataFrame) -> pd.DataFrame:
    """In percent, at the 5% level: C has a constant effect; the others are at n = 800."""
    chosen = default[(default["setup"] == "C") | (default["n"] == 800)]
    return 100 * chosen.pivot_table("rejects", "family", "setup")


def against_peers(default: pd.DataFrame, peers: pd.DataFrame) -> tuple[pd.DataFrame, float]:
    """On the same data: a table by set-up, and the geometric mean of the better peer over ours."""
    keys = ["replication", *CELL]
    ours = default.merge(peers[keys].drop_duplicates()).assign(peer="pyrfa")
    runs = pd.concat([ours, peers]).rename(columns={"peer": "method"})
    errors = runs.pivot_table("mse", CELL, "method")
    table = runs.groupby(["setup", "method"])[["mse", "covers", "score"]].mean()
    gain = geometric_mean(errors.drop(columns="pyrfa").min(axis=1) / errors["pyrfa"])
    return table.assign(covers=100 * table["covers"]), gain


def unseen_gains(unseen: pd.DataFrame) -> pd.DataFrame:
    """The plain forest's error over the refined one's."""
    means = unseen.groupby(["design", "family"], sort=False)[["plain", "mse"]].mean()
    return (means["plain"] / means["mse"]).unstack(sort=False)


def by_centring(runs: pd.DataFrame) -> pd.DataFrame:
    """Each strategy's error over Robinson's, as a geometric mean over cells."""
    errors = runs.pivot_table("mse", CELL, "centering")
    ratios = errors.div(errors["robinson"], axis=0).drop(columns="robinson")
    return ratios.groupby("family").agg(geometric_mean)
