"""Gibbs sampling of least-squares coefficients under spike-and-slab priors.

Columns of one kind share how often they are nonzero (a beta prior) and how large they then are (a
scaled inverse chi-squared prior). Only the Gram matrix enters, so rows cost nothing here.
"""

import math
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.compiled import inlined, kernel, signed
from pyrfa.models.linalg import add_multiple
from pyrfa.trees.streams import Seed, next_bits, normal, own_streams, unit_interval

SLAB_DF = 3
_PARTNERS, _CORRELATED = 6, 0.3


class Prior(NamedTuple):
    """With k others of its kind in the model, a column's odds are (k + `ins`) / (`outs` - k).

    With m others of its block, they are multiplied by (m + `openness`) / (m + 1).
    """

    kinds: Ints
    blocks: Ints  # this and the rest have one entry for each kind
    openness: Floats
    ins: Floats
    outs: Floats
    sizes: Floats  # each kind's typical coefficient


class _Chain(NamedTuple):
    values: Floats
    gradient: Floats  # the columns' products with the residual
    counts: Floats  # of each kind, the columns in the model
    block_counts: Floats
    slabs: Floats  # each kind's variance


@inlined
def _draw_slabs(prior: Prior, chain: _Chain, stream: Ints) -> None:
    for kind in range(len(chain.slabs)):
        chain.slabs[kind] = SLAB_DF * prior.sizes[kind] ** 2
    for j in range(len(chain.values)):
        chain.slabs[prior.kinds[j]] += chain.values[j] ** 2
    for kind in range(len(chain.slabs)):
        chi_squared = 0.0
        for _ in range(SLAB_DF + int(chain.counts[kind])):
            chi_squared += normal(stream) ** 2
        chain.slabs[kind] /= chi_squared


@inlined
def _log_odds(odds: float, slab: float, precision: float, gradient: float) -> float:
    return math.log(odds / math.sqrt(slab * precision)) + gradient**2 / (2 * precision)


@inlined
def _prior_odds(prior: Prior, chain: _Chain, kind: int, of_kind: int, of_block: int) -> float:
    """As if the model had so many more columns of this kind, and of its block."""
    others, in_block = (
        chain.counts[kind] + of_kind,
        chain.block_counts[prior.blocks[kind]] + of_block,
    )
    odds = (others + prior.ins[kind]) / (prior.outs[kind] - others)
    return odds * (in_block + prior.openness[kind]) / (in_block + 1)


@inlined
def _log_one_plus_exp(x: float) -> float:
    return max(x, 0.0) + math.log1p(math.exp(-abs(x)))


@inlined
def _draw(log_odds: float, precision: float, gradient: float, stream: Ints) -> float:
    """The noise takes the mean's sign, so a column that changes sign has mirrored draws."""
    if unit_interval(next_bits(stream)) * (1 + math.exp(-log_odds)) >= 1:
        return 0.0
    return (gradient + math.copysign(math.sqrt(precision), gradient) * normal(stream)) / precision


@inlined
def _set(gram: Floats, prior: Prior, chain: _Chain, j: int, value: float) -> None:
    if value != chain.values[j]:
        add_multiple(chain.gradient, chain.values[j] - value, gram[j], len(gram))
        kind, change = prior.kinds[j], signed(value != 0) - signed(chain.values[j] != 0)
        chain.counts[kind] += change
        chain.block_counts[prior.blocks[kind]] += change
        chain.values[j] = value


@inlined
def _update_one(
    gram: Floats, noise: float, prior: Prior, chain: _Chain, j: int, stream: Ints
) -> None:
    kind, itself = prior.kinds[j], signed(chain.values[j] != 0)
    odds = _prior_odds(prior, chain, kind, -itself, -itself)
    precision = gram[j, j] / noise + 1 / chain.slabs[kind]
    gradient = (chain.gradient[j] + gram[j, j] * chain.values[j]) / noise
    log_odds = _log_odds(odds, chain.slabs[kind], precision, gradient)
    _set(gram, prior, chain, j, _draw(log_odds, precision, gradient, stream))


