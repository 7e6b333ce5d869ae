"""Slow, obvious twins of the kernels."""

import numpy as np
from scipy import stats

CUTOFF = 2.0**-26


def linear_scores(y, regressors):
    design = np.column_stack([np.ones(len(y)), regressors])
    return (y - design @ np.linalg.lstsq(design, y)[0])[:, None] * design


def quadratic_test(scores, g):
    """The statistic and its degrees of freedom, straight from the Kronecker product."""
    n = len(g)
    h, g = scores - scores.mean(axis=0), g - g.mean(axis=0)
    covariance = n / (n - 1) * np.kron(h.T @ h / n, g.T @ g)
    d = (g.T @ h).ravel(order="F")
    rank = np.linalg.matrix_rank(covariance, rtol=CUTOFF, hermitian=True)
    return d @ np.linalg.pinv(covariance, rtol=CUTOFF, hermitian=True) @ d, rank


def cut_statistic(scores, left):
    return quadratic_test(scores, left[:, None].astype(float))[0]


def possible_cuts(values, is_factor):
    """Each cut as a mask of the rows that go left, in R's order."""
    levels = np.unique(values)
    if not is_factor:
        return [values <= level for level in levels[:-1]]
    subsets = range(1, 2 ** (len(levels) - 1))
    bits = np.arange(len(levels) - 1)
    return [~np.isin(values, levels[1:][subset >> bits & 1 == 1]) for subset in subsets]


def first_best(values):
    return int(np.argmax(values >= np.max(values) * (1 - 1e-10)))


def tested_tree(x, is_factor, scores_of, rows, minsplit, minbucket):
    """The leaves, left to right, of a tree with unadjusted tests and two tries per node."""
    if len(rows) < max(minsplit, 2 * minbucket):
        return [rows]
    scores, p_values = scores_of(rows), {}
    for column, values in enumerate(x[rows].T):
        if np.ptp(values) > 0:
            g = values[:, None] == np.unique(values) if is_factor[column] else values[:, None]
            p_values[column] = stats.chi2.logsf(*quadratic_test(scores, g.astype(float)))
    for column in sorted(p_values, key=p_values.get)[:2]:
        cuts = possible_cuts(x[rows, column], is_factor[column])
        cuts = [left for left in cuts if min(left.sum(), (~left).sum()) >= minbucket]
        if cuts:
            left = cuts[first_best(np.array([cut_statistic(scores, left) for left in cuts]))]
            children = [
                tested_tree(x, is_factor, scores_of, part, minsplit, minbucket)
                for part in (rows[left], rows[~left])
            ]
            return children[0] + children[1]
    return [rows]


def squared_error(y, weights):
    return weights @ (y - np.average(y, weights=weights)) ** 2


def regression_tree(x, is_factor, y, weights, rows, min_node_size, min_bucket):
    """The leaves of a least-squares tree that tries every column and every cut."""
    best, least = None, np.inf
    if weights[rows].sum() > min_node_size and np.ptp(y[rows]) > 0:
        for column, values in enumerate(x[rows].T):
            for left in possible_cuts(values, is_factor[column]):
                parts = rows[left], rows[~left]
                error = sum(squared_error(y[part], weights[part]) for part in parts)
                if error < least and min(weights[part].sum() for part in parts) >= min_bucket:
                    best, least = parts, error
    if best is None:
        return [rows]
    subtrees = (
        regression_tree(x, is_factor, y, weights, p, min_node_size, min_bucket) for p in best
    )
    return [leaf for leaves in subtrees for leaf in leaves]


def leaf_of(trees, tree, row):
    """Walk one row down one tree."""
    nodes, levels = trees.nodes[trees.starts[tree] :], trees.levels[trees.level_starts[tree] :]
    index = 0
    while nodes[index]["column"] >= 0:
        node = nodes[index]
        value = row[node["column"]]
        listed = list(levels[node["level_start"] :][: node["level_count"]])
        if np.isnan(value):
            left = node["missing_left"]
        elif not listed:
            left = value <= node["threshold"]
        else:
            left = 2 * value in listed or (
                2 * value + 1 not in listed and node["left_share"] >= 0.5
            )
        index = index + 1 if left else node["right"]
    return index


def forest_weights(training_leaves, target_leaves, counts):
    """Targets x training rows, from rows x trees matrices."""
    together = (target_leaves[:, None, :] == training_leaves[None, :, :]) * counts[None, :, :]
    return (together / np.maximum(together.sum(axis=1, keepdims=True), 1)).sum(axis=2)


def efron(outcome, predictor, weights):
    """Cox's log partial likelihood, one event time after another."""
    risk, total = weights * np.exp(predictor), 0.0
    entry = -np.inf if outcome.entry is None else outcome.entry
    for time in np.unique(outcome.values[outcome.events]):
        dying = outcome.events & (outcome.values == time)
        at_risk = risk[(entry < time) & (outcome.values >= time)].sum()
        shares = np.arange(dying.sum()) / dying.sum()
        total += weights[dying] @ predictor[dying]
        total -= weights[dying].mean() * np.log(at_risk - shares * risk[dying].sum()).sum()
    return total
