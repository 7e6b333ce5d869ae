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
    """The least-squares problem that is left when the fixed columns are integrated out."""

    def __init__(self, gram: Floats, products: Floats, n_fixed: int) -> None:
        self.inverse = np.linalg.pinv(gram[:n_fixed, :n_fixed], rcond=1e-12, hermitian=True)
        self.fixed = self.inverse @ products[:n_fixed]
        self.loadings = gram[n_fixed:, :n_fixed] @ self.inverse
        self.gram = gram[n_fixed:, n_fixed:] - self.loadings @ gram[:n_fixed, n_fixed:]
        self.products = products[n_fixed:] - self.loadings @ products[:n_fixed]
        # Of a column that the fixed ones explain, only rounding is left.
        kept = self.gram.diagonal() > 1e-9 * gram.diagonal()[n_fixed:]
        self.gram, self.products = self.gram * np.outer(kept, kept), self.products * kept

    def with_fixed(self, draws: Floats) -> Floats:
        return np.hstack([self.fixed - draws @ self.loadings, draws])


def find_posterior(
    sums: Sums, prior: Prior, start: Floats, n_draws: int, seed: Seed, n_jobs: int | None
) -> Posterior:
    """`prior` and `start` are for the columns that are not fixed."""
    gram, products = sums.grams.sum(axis=0), sums.products.sum(axis=0)
    n_fixed = len(gram) - len(start)
    whole, noise = _Projection(gram, products, n_fixed), sums.noise[n_fixed:]
    partners = find_partners(whole.gram)
    draws = sample(whole.gram, whole.products, noise, partners, prior, start, n_draws, seed)

    def without(fold: int) -> Floats:
        rest = _Projection(gram - sums.grams[fold], products - sums.products[fold], n_fixed)
        state, own_seed = draws[fold * n_draws // len(sums.grams)], child_seed(seed, fold)
        return sample(
            rest.gram, rest.products, noise, partners, prior, state, _FOLD_DRAWS, own_seed
        ).mean(axis=0)

    # The fixed coefficients stay those of all rows. Otherwise each fold's level would mirror its noise.
    means = (
        list(run_batches(without, range(len(sums.grams)), n_jobs))
        if len(sums.grams) > 1
        else [draws.mean(axis=0)]
    )
    complete, scale = whole.with_fixed(draws), np.sqrt(sums.noise[:n_fixed])
    covariance = np.atleast_2d(np.cov(complete.T))
    covariance[:n_fixed, :n_fixed] += whole.inverse * np.outer(scale, scale)
    return Posterior(
        complete.mean(axis=0),
        covariance,
        (draws != 0).mean(axis=0),
        draws[-1],
        whole.with_fixed(np.array(means)),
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