@inlined
def _update_beside(
    gram: Floats, noise: float, prior: Prior, chain: _Chain, j: int, k: int, stream: Ints
) -> None:
    """Draw j with k integrated out. Drawing k next lets correlated columns trade places."""
    _set(gram, prior, chain, j, 0.0)
    _set(gram, prior, chain, k, 0.0)
    kind, other = prior.kinds[j], prior.kinds[k]
    slab, other_slab, shared = chain.slabs[kind], chain.slabs[other], gram[j, k] / noise
    own, its = gram[j, j] / noise + 1 / slab, gram[k, k] / noise + 1 / other_slab
    pull, its_pull = chain.gradient[j] / noise, chain.gradient[k] / noise
    alone = _log_odds(_prior_odds(prior, chain, kind, 0, 0), slab, own, pull)
    its_alone = _log_odds(_prior_odds(prior, chain, other, 0, 0), other_slab, its, its_pull)
    own_left, pull_left = max(own - shared**2 / its, 1 / slab), pull - shared * its_pull / its
    same_block = signed(prior.blocks[kind] == prior.blocks[other])
    odds_after = _prior_odds(prior, chain, kind, signed(kind == other), same_block)
    both = its_alone + _log_odds(odds_after, slab, own_left, pull_left)
    log_odds = alone + _log_one_plus_exp(both - alone) - _log_one_plus_exp(its_alone)
    if unit_interval(next_bits(stream)) * (1 + math.exp(alone - both)) < 1:
        own, pull = own_left, pull_left
    _set(gram, prior, chain, j, _draw(log_odds, own, pull, stream))


@kernel
def _sweep(
    gram: Floats,
    noise: Floats,
    partners: Ints,
    prior: Prior,
    chain: _Chain,
    stream: Ints,
    draws: Floats,
) -> None:
    for sweep in range(len(draws)):
        _draw_slabs(prior, chain, stream)
        for j in range(len(gram)):
            k = partners[j, sweep % partners.shape[1]]
            larger = max(noise[j], noise[k])
            if k != j:
                _update_beside(gram, larger, prior, chain, j, k, stream)
            _update_one(gram, larger, prior, chain, k, stream)
        for j in range(len(gram)):
            draws[sweep, j] = chain.values[j]


def find_partners(gram: Floats) -> Ints:
    """For each column, those most correlated with it; itself where there are too few."""
    scale = np.sqrt(np.maximum(gram.diagonal(), 1e-300))
    # Rounded, so that equal correlations keep their order whatever the units.
    closeness = np.abs(gram / scale / scale[:, None]).round(6)
    np.fill_diagonal(closeness, 0)
    keys = np.arange(len(gram)) - len(gram) * np.rint(1e6 * closeness).astype(np.int64)
    closest = np.sort(keys, axis=1)[:, :_PARTNERS] % len(gram)
    is_close = np.take_along_axis(closeness, closest, axis=1) > _CORRELATED
    return np.where(is_close, closest, np.arange(len(gram))[:, None])


def sample(
    gram: Floats,
    products: Floats,
    noise: Floats,
    partners: Ints,
    prior: Prior,
    start: Floats,
    n_draws: int,
    seed: Seed,
) -> Floats:
    """Draws x columns. `products` are with the response; `noise` is each column's error variance."""
    counts = np.bincount(prior.kinds, start != 0, len(prior.ins)).astype(np.float64)
    block_counts = sum_by(prior.blocks, counts)
    chain = _Chain(
        start.copy(), products - gram @ start, counts, block_counts, np.empty(len(counts))
    )
    warm_up = n_draws // 5
    draws = np.empty((warm_up + n_draws, len(start)))
    _sweep(gram, noise, partners, prior, chain, own_streams(seed, 1)[0], draws)
    return draws[warm_up:]
