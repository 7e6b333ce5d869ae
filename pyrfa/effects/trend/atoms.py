"""The functions of the covariates that a trend is built from."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from enum import IntEnum

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.columns import Column
from pyrfa.data.covariates import stacked
from pyrfa.effects.trend.curves import Curves, make_curves
from pyrfa.nuisance.features import (
    NUMBER,
    ForestCoding,
    LinearCoding,
    forest_coding,
    linear_coding,
    order_by_content,
)
from pyrfa.trees.leaves import leaves_of
from pyrfa.trees.nodes import Trees

NO_SOURCE = -1
_FEW_LEVELS = 6
_ROWS_FOR_SHAPES = 20_000


class Shape(IntEnum):
    CONSTANT = 0
    LINE = 1
    LEVEL = 2  # of a factor that has many
    BEND = 3
    WIGGLE = 4
    INDEX_BEND = 5
    INDEX_WIGGLE = 6
    PRODUCT = 7
    BENT_PRODUCT = 8
    STEP = 9  # a rule with one condition; the next two have two and three
    CORNER = 10
    BOX = 11


@dataclass(frozen=True)
class Rules:
    """Marks of tree nodes, less their `means`. A row of `nodes` is a tree, a node and its end."""

    trees: Trees
    nodes: Ints
    means: Floats

    def __call__(self, coded: Floats) -> Floats:
        leaves = leaves_of(self.trees, coded)[self.nodes[:, 0]]
        return ((leaves >= self.nodes[:, 1:2]) & (leaves < self.nodes[:, 2:])) - self.means[:, None]


@dataclass(frozen=True)
class Atoms:
    """The constant, the linear terms, then each of `parts`. `sources` are their covariates."""

    coding: LinearCoding
    ranges: Floats  # of the linear terms in training, beyond which they stay level
    forest_coding: ForestCoding
    parts: list[Curves | Rules]
    shapes: Ints
    sources: Ints

    def lines(self, x: Floats) -> Floats:
        lines = self.coding.standardised(x)
        return np.clip(lines, self.ranges[0], self.ranges[1], out=lines).T

    def __call__(self, x: Floats) -> Floats:
        """Atoms x rows."""
        has_rules = self.shapes.max() >= Shape.STEP
        lines, coded = self.lines(x), self.forest_coding(x) if has_rules else x
        rest = (part(coded if isinstance(part, Rules) else lines) for part in self.parts)
        return np.vstack([np.ones(len(x)), lines, *rest])

    def simplest(self) -> "Atoms":
        """Without all but the constant, the linear terms and each covariate's bend."""
        bends: list[Curves | Rules] = [
            replace(part, values=part.values[:1])
            for part in self.parts
            if isinstance(part, Curves) and len(part.terms) == 1
        ]
        kept = self.shapes <= Shape.BEND
        return replace(self, parts=bends, shapes=self.shapes[kept], sources=self.sources[kept])

    def extended(
        self, part: Curves | Rules, shapes: Sequence[int], source: int = NO_SOURCE
    ) -> "Atoms":
        if not len(shapes):
            return self
        return replace(
            self,
            parts=[*self.parts, part],
            shapes=np.append(self.shapes, shapes),
            sources=np.append(self.sources, [source] * len(shapes)),
        )

    def with_curves(self, curves: Curves, first: Shape, source: int = NO_SOURCE) -> "Atoms":
        """The smoothest curve has the shape `first`, and the others the one after it."""
        return self.extended(curves, [first + (k > 0) for k in range(len(curves.values))], source)


def spread_rows(n_rows: int) -> slice:
    """Enough rows, evenly spaced, to choose shapes from."""
    return slice(None, None, -(-n_rows // _ROWS_FOR_SHAPES))


def additive_atoms(columns: Sequence[Column]) -> Atoms:
    """Lines and curves in single covariates."""
    order, x = np.array(order_by_content(columns)), stacked(columns)
    coding = linear_coding([columns[j] for j in order])
    # A rare level's mark keeps its small variance, and so is shrunk more.
    spreads = np.where(coding.levels == NUMBER, coding.spreads, 0.5)
    coding = replace(coding, sources=order[coding.sources], spreads=spreads)
    lines = coding.standardised(x[spread_rows(len(x))]).T
    has_many = np.bincount(coding.sources)[coding.sources] > _FEW_LEVELS
    atoms = Atoms(
        coding,
        np.array([lines.min(axis=1), lines.max(axis=1)]),
        forest_coding(columns),
        [],
        np.append(Shape.CONSTANT, np.where(has_many, Shape.LEVEL, Shape.LINE)),
        np.append(NO_SOURCE, coding.sources),
    )
    most = int(np.clip(1.6 * len(x) ** 0.2, 2, 10))
    for term in np.flatnonzero(coding.levels == NUMBER):
        curves = make_curves(lines, np.array([term]), np.ones(1), most)
        atoms = atoms.with_curves(curves, Shape.BEND, coding.sources[term])
    return atoms
