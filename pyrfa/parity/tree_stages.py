"""Comparing a tree or a forest with R's, stage by stage."""

import copy
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.models.likelihood import CONVERGED
from pyrfa.parity.calls import Call
from pyrfa.parity.disputes import Dispute, audit, first_dispute
from pyrfa.parity.r_trees import RTrees
from pyrfa.parity.verdicts import (
    EXACT,
    ITERATED,
    STOPS_EARLY,
    Stage,
    Verdict,
    beside_spread,
    compare_numbers,
    compare_rows,
    compare_spans,
)
from pyrfa.ports import pmodel
from pyrfa.ports.base_models import TRAM
from pyrfa.ports.parties import Parties
from pyrfa.trees.grower import scores_of
from pyrfa.trees.streams import r_stream

_PREDICTION_SEED = 1  # as on R's side
_SEEDS, _HALVINGS = 2, 8
_MOST_DISPUTES = 25
# Where rows went their way at random, a tie cannot be proved. Ties are rarer than one in so many nodes.
_NODES_PER_TIE = 100


def _tolerance(fit: Any) -> float:
    name = fit.specification.model.name if hasattr(fit, "specification") else "lm"
    return EXACT if name == "lm" else STOPS_EARLY if name in ("polr", *TRAM) else ITERATED


def _model_stages(fit: Any, theirs: dict[str, Any]) -> Iterator[Stage]:
    x, n_rows = fit.forest.x, len(fit.forest.x)
    codes = theirs["covariates"] - [bool(covariate.levels) for covariate in fit.sample.covariates]
    regressors = np.empty((len(codes), 0)) if theirs.get("design") is None else theirs["design"]
    design = np.hstack([regressors, codes]), np.hstack([fit.sample.design.matrix, x])
    yield compare_numbers("design", *design, EXACT).unplotted()
    if hasattr(fit, "specification"):
        ours = fit.specification.table(fit.specification.base.overall.fit, None)
        yield compare_numbers("base model", theirs["coefficients"], ours.iloc[0], _tolerance(fit))
    scores = scores_of(fit.problem, fit.node_model, np.arange(n_rows)) / fit.problem.counts[:, None]
    yield compare_spans("scores", theirs["scores"], scores, 10 * _tolerance(fit))


def _judged(name: str, disputes: list[Dispute], agreed: str, n_nodes: int) -> Stage:
    if not disputes:
        return Stage(name, Verdict.IDENTICAL, agreed, 0.0)
    reasons = [dispute.reason() for dispute in disputes[:_MOST_DISPUTES]]
    for dispute, reason in zip(disputes, reasons, strict=False):
        if reason is None and not (dispute.is_partial and n_nodes > _NODES_PER_TIE * len(disputes)):
            return Stage(name, Verdict.DIFFERENT, str(dispute), float(len(disputes)))
    reason = (
        reasons[0] or "probably a tie, which missing values above the node keep from being proved"
    )
    detail = f"{reason}; {len(disputes)} of about {n_nodes:,} nodes compared, first {disputes[0]}"
    return Stage(name, Verdict.KNOWN, detail, float(len(disputes)))


def _replayed_stages(fit: Any, r_trees: RTrees, shares_draws: bool) -> Iterator[Stage]:
    """With shared draws, one differing node changes all later ones, so the comparison ends there."""
    disputes: list[Dispute] = []
    n_trees = r_trees.trees.n_trees
    for last in range(n_trees):
        disputes += filter(None, [first_dispute(fit, r_trees, last)])
        if len(disputes) >= (1 if shares_draws else _MOST_DISPUTES):
            break
    at_root = [dispute for dispute in disputes[:1] if dispute.tree == dispute.theirs.index == 0]
    yield _judged("first split", at_root, "the same variable and cut", 1)
    n_nodes = int(r_trees.trees.starts[last + 1])
    yield _judged("trees", disputes, f"{n_trees:,} of {n_trees:,}, with {n_nodes:,} nodes", n_nodes)


def _has_rs_samples(fit: Any, r_trees: RTrees) -> bool:
    if not isinstance(fit, Parties):
        return True
    samples = (fit.forest.sample_of(tree) for tree in range(fit.forest.trees.n_trees))
    counts = [np.bincount(rows, minlength=len(fit.forest.x)) for rows in samples]
    return np.array_equal(counts, r_trees.estimated_on)


def _as_r_predicts(fit: Any) -> Any:
    twin = copy.copy(fit)
    twin.use_trees(replace(fit.forest, stream=r_stream(_PREDICTION_SEED)[0]))
    return twin


def effects_of(fit: Any, new: pd.DataFrame) -> Floats:
    """Targets x coefficients, class probabilities or means."""
    if hasattr(fit, "specification"):
        return pmodel(fit, new).to_numpy()
    kind = "prob" if fit.sample.outcome.levels else "response"
    return np.array(fit.predict(new, kind)).reshape(len(new), -1)


def _slopes(fit: Any, effects: Floats) -> Floats:
    """Beside slopes, tram's baseline is left out: it is infinite where a class is absent."""
    is_tram = hasattr(fit, "specification") and fit.specification.model.name in TRAM
    return effects[..., -len(fit.sample.design.names) :] if is_tram else effects


def _effects_stage(fit: Any, theirs: dict[str, Any], ours: Floats) -> Stage:
    def against(expected: Floats) -> Stage:
        return compare_numbers(
            "effects", _slopes(fit, expected), _slopes(fit, ours), _tolerance(fit)
        )

    stage = against(theirs["effects"])
    if stage.verdict == Verdict.DIFFERENT and theirs.get("precise") is not None:
        precise = against(theirs["precise"])
        if precise.verdict != Verdict.DIFFERENT:
            return stage.excused(
                f"R's optimiser stops early; run further, it is within {precise.size:.0e}"
            )
    return stage


