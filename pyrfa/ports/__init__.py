"""R's functions, with R's names, defaults and answers."""

from pyrfa.ports.adjustment import get_cod, get_importance, plot_rfa, rfa, summary_rfa
from pyrfa.ports.model4you import pmforest, pmodel, pmtree
from pyrfa.ports.partykit import cforest, ctree

__all__ = [
    "cforest",
    "ctree",
    "get_cod",
    "get_importance",
    "plot_rfa",
    "pmforest",
    "pmodel",
    "pmtree",
    "rfa",
    "summary_rfa",
]
