"""A real data set, and simulated designs whose true effects are known."""

from pyrfa.datasets.real import gerber_green_imai
from pyrfa.datasets.simulated import clustered_trial, nie_wager, williams

__all__ = ["clustered_trial", "gerber_green_imai", "nie_wager", "williams"]
