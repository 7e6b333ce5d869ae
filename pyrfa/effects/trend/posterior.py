"""The posterior of a trend's coefficients. The first columns are fixed: they have a flat prior."""

from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats
from pyrfa.effects.trend.rows import Sums
from pyrfa.effects.trend.sampler import Prior, find_partners, sample
from pyrfa.parallel import run_batches
from pyrfa.trees.streams import Seed, child_seed

_FOLD_DRAWS = 60


class Posterior(NamedTuple):
    """`last` is the chain's final state. `fold_means` has one row for each fold left out."""

    mean: Floats
    covariance: Floats
    inclusion: Floats
    last: Floats
    fold_means: Floats


class _Projection:
    """The least-squares problem that is left when the fixed columns are integrated out.

    Its columns are the free ones, and then the combinations of them in `ties`.
    """

    def __init__(self, gram: Floats, products: Floats, ties: Floats) -> None:
        n_fixed = len(gram) - ties.shape[1]
        self.inverse = np.linalg.pinv(gram[:n_fixed, :n_fixed], rcond=1e-12, hermitian=True)
        self.fixed = self.inverse @ products[:n_fixed]
        self.loadings = gram[n_fixed:, :n_fixed] @ self.inverse
        left = gram[n_fixed:, n_fixed:] - self.loadings @ gram[:n_fixed, n_fixed:]
        # Of a column that the fixed ones explain, only rounding is left.
        kept = left.diagonal() > 1e-9 * gram.diagonal()[n_fixed:]
        left *= np.outer(kept, kept)
        products, tied = (
            (products[n_fixed:] - self.loadings @ products[:n_fixed]) * kept,
            ties @ left,
        )
        self.gram = np.block([[left, tied.T], [tied, tied @ ties.T]])
        self.products = np.append(products, ties @ products)

    def with_fixed(self, draws: Floats) -> Floats:
        return np.hstack([self.fixed - draws @ self.loadings, draws])


def find_posterior(
    sums: Sums,
    prior: Prior,
    ties: Floats,
    start: Floats,
    n_draws: int,
    seed: Seed,
    n_jobs: int | None,
) -> Posterior:
    """`start` is for the free columns; `prior` is for those and then the combinations in `ties`."""
    gram, products = sums.grams.sum(axis=0), sums.products.sum(axis=0)
    n_fixed, n_folds = len(gram) - len(start), len(sums.grams)
    whole, noise = _Projection(gram, products, ties), sums.noise[n_fixed:]
    noise = np.append(noise, (noise * (ties != 0)).max(axis=1, initial=0))
    partners, start = find_partners(whole.gram), np.append(start, np.zeros(len(ties)))

    def untied(draws: Floats) -> Floats:
        return draws[:, : ties.shape[1]] + draws[:, ties.shape[1] :] @ ties

    def without(fold: int) -> Floats:
        rest = _Projection(gram - sums.grams[fold], products - sums.products[fold], ties)
        state, own_seed = draws[fold * n_draws // n_folds], child_seed(seed, fold)
        found = sample(
            rest.gram, rest.products, noise, partners, prior, state, _FOLD_DRAWS, own_seed
        )
        return found.mean(axis=0)

    draws = sample(whole.gram, whole.products, noise, partners, prior, start, n_draws, seed)
    means = (
        list(run_batches(without, range(n_folds), n_jobs)) if n_folds > 1 else [draws.mean(axis=0)]
    )
    # The fixed coefficients stay those of all rows, or each fold's level would mirror its noise.
    fold_means, free = whole.with_fixed(untied(np.array(means))), untied(draws)
    complete, scale = whole.with_fixed(free), np.sqrt(sums.noise[:n_fixed])
    covariance = np.atleast_2d(np.cov(complete.T))
    covariance[:n_fixed, :n_fixed] += whole.inverse * np.outer(scale, scale)
    return Posterior(
        complete.mean(axis=0), covariance, (free != 0).mean(axis=0), free[-1], fold_means
    )


def sceptical_share(scores: Floats, information: float, doubt: float = 1.0) -> float:
    """The posterior mean of a slope that is as likely to be 0 as to lie between 0 and 1.

    `scores` has one entry for each independent unit. `doubt` multiplies their variance.
    """
    if not information > 0 or not scores.any():
        return 0.0
    slopes, variance = np.linspace(0, 1, 51), doubt * (scores @ scores) / information**2
    log_weights = -((slopes - scores.sum() / information) ** 2) / (2 * variance)
    weights = np.exp(log_weights - log_weights.max()) * np.append(
        len(slopes) - 1, 2 * (1 - slopes[1:]) + 0.01
    )
    return float(weights @ slopes / weights.sum())