def _prediction_stages(fit: Any, theirs: dict[str, Any], new: pd.DataFrame) -> Iterator[Stage]:
    if isinstance(fit, Parties):
        weights = _as_r_predicts(fit).weights(new).toarray()
        yield compare_numbers("weights", theirs["weights"], weights, EXACT)
        yield _effects_stage(fit, theirs, effects_of(_as_r_predicts(fit), new))
    else:
        ours = fit.coef() if hasattr(fit, "specification") else fit.leaf_means
        yield _effects_stage(fit, theirs, ours.to_numpy())


def _finite_effects(fit: Any, new: pd.DataFrame) -> Floats:
    """NaN under separation, where an effect is only the point at which an optimiser stopped."""
    if not hasattr(fit, "specification"):
        return effects_of(fit, new)
    fits = fit.fits(new)
    effects = _slopes(fit, fit.specification.table(fits, None).to_numpy())
    return np.where(fits.status[:, None] == CONVERGED, effects, np.nan)


def _with_some_trees(fit: Any, new: pd.DataFrame, chosen: Ints) -> Floats:
    twin = copy.copy(fit)
    twin.use_trees(fit.forest.some(chosen))
    return _finite_effects(twin, new)


def _over_seeds(call: Call, own: Any, on_r_trees: Any, new: pd.DataFrame) -> Stage:
    """Trees are independent, so halves of R's forest show its seed-to-seed spread with no refit."""
    name, n_trees = "effects over seeds", on_r_trees.forest.trees.n_trees
    if n_trees < 2 * _HALVINGS:
        return Stage(name, Verdict.SKIPPED, f"R's spread needs at least {2 * _HALVINGS} trees")
    rng = np.random.default_rng(0)
    halves = [np.array_split(rng.permutation(n_trees), 2) for _ in range(_HALVINGS)]
    gaps = np.array(
        [np.subtract(*(_with_some_trees(on_r_trees, new, h) for h in pair)) for pair in halves]
    )
    fits = [own, *(call.fit(random_state=seed) for seed in range(2, _SEEDS + 1))]
    ours = np.array([_finite_effects(fit, new).ravel() for fit in fits])
    theirs = _finite_effects(on_r_trees, new).reshape(1, -1)
    return beside_spread(name, theirs, ours, np.sqrt(np.mean(gaps**2, axis=0)).ravel() / 2)


def _growth_stages(call: Call, fit: Any, r_trees: RTrees, is_replay: bool) -> Iterator[Stage]:
    rules, has_missing = fit.problem.rules, np.isnan(fit.forest.x).any()
    shares_draws = has_missing or rules.mtry < fit.forest.x.shape[1]
    if is_replay and not _has_rs_samples(fit, r_trees):
        yield Stage("trees", Verdict.DIFFERENT, "from R's seed, the trees' subsamples are not R's")
        return
    if not is_replay and not shares_draws and r_trees.grown_on is r_trees.estimated_on:
        given = {"inbag": r_trees.grown_on.T, "weights": None} if isinstance(fit, Parties) else {}
        fit, is_replay = call.fit(**given), True
    stages = list(_replayed_stages(fit, r_trees, shares_draws)) if is_replay else []
    yield from stages
    if not stages or (shares_draws and stages[-1].verdict == Verdict.KNOWN):
        n_nodes, disputes = audit(fit, r_trees)
        agreed = f"given R's variable, the same cut in {n_nodes:,} of R's nodes"
        yield _judged("cuts in R's trees", disputes, agreed, n_nodes)


def tree_stages(call: Call, fit: Any, theirs: dict[str, Any], is_replay: bool) -> list[Stage]:
    """`is_replay` says that the fit began from R's random state."""
    rows = theirs["rows"].astype(int) - 1
    stages = [compare_rows(rows, fit.sample.index)]
    if stages[0].verdict == Verdict.DIFFERENT:
        return stages
    r_trees = RTrees.read(theirs["trees"], fit.sample.covariates)
    stages += _model_stages(fit, theirs)
    growth = list(_growth_stages(call, fit, r_trees, is_replay))
    has_rs_trees = is_replay and all(stage.verdict == Verdict.IDENTICAL for stage in growth)
    same, new = (
        fit if has_rs_trees else r_trees.put_into(fit),
        call.data.iloc[rows[theirs["targets"].astype(int) - 1]],
    )
    predictions = list(_prediction_stages(same, theirs, new))
    if has_rs_trees:
        return stages + growth + predictions
    stages += growth + [
        replace(stage, detail=f"on R's trees: {stage.detail}") for stage in predictions
    ]
    return [*stages, _over_seeds(call, fit, same, new)] if isinstance(fit, Parties) else stages


def quirks_note(call: Call, fit: Any, seed: dict[str, Any]) -> str:
    """How far pyrfa's default moves the result from the one with R's quirks."""
    new = call.data.loc[fit.sample.index[:: max(len(fit.sample.index) // 50, 1)]]
    try:
        fits = [fit, call.fit(r_quirks=False, **seed)]
    except ValueError as error:
        return f"Without r_quirks, pyrfa refuses this call: {error}"
    with_quirks, without = (
        _slopes(fit, effects_of(_as_r_predicts(f) if isinstance(f, Parties) else f, new))
        for f in fits
    )
    gap = np.nan_to_num(np.abs(with_quirks - without)).max()
    if gap < EXACT * np.nan_to_num(np.abs(with_quirks)).max():
        return "R's quirks play no part: r_quirks=False gives the same effects."
    return f"With r_quirks=False, the default, effects move by up to {gap:.3g} on {len(new)} rows."
