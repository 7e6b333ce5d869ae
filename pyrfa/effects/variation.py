"""Whether an effect varies with the covariates at all."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
from scipy.special import stdtr

from pyrfa.arrays import Floats, Ints
from pyrfa.effects.refinement import MUTUAL, Refinement
from pyrfa.effects.trend.atoms import Shape
from pyrfa.effects.trend.rows import SquaredScores, over_atoms

Work = Callable[[Floats, slice], Any]

# Each kind of alternative's share of the level. The rest goes to the fit's own pattern.
_SHARES = {Shape.LINE: 0.45, Shape.LEVEL: 0.1, Shape.BEND: 0.1}


@dataclass(frozen=True)
class HeterogeneityTest:
    """Against the same effect in every row, on the family's scale."""

    p_value: float

    def __str__(self) -> str:
        return f"p = {self.p_value:.2g}" if self.p_value >= 1e-10 else "p < 1e-10"


def _statistics(
    patterns: Callable[[Work], Iterator[Any]],
    scores: Floats,
    curvatures: Floats,
    squares: SquaredScores,
) -> Floats:
    """Robust score statistics of some patterns in the rows, beside the first, which is constant."""
    scores = scores - curvatures * scores.sum() / curvatures.sum()
    both, sums = np.column_stack([scores, curvatures / curvatures.sum()]), []
    for products, part in patterns(
        lambda v, batch: (v @ both[batch], squares.part(v * scores[batch], batch))
    ):
        sums.append(products)
        squares.add(*part)
    totals, means = np.sum(sums, axis=0).T
    variances = squares.variances(means[None])
    return (totals / np.sqrt(np.maximum(variances, 1e-12 * variances.max() + 1e-300)))[1:]


def assess_variation(
    refinement: Refinement, x: Floats, clusters: Ints | None, n_jobs: int | None
) -> HeterogeneityTest:
    """Score tests along each covariate and along the out-of-sample fit, joined by Bonferroni's rule."""
    evidence, atoms = refinement.evidence, refinement.trend.atoms.simplest()
    fits = refinement.out_of_bag - refinement.out_of_bag.mean(axis=0)
    fits = (fits / np.maximum(fits.std(axis=0), 1e-300)).T
    shapes = atoms.shapes[1:]
    shares = np.array([_SHARES[shape] for shape in shapes]) / np.bincount(shapes)[shapes]

    def patterns(work: Work) -> Iterator[Any]:
        def on_batch(values: Floats, batch: slice) -> Any:
            return work(np.vstack([values[0], fits[:, batch], values[1:]]), batch)

        return over_atoms(on_batch, atoms, x, n_jobs)

    df, least = (len(x) if clusters is None else clusters.max() + 1) - 1, 1.0
    at_zero = evidence.at(np.zeros(1))
    for term in np.flatnonzero(evidence.curvatures.any(axis=0)):
        squares = SquaredScores(clusters, 1 + len(fits) + len(shapes), 1)
        found = _statistics(patterns, at_zero[:, term], evidence.curvatures[:, term], squares)
        singles = 2 * stdtr(df, -np.abs(found[len(fits) :])) / shares
        own = stdtr(df, -found[term] / np.sqrt(MUTUAL)) / (1 - shares.sum())
        least = min(least, own, *singles)
    return HeterogeneityTest(min(float(least * len(fits)), 1.0))
