"""`effect_tree`: one readable tree of subgroups and their effects."""

from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Ints
from pyrfa.data.checks import proportion
from pyrfa.data.partitioned import select_rows
from pyrfa.effects.analysis import Analysis, analyse, read_formula
from pyrfa.effects.leaf_models import LeafModels
from pyrfa.effects.personalised import Personalised
from pyrfa.effects.rules import leaf_rules, tree_text
from pyrfa.effects.support import REASONS
from pyrfa.families.catalogue import find_family
from pyrfa.models.likelihood import CONVERGED
from pyrfa.parallel import serial_blas
from pyrfa.text import Summary, captioned, summarise
from pyrfa.trees.control import TreeControl
from pyrfa.trees.forest import Forest
from pyrfa.trees.growing import grow_forest
from pyrfa.trees.plans import all_rows
from pyrfa.trees.streams import as_seed, child_seed, own_streams


@dataclass(repr=False, eq=False)
class EffectTree(Personalised):
    """A model-based tree. Its settings and predictions are those of `ModelForest`."""

    centering: str = "robinson"
    propensity: Any = None
    linear_predictor: Any = None
    split_on_scale: bool | None = None
    min_size_group: int | None = 7
    n_jobs: int | None = None
    _models: LeafModels = field(init=False)
    _PLOTS = ("tree", "overlap", "outcome")

    def apply(self, X: Any = None) -> Ints:
        """Each row's leaf."""
        return super().apply(X)[:, 0]

    def leaves(self, level: float = 0.95) -> pd.DataFrame:
        """One row per leaf and contrast. Intervals take the tree as given, so they are too narrow."""
        models, base, n_effects = self._models, self._analysis.base, self._analysis.n_effects
        fits = self._local(models.leaves[None].astype(np.int32) - 1, False)
        columns = len(base.baseline_names) + np.arange(n_effects)
        margins = models.margins(models.covariances[:, columns, columns], level)
        effects, status = self._effects(fits), pd.Series(fits.status).map(REASONS)
        margins[status != REASONS[CONVERGED]] = np.nan
        rules = leaf_rules(self.forest_.trees, self._analysis.sample.covariates)
        table = {
            "rule": np.repeat([rules[leaf] for leaf in models.leaves], n_effects),
            "n": np.bincount(self.apply())[models.leaves].repeat(n_effects),
            "contrast": self.contrasts_ * len(models.leaves),
            "effect": effects.ravel(),
            "lower": (effects - margins).ravel(),
            "upper": (effects + margins).ravel(),
            "status": status.to_numpy().repeat(n_effects),
        }
        return pd.DataFrame(table, index=pd.Index(models.leaves.repeat(n_effects), name="leaf"))

    def leaf_texts(self) -> dict[int, str]:
        texts = {}
        for leaf, rows in self.leaves().groupby("leaf"):
            effects = (
                f"{r.contrast} {r.effect:.3g} [{r.lower:.3g}, {r.upper:.3g}]"
                for r in rows.itertuples()
            )
            status = rows["status"].iloc[0]
            text = ", ".join(effects) if status == REASONS[CONVERGED] else status
            texts[leaf] = f"{text} (n = {rows['n'].iloc[0]})"
        return texts

    def summary(self) -> Summary:
        text = tree_text(
            self.forest_.trees, self._analysis.sample.covariates, self.leaf_texts().__getitem__
        )
        title = f"Model-based tree ({self._analysis.family.name})"
        return summarise(title, self._summary_lines(), text, captioned("Leaves", self.leaves()))

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return self.summary()._repr_html_()

    def _use(self, analysis: Analysis, forest: Forest) -> None:
        sample, of_row = analysis.sample, forest.apply(forest.x, 1)[:, 0]
        robust, counts = (
            sample.weights is not None or sample.clusters is not None,
            np.ones(len(of_row)),
        )
        self._models = LeafModels(
            analysis.base, forest.trees.leaf_numbers(), of_row, counts, robust, sample.clusters
        )
        self._set_fit(analysis, forest, False, False)

    def _fitter(self) -> LeafModels:
        return self._models


def effect_tree(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    link: str | None = None,
    baseline: dict[str, Any] | None = None,
    weights: Any = None,
    clusters: Any = None,
    alpha: float = 0.05,
    minbucket: int = 30,
    maxdepth: int | None = None,
    random_state: Any = None,
    **settings: Any,
) -> EffectTree:
    """Fit one tree to "outcome ~ treatment | covariates".

    A node is split if a covariate's adjusted p-value is below `alpha`. The other arguments are as in
    `effect_forest`: centering, propensity, linear_predictor, split_on_scale, min_size_group, n_jobs.
    """
    tree, seed, chosen = (
        EffectTree(**settings),
        as_seed(random_state),
        find_family(family, link, **baseline or {}),
    )
    variables = read_formula(formula, data, weights, clusters, tree)
    sample = select_rows(variables, weights, clusters)
    mincriterion = 1 - proportion("alpha", alpha)
    control = TreeControl(
        mincriterion=mincriterion, minbucket=minbucket, maxdepth=maxdepth, lookahead=True
    )
    rules = control.rules(len(sample.columns))
    with serial_blas():
        analysis = analyse(variables.table, sample, chosen, tree, child_seed(seed, 0))
        problem, model = analysis.problem(rules, tree.min_size_group)
        forest = grow_forest(problem, model, all_rows(len(sample.index)), own_streams(seed, 1), 1)
        tree._use(analysis, forest)
    return tree
