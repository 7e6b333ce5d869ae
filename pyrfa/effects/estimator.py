"""`ModelForest` and `effect_forest`: personalised treatment effects."""

import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator

from pyrfa.data.checks import flag
from pyrfa.data.partitioned import (
    Variables,
    select_rows,
    variables_from_arrays,
    with_offset,
)
from pyrfa.data.table import has_names
from pyrfa.effects.analysis import Analysis, analyse, read_formula
from pyrfa.effects.inference import Inference
from pyrfa.families.catalogue import find_family
from pyrfa.parallel import serial_blas
from pyrfa.text import Summary, summarise
from pyrfa.trees.control import TreeControl
from pyrfa.trees.forest import Forest
from pyrfa.trees.growing import grow_forest
from pyrfa.trees.local_fits import LocalFits
from pyrfa.trees.plans import random_samples
from pyrfa.trees.sampling import usual_fraction
from pyrfa.trees.streams import Seed, as_seed, child_seed, own_streams


class ModelForest(Inference, BaseEstimator):
    """A model-based forest for the effect tau(x) of a treatment, in scikit-learn's style.

    Args:
        family: gaussian, binomial, poisson, quasipoisson, ordinal, cox, weibull, lognormal,
            loglogistic, or tram's Lm, BoxCox, Colr and Coxph.
        link: For gaussian, binomial and ordinal outcomes.
        baseline: For a smooth baseline, a dict of order, support, prob and log_first.
        centering: none, treatment, robinson, gao_treatment or gao.
        propensity: Your own: a number, values, a column's name, or an estimator to cross-fit.
        linear_predictor: Likewise; at the mean treatment (Gaussian: E(y | x)), or one per arm.
        split_on_scale: Whether trees also split on the scale's, or the whole baseline's, scores.
        refine: False gives the paper's plain forest, without the trend and its shrinkage.
        fraction: The share of rows, or clusters, per tree. Two shares make the trees honest.
            By default a half; a refined forest takes less of more than 20,000.
        min_size_group: A node is split only if each arm has more rows than this.
        mtry: Covariates tried per node; by default sqrt(p) + 20, at most p.

    The other controls are partykit's, with the paper's values as defaults.
    """

    _PLOTS = ("effects", "density", "dependence", "overlap", "importance", "sorted", "outcome")

    def __init__(
        self,
        family: str = "gaussian",
        *,
        link: str | None = None,
        baseline: dict[str, Any] | None = None,
        centering: str = "robinson",
        propensity: Any = None,
        linear_predictor: Any = None,
        split_on_scale: bool | None = None,
        refine: bool = True,
        ntree: int = 500,
        fraction: float | Sequence[float] | None = None,
        replace: bool = False,
        mtry: int | None = None,
        minsplit: int = 2,
        minbucket: int = 14,
        minprob: float = 0.01,
        min_size_group: int | None = 7,
        maxdepth: int | None = None,
        mincriterion: float = 0.0,
        testtype: str = "Univariate",
        teststat: str = "quadratic",
        splittry: int = 2,
        lookahead: bool = False,
        random_state: Any = None,
        n_jobs: int | None = None,
    ) -> None:
        self.family = family
        self.link = link
        self.baseline = baseline
        self.centering = centering
        self.propensity = propensity
        self.linear_predictor = linear_predictor
        self.split_on_scale = split_on_scale
        self.refine = refine
        self.ntree = ntree
        self.fraction = fraction
        self.replace = replace
        self.mtry = mtry
        self.minsplit = minsplit
        self.minbucket = minbucket
        self.minprob = minprob
        self.min_size_group = min_size_group
        self.maxdepth = maxdepth
        self.mincriterion = mincriterion
        self.testtype = testtype
        self.teststat = teststat
        self.splittry = splittry
        self.lookahead = lookahead
        self.random_state = random_state
        self.n_jobs = n_jobs

    def fit(
        self,
        X: Any,
        y: Any,
        treatment: Any,
        sample_weight: Any = None,
        offset: Any = None,
        clusters: Any = None,
    ) -> Self:
        """`X` is a frame or a matrix; the others hold one value per row.

        A censored `y` is a structured array of (event, time), as in scikit-survival.
        """
        variables = with_offset(variables_from_arrays(X, y, treatment), offset)
        return self._fit(variables, sample_weight, clusters, by_position=not has_names(X))

    def _control(self, n_columns: int) -> TreeControl:
        settings = {name: getattr(self, name) for name in TreeControl.__annotations__}
        mtry = math.isqrt(n_columns) + 20 if self.mtry is None else self.mtry
        return replace(TreeControl(**settings), mtry=mtry)

    def _fit(self, variables: Variables, weights: Any, clusters: Any, by_position: bool) -> Self:
        family = find_family(self.family, self.link, **self.baseline or {})
        is_refined = flag("refine", self.refine)
        seed, sample = as_seed(self.random_state), select_rows(variables, weights, clusters)
        rules = self._control(len(sample.columns)).rules(len(sample.columns))
        usual = usual_fraction(len(sample.index), sample.clusters) if is_refined else 0.5
        fraction = usual if self.fraction is None else self.fraction
        plan = random_samples(
            len(sample.index), self.ntree, fraction, self.replace, None, sample.clusters
        )
        with serial_blas():
            analysis = analyse(variables.table, sample, family, self, child_seed(seed, 0))
            problem, model = analysis.problem(rules, self.min_size_group)
            forest = grow_forest(problem, model, plan, own_streams(seed, plan.n_trees), self.n_jobs)
            self._use(analysis, forest, seed, by_position, is_refined)
        if is_refined:
            self._refined(None)
        return self

    def _use(
        self, analysis: Analysis, forest: Forest, seed: Seed, by_position: bool, is_refined: bool
    ) -> None:
        self._set_fit(analysis, forest, True, by_position)
        self._seed, self._is_refined = seed, is_refined
        for stale in ("_refinement", "_corrections", "_errors"):
            self.__dict__.pop(stale, None)

    def _fitter(self) -> LocalFits:
        return LocalFits(self._analysis.base, self.forest_, self.n_jobs)

    def _repr_mimebundle_(self, **keywords: Any) -> dict[str, str]:
        if not hasattr(self, "forest_"):
            return super()._repr_mimebundle_(**keywords)
        return {"text/plain": (summary := self.summary()), "text/html": summary._repr_html_()}

    def summary(self) -> Summary:
        """The average effect, its spread, whether that is real, and what drives it."""
        effects, averages = self._predicted(self._rows(None)), self.average_effect().table()
        lines = self._summary_lines() | {"not identified": f"{(~self.identified()).sum():,} rows"}
        for name, values, average in zip(
            self.contrasts_, effects.T, averages.itertuples(), strict=True
        ):
            low, median, high = np.quantile(values, [0.1, 0.5, 0.9])
            lines[f"average effect of {name}"] = (
                f"{average.estimate:.3g} (standard error {average.std_error:.2g}; "
                f"95% interval {average.lower:.3g} to {average.upper:.3g})"
            )
            lines[f"spread for {name}"] = (
                f"median {median:.3g}, 10% to 90% of rows {low:.3g} to {high:.3g}"
            )
        test = self.test_heterogeneity()
        lines["heterogeneity"], lines["effect modifiers"] = str(test), "none stands out"
        if test.p_value < 0.05:
            variances = self.importance().iloc[:, :-1].sum(axis=1)
            shares = (variances / variances.sum())[:5]
            lines["effect modifiers"] = ", ".join(
                f"{n} {s:.0%}" for n, s in shares.items() if s >= 0.02
            )
        kind = "Refined model-based forest" if self._is_refined else "Model-based forest"
        return summarise(
            f"{kind} ({self._analysis.family.name}, {self.forest_.trees.n_trees} trees)", lines
        )


def effect_forest(
    formula: str,
    data: Any,
    family: str = "gaussian",
    *,
    weights: Any = None,
    clusters: Any = None,
    **settings: Any,
) -> ModelForest:
    """Fit a `ModelForest`, which takes the `settings`, to "outcome ~ treatment | covariates".

    `weights` and `clusters` are a column's name or one value per row.
    """
    forest = ModelForest(family, **settings)
    variables = read_formula(formula, data, weights, clusters, forest)
    return forest._fit(variables, weights, clusters, False)
