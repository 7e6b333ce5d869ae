"""Real data that ships with the package."""

from importlib.resources import files

import pandas as pd


def gerber_green_imai() -> pd.DataFrame:
    """The New Haven get-out-the-vote experiment of 1998: 10,829 voters, 26 columns.

    `VOTED98` is turnout, `PHN.C1` a completed telephone call, and `WARD` a factor of 29 levels.

    Collected by Alan S. Gerber and Donald P. Green (2000, American Political Science Review 94,
    653-663), in the form used by Kosuke Imai (2005, American Political Science Review 99, 283-300).
    Exported from `GerberGreenImai` in Jasjeet S. Sekhon's R package Matching 4.10-15 (GPL-3).
    """
    with (files("pyrfa.datasets") / "gerber_green_imai.csv.gz").open("rb") as file:
        data = pd.read_csv(file, compression="gzip")
    data["WARD"] = data["WARD"].astype("category").cat.rename_categories(str)
    return data
