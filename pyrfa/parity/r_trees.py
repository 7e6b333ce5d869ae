"""R's trees as ours."""

import copy
from dataclasses import dataclass
from typing import Any, TypeVar

import numpy as np

from pyrfa.arrays import Ints
from pyrfa.data.covariates import Covariate
from pyrfa.ports.parties import Grown
from pyrfa.trees.forest import forest_of
from pyrfa.trees.nodes import LEAF, NODE, Trees

Fit = TypeVar("Fit", bound=Grown)


def _counts(texts: Any) -> Ints:
    """Trees x rows. Each tree's counts come as one character per row."""
    characters = np.frombuffer("".join(texts).encode("utf-32-le"), np.uint32)
    return characters.reshape(len(texts), -1).astype(np.int64) - ord("0")


def _positions(r_levels: Any, covariate: Covariate) -> Ints:
    """Each of R's levels among ours, or -1. R keeps levels that no row has."""
    known = {level: position for position, level in enumerate(covariate.levels)}
    return np.array(
        [known.get(level, -1) for level in ([] if r_levels is None else r_levels)], dtype=np.intp
    )


def _read_trees(parts: dict[str, Any], covariates: list[Covariate]) -> Trees:
    column, right, threshold, share = parts["numbers"].reshape(-1, 4).T
    starts = np.append(0, parts["sizes"].cumsum()).astype(np.int64)
    tree_of = np.arange(len(starts) - 1).repeat(np.diff(starts))
    nodes = np.zeros(len(column), NODE)
    nodes["column"] = column - 1
    nodes["right"] = np.where(column > 0, np.arange(len(column)) - starts[tree_of] + right, 0)
    nodes["threshold"], nodes["left_share"] = np.nan_to_num(threshold), np.nan_to_num(share)
    nodes["missing_left"] = nodes["left_share"] >= 0.5
    positions = [_positions(*pair) for pair in zip(parts["levels"], covariates, strict=True)]
    for j in (j for j, covariate in enumerate(covariates) if covariate.kind == "ordered"):
        cuts = np.flatnonzero(nodes["column"] == j)
        nodes["threshold"][cuts] = np.maximum.accumulate(positions[j])[
            threshold[cuts].astype(int) - 1
        ]
    entries: list[int] = []
    for index in np.flatnonzero(parts["sides"] != ""):
        sides = zip(positions[nodes["column"][index]], parts["sides"][index], strict=True)
        listed = sorted(
            2 * level + int(side) - 1 for level, side in sides if level >= 0 and side != "0"
        )
        nodes["level_count"][index] = len(listed)
        entries += listed
    before = np.append(0, nodes["level_count"].cumsum(dtype=np.int64))
    nodes["level_start"] = np.where(
        nodes["column"] == LEAF, 0, before[:-1] - before[starts[tree_of]]
    )
    return Trees(starts, nodes, before[starts], np.array(entries, dtype=np.int32))


@dataclass(frozen=True)
class RTrees:
    """`grown_on` and `estimated_on` are trees x rows. A single tree has its rows' `leaves`."""

    trees: Trees
    grown_on: Ints
    estimated_on: Ints
    leaves: Ints | None

    @classmethod
    def read(cls, parts: dict[str, Any], covariates: list[Covariate]) -> "RTrees":
        trees = _read_trees(parts, covariates)
        if parts["inbag"] is None:
            everything = np.ones((1, len(parts["leaves"])), dtype=np.int64)
            return cls(trees, everything, everything, parts["leaves"].astype(np.intp))
        grown_on = _counts(parts["inbag"])
        held_back = grown_on if parts["held_back"] is None else _counts(parts["held_back"])
        return cls(trees, grown_on, held_back, None)

    def put_into(self, fit: Fit) -> Fit:
        """A copy of the fit that has these trees in place of its own."""
        seen, twin = self.grown_on + self.estimated_on > 0, copy.copy(fit)
        twin.use_trees(forest_of(self.trees, fit.forest.x, self.estimated_on, seen), self.leaves)
        return twin
