"""A real data set, and simulated designs whose true effects are known."""

from pyrfa.datasets.als_simulation import ALS_COVARIATES, als
from pyrfa.datasets.real import gerber_green_imai
from pyrfa.datasets.simulated import clustered_trial, nie_wager, williams

__all__ = ["ALS_COVARIATES", "als", "clustered_trial", "gerber_green_imai", "nie_wager", "williams"]
