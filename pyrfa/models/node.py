"""What a tree asks of a node model."""

from typing import Any, NamedTuple, Protocol, Self

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import by_type, implements
from pyrfa.data.columns import Column


class NodeModel(Protocol):
    @property
    def n_scores(self) -> int: ...

    def with_buffers(self, n_rows: int) -> Self:
        """A copy that one thread can use on nodes of up to `n_rows` rows."""


@by_type
def node_scores(
    model: Any, rows: Ints, counts: Floats, depth: int, out: Floats, wanted: bool
) -> bool:
    """Fit the node's rows, row i counting `counts[i]` times, and say whether that succeeded.

    If so, and if scores are `wanted`, `out[:, i]` is row i's score times its count.
    """
    raise NotImplementedError


class FixedScores(NamedTuple):
    """ctree's model: the scores (scores x rows) are the response itself, and nothing is fitted."""

    scores: Floats

    @property
    def n_scores(self) -> int:
        return len(self.scores)

    def with_buffers(self, n_rows: int) -> "FixedScores":
        return self


def response_features(response: Column) -> Floats:
    """What a leaf averages: the response, or the indicators of its classes."""
    return (
        np.eye(len(response.levels))[response.codes]
        if response.levels
        else response.values[:, None].copy()
    )


def response_scores(response: Column) -> FixedScores:
    """An ordered response counts by its level's number, and two classes need one indicator."""
    by_class = response.kind == "factor" and len(response.levels) > 2
    return FixedScores(
        np.array(response_features(response).T if by_class else response.values[None], order="C")
    )


@implements(node_scores, FixedScores)
def _fixed_scores(
    model: FixedScores, rows: Ints, counts: Floats, depth: int, out: Floats, wanted: bool
) -> bool:
    for k in range(len(model.scores) if wanted else 0):
        for i in range(len(rows)):
            out[k, i] = counts[i] * model.scores[k, rows[i]]
    return True
