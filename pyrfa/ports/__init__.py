"""R's functions, with R's names, defaults and answers."""

from pyrfa.ports.adjustment import get_cod, get_importance, plot_rfa, rfa, summary_rfa
from pyrfa.ports.importance import gettree, varimp
from pyrfa.ports.model4you import pmforest, pmodel, pmtest, pmtree
from pyrfa.ports.partykit import cforest, ctree
from pyrfa.ports.trtf import traforest, trafotree

__all__ = [
    "cforest",
    "ctree",
    "get_cod",
    "get_importance",
    "gettree",
    "plot_rfa",
    "pmforest",
    "pmodel",
    "pmtest",
    "pmtree",
    "rfa",
    "summary_rfa",
    "traforest",
    "trafotree",
    "varimp",
]
