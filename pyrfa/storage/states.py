"""What is kept of each kind of fit: its data and what was learnt. The rest is derived on loading."""

from dataclasses import fields, replace
from typing import Any

import numpy as np

from pyrfa.data.covariates import stacked, unordered_levels
from pyrfa.effects.analysis import Analysis
from pyrfa.effects.estimator import ModelForest
from pyrfa.effects.personalised import Personalised
from pyrfa.effects.tree import EffectTree
from pyrfa.models.node import response_scores
from pyrfa.nuisance.given import is_estimator
from pyrfa.ports.model_parties import ModelParties, ModelTree, Specification
from pyrfa.ports.parties import Grown, Party
from pyrfa.ports.partykit import CForest, CTree
from pyrfa.ports.trtf import TraForest, TrafoTree
from pyrfa.trees.grower import Problem
from pyrfa.trees.selection import make_inputs

State = dict[str, Any]

_PORTS = {
    port.__name__: port for port in (CTree, CForest, ModelTree, ModelParties, TrafoTree, TraForest)
}


def _without_code(settings: State, analysis: Analysis) -> State:
    """A user's estimator gives way to its cross-fitted values, and a generator to nothing."""
    values = {
        "propensity": analysis.centres.propensity,
        "linear_predictor": analysis.centres.offset,
    }
    changes: State = {name: values[name] for name in values if is_estimator(settings[name])}
    if isinstance(settings.get("random_state"), np.random.Generator | np.random.RandomState):
        changes["random_state"] = None
    return settings | changes


def _personalised_state(fit: Personalised, settings: State) -> State:
    fit._frame(None)
    analysis, pilot = fit._analysis, fit._analysis.centring.pilot
    centring = replace(
        analysis.centring, given=_without_code(analysis.centring.given, analysis), pilot=None
    )
    kept = {
        field.name: getattr(analysis, field.name)
        for field in fields(analysis)
        if field.name != "base"
    }
    return {
        "settings": _without_code(settings, analysis),
        "analysis": kept | {"centring": centring},
        "observations": analysis.base.data,
        "pilot": None if pilot is None else pilot.data,
        "forest": replace(fit.forest_, x=np.empty(0)),
    }


def _port_state(fit: Grown) -> State:
    state = {
        "sample": fit.sample,
        "options": fit.options,
        "forest": replace(fit.forest, x=np.empty(0)),
    }
    state |= {"problem": fit.problem[1:], "plan": getattr(fit, "plan", None)}
    state["leaves"] = fit.apply() if isinstance(fit, Party) else None
    if isinstance(fit, ModelTree | ModelParties):
        specification = fit.specification
        state["model"] = specification.model, specification.base.data, specification.splitting
    return state


def state_of(fit: Any) -> tuple[str, State]:
    if isinstance(fit, ModelForest):
        state = _personalised_state(fit, fit.get_params(deep=False))
        state |= {"seed": fit._seed, "by_position": fit._by_position, "is_refined": fit._is_refined}
        return "ModelForest", state | {"refinement": fit._refinement if fit._is_refined else None}
    if isinstance(fit, EffectTree):
        settings = {field.name: getattr(fit, field.name) for field in fields(fit) if field.init}
        return "EffectTree", _personalised_state(fit, settings)
    return type(fit).__name__, _port_state(fit)


def _restore_personalised(kind: str, state: State) -> Personalised:
    parts = state["analysis"]
    analysis = Analysis(**parts, base=parts["family"].model(state["observations"]))
    if state["pilot"] is not None:
        analysis.centring.pilot = analysis.family.model(state["pilot"])
    trees = replace(state["forest"], x=stacked(analysis.sample.columns))
    if kind == "EffectTree":
        tree = EffectTree(**state["settings"])
        tree._use(analysis, trees)
        return tree
    forest = ModelForest(**state["settings"])
    forest._use(analysis, trees, state["seed"], state["by_position"], state["is_refined"])
    if state["refinement"] is not None:
        forest._refinement = state["refinement"]
    return forest


def _restore_port(kind: str, state: State) -> Grown:
    fit: Any = object.__new__(_PORTS[kind])
    sample, options = state["sample"], state["options"]
    x = stacked(sample.columns)
    problem = Problem(make_inputs(x, unordered_levels(sample.columns)), *state["problem"])
    if "model" in state:
        model, observations, splitting = state["model"]
        fit.specification = Specification(model, model.family.model(observations), splitting)
    node_model = (
        fit.specification.node_model(problem, options)
        if "model" in state
        else response_scores(sample.outcome)
    )
    Grown.__init__(fit, sample, problem, node_model, options)
    fit.plan = state["plan"]
    fit.use_trees(replace(state["forest"], x=problem.inputs.x), state["leaves"])
    return fit


def restore(kind: str, state: State) -> Any:
    return _restore_port(kind, state) if kind in _PORTS else _restore_personalised(kind, state)
