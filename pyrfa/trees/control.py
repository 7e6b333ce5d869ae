"""The rules by which test-based trees grow."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.compiled import step, summing
from pyrfa.data.checks import choice, flag, proportion, whole_number

# R's bound on variances and on relative eigenvalues.
TOLERANCE = 2.0**-26
# Values this close, relative to their size, are equal: exact ties must not be left to rounding.
TIE = 1e-10
# A smaller statistic is zero but for rounding. R splits on anything above zero: on a fitted model's
# scores its rounding all but assures that, while on a response itself (`exact_scores`) it gets zero.
NO_GAIN = 1e-24

_UNLIMITED = 2**62


class Rules(NamedTuple):
    """`TreeControl` as kernels read it."""

    mtry: int
    draws_candidates: bool
    minsplit: float
    minbucket: float
    minprob: float
    maxdepth: int
    splittry: int
    log_mincriterion: float
    adjusted: bool
    by_statistic: bool
    maximum_type: bool
    lookahead: bool
    r_bounds: bool
    routes_at_random: bool
    exact_scores: bool
    # mlt's optimiser draws this many numbers in each fit of more than `drawing_size` rows.
    draws_per_fit: int = 0
    drawing_size: int = 0


@dataclass(frozen=True)
class TreeControl:
    """partykit's controls, with ctree's defaults."""

    teststat: str = "quadratic"
    testtype: str = "Bonferroni"
    mincriterion: float = 0.95
    minsplit: int = 20
    minbucket: int = 7
    minprob: float = 0.01
    mtry: float | None = None
    maxdepth: float | None = None
    splittry: int = 2
    lookahead: bool = False

    def rules(
        self,
        n_columns: int,
        r_bounds: bool = False,
        routes_at_random: bool = False,
        exact_scores: bool = False,
    ) -> Rules:
        teststat = choice("teststat", self.teststat, ("quadratic", "maximum"), abbreviated=True)
        testtypes = ("Bonferroni", "Univariate", "Teststatistic")
        testtype = choice("testtype", self.testtype, testtypes, abbreviated=True)
        if testtype != "Teststatistic":
            proportion("mincriterion", self.mincriterion, allow_zero=True)
        mtry = _limit("mtry", self.mtry, minimum=1)
        return Rules(
            mtry=min(mtry, n_columns),
            draws_candidates=mtry != _UNLIMITED,
            minsplit=float(whole_number("minsplit", self.minsplit, minimum=0)),
            minbucket=float(whole_number("minbucket", self.minbucket, minimum=0)),
            minprob=proportion("minprob", self.minprob, allow_zero=True),
            maxdepth=_limit("maxdepth", self.maxdepth, minimum=0),
            splittry=whole_number("splittry", self.splittry),
            log_mincriterion=math.log(self.mincriterion) if self.mincriterion > 0 else -math.inf,
            adjusted=testtype == "Bonferroni",
            by_statistic=testtype == "Teststatistic",
            maximum_type=teststat == "maximum",
            lookahead=flag("lookahead", self.lookahead),
            r_bounds=bool(r_bounds),
            routes_at_random=bool(routes_at_random),
            exact_scores=exact_scores,
        )


def _limit(name: str, value: float | None, minimum: int) -> int:
    return _UNLIMITED if value is None or value == math.inf else whole_number(name, value, minimum)


class ArmRule(NamedTuple):
    """A node's fit fails unless `min_arms` arms occur and each arm has more than `min_size` rows."""

    of_row: Ints
    n_arms: int
    min_arms: int
    min_size: float
    ignores_empty: bool


NO_ARM_RULE = ArmRule(np.empty(0, dtype=np.uint32), 0, 0, -1.0, False)


def arm_rule(
    arms: Ints | Bools, min_size_group: int | None, needs_two: bool, ignores_empty: bool = False
) -> ArmRule:
    if min_size_group is None and not needs_two:
        return NO_ARM_RULE
    min_size = -1 if min_size_group is None else whole_number("min_size_group", min_size_group, 0)
    n_arms = max(int(arms.max()) + 1, 2)
    return ArmRule(arms.astype(np.uint32), n_arms, 2 * needs_two, float(min_size), ignores_empty)


@summing
def _arm_size(of_row: Ints, arm: int, rows: Ints, counts: Floats) -> float:
    size = 0.0
    for i in range(len(rows)):
        size += counts[i] * (of_row[rows[i]] == arm)
    return size


@step
def arms_suffice(rule: ArmRule, rows: Ints, counts: Floats) -> bool:
    present = 0
    for arm in range(rule.n_arms):
        size = _arm_size(rule.of_row, arm, rows, counts)
        if size <= rule.min_size and (size > 0 or not rule.ignores_empty):
            return False
        present += size > 0
    return present >= rule.min_arms
