"""partykit's keywords, translated for the tree engine."""

import math
from dataclasses import dataclass, fields, replace
from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import choice, flag, proportion
from pyrfa.data.covariates import stacked, unordered_levels
from pyrfa.data.partitioned import Sample
from pyrfa.ports.arguments import drop_inert
from pyrfa.trees.control import NO_ARM_RULE, TOLERANCE, ArmRule, TreeControl, arm_rule
from pyrfa.trees.grower import Problem
from pyrfa.trees.plans import GivenSamples, SamplingPlan, given_samples, random_samples
from pyrfa.trees.selection import make_inputs
from pyrfa.trees.streams import Seed, as_seed, fill_uniform, own_streams, r_stream

ONLY_AT_DEFAULT: dict[str, Any] = {
    **dict.fromkeys(
        ["MIA", "intersplit", "majority", "multiway", "numsurrogate", "splittest"], False
    ),
    **dict.fromkeys(["applyfun", "cluster", "converged", "scores", "strata", "ytrafo"], None),
    "caseweights": True,
    "maxsurrogate": 0,
    "maxvar": math.inf,
    "nmax": math.inf,
    "splitflavour": "ctree",
    "tol": TOLERANCE,
}


def forest_control(n_columns: int, lookahead: bool) -> TreeControl:
    mtry = math.ceil(math.sqrt(n_columns))
    return TreeControl(testtype="Univariate", mincriterion=0.0, mtry=mtry, lookahead=lookahead)


def _take_control(defaults: TreeControl, keywords: dict[str, Any]) -> TreeControl:
    choice("splitstat", keywords.pop("splitstat", "quadratic"), ["quadratic"], abbreviated=True)
    if "alpha" in keywords:
        keywords.setdefault("mincriterion", 1 - proportion("alpha", keywords.pop("alpha"), True))
    if "logmincriterion" in keywords:
        keywords["mincriterion"] = math.exp(keywords.pop("logmincriterion"))
    if flag("stump", keywords.pop("stump", False)):
        keywords["maxdepth"] = min(1, keywords.get("maxdepth", 1))
    given = {field.name: keywords.pop(field.name, None) for field in fields(TreeControl)}
    return replace(defaults, **{name: value for name, value in given.items() if value is not None})


@dataclass(frozen=True)
class Options:
    """The keywords that all tree and forest ports share."""

    r_quirks: bool
    r_seed: Any
    seed: Seed
    n_jobs: int | None
    draws_before: int = 0  # by R, between setting the seed and sampling

    @property
    def draws_as_r(self) -> bool:
        return self.r_quirks or self.r_seed is not None

    def streams(self, n_trees: int) -> Ints:
        if self.r_seed is None:
            return own_streams(self.seed, n_trees)
        streams = r_stream(self.r_seed)
        fill_uniform(streams[0], np.empty(self.draws_before))
        return streams


def take_options(keywords: dict[str, Any]) -> Options:
    r_seed, random_state = keywords.pop("r_seed", None), keywords.pop("random_state", None)
    if r_seed is not None and random_state is not None:
        raise ValueError("Give r_seed or random_state, not both.")
    n_jobs = keywords.pop("cores", keywords.pop("n_jobs", None))
    return Options(
        flag("r_quirks", keywords.pop("r_quirks", False)), r_seed, as_seed(random_state), n_jobs
    )


def take_arm_rule(
    sample: Sample, needs_two: bool, options: Options, keywords: dict[str, Any]
) -> ArmRule:
    """Most of R's functions cannot fit a factor with one level, but drop a constant number."""
    if not sample.regressors:
        return NO_ARM_RULE
    treatment, min_size_group = sample.treatment, keywords.pop("min_size_group", None)
    if treatment.has_levels:
        return arm_rule(treatment.codes, min_size_group, needs_two)
    positive = treatment.values > 0
    if min_size_group is not None and np.ptp(positive * 1) == 0 and not options.r_quirks:
        raise ValueError(
            f"min_size_group takes the arms as {treatment.name} > 0 and <= 0, but one is empty. "
            "Centre the treatment, or make it a factor."
        )
    return arm_rule(positive, min_size_group, needs_two=False, ignores_empty=options.r_quirks)


def take_problem(
    sample: Sample,
    counts: Floats | None,
    arms: ArmRule,
    defaults: TreeControl,
    options: Options,
    keywords: dict[str, Any],
    exact_scores: bool = False,
) -> Problem:
    """Use up the remaining keywords, and refuse any that is left."""
    drop_inert(keywords, ONLY_AT_DEFAULT, cosmetic=("saveinfo", "trace"))
    control = _take_control(defaults, keywords)
    if keywords:
        hint = " Pass its settings as plain keywords." if "control" in keywords else ""
        raise TypeError(f"The argument {min(keywords)!r} is not supported.{hint}")
    rules = control.rules(
        len(sample.columns),
        options.r_quirks,
        options.draws_as_r,
        exact_scores,
    )
    inputs = make_inputs(stacked(sample.columns), unordered_levels(sample.columns))
    return Problem(inputs, np.ones(len(sample.index)) if counts is None else counts, rules, arms)


def take_plan(sample: Sample, options: Options, keywords: dict[str, Any]) -> SamplingPlan:
    """Use up `ntree`, `perturb` or its parts `fraction` and `replace`, and `inbag`."""
    keywords |= keywords.pop("perturb", {})
    ntree, inbag = keywords.pop("ntree", None), keywords.pop("inbag", None)
    fraction, bootstrap = keywords.pop("fraction", 0.632), keywords.pop("replace", False)
    n_rows = len(sample.index)
    if inbag is not None:
        if sample.weights is not None or np.size(fraction) > 1:
            raise ValueError(
                "inbag fixes the samples, so it excludes weights and honest fractions."
            )
        plan = given_samples(inbag, n_rows if len(inbag) == n_rows else len(sample.keep))
        if ntree not in (None, plan.n_trees):
            raise ValueError(f"ntree is {ntree}, but inbag has {plan.n_trees} columns.")
        return plan if len(inbag) == n_rows else GivenSamples(plan.counts[:, sample.keep])
    if sample.weights is not None and options.r_seed is not None:
        raise ValueError("r_seed cannot replay R's weighted sampling; pass R's samples as inbag.")
    if options.draws_as_r:
        # R grows an honest tree on its second fraction, although it documents the first.
        fraction = np.flip(fraction).tolist()
    return random_samples(
        n_rows, 500 if ntree is None else ntree, fraction, bootstrap, sample.weights
    )
