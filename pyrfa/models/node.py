"""What a tree asks of a node model.

`node_scores(model, rows, counts, depth, out)` fits the model to the node's rows, row i counting
`counts[i]` times. It writes each row's score times its count to `out[:, i]` and returns whether the
fit succeeded. `node_fits` takes the same arguments and only says whether it would.
"""

from typing import NamedTuple, Protocol, Self

from pyrfa.arrays import Floats, Ints
from pyrfa.compiled import by_type, inlined
from pyrfa.models.linear import LinearModel, linear_scores


class NodeModel(Protocol):
    @property
    def n_scores(self) -> int: ...

    def with_buffers(self, n_rows: int) -> Self:
        """A copy that one thread can use on nodes of up to `n_rows` rows."""


class FixedScores(NamedTuple):
    """ctree's model: the scores (scores x rows) are the response itself, and nothing is fitted."""

    scores: Floats

    @property
    def n_scores(self) -> int:
        return len(self.scores)

    def with_buffers(self, n_rows: int) -> "FixedScores":
        return self


@inlined
def _fixed_scores(model: FixedScores, rows: Ints, counts: Floats, depth: int, out: Floats) -> bool:
    for k in range(len(model.scores)):
        for i in range(len(rows)):
            out[k, i] = counts[i] * model.scores[k, rows[i]]
    return True


@inlined
def _always_fits(model: NodeModel, rows: Ints, counts: Floats, depth: int, out: Floats) -> bool:
    return True


node_scores = by_type({FixedScores: _fixed_scores, LinearModel: linear_scores})
node_fits = by_type({FixedScores: _always_fits, LinearModel: _always_fits})
