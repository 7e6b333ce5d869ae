"""trtf's `trafotree` and `traforest`."""

from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints
from pyrfa.data.checks import choice, whole_number
from pyrfa.data.design import model_matrix
from pyrfa.data.outcomes import Censored
from pyrfa.data.partitioned import Sample, read_variables, select_rows, with_offset
from pyrfa.data.table import Table, as_frame
from pyrfa.effects.outcomes import outcome_values
from pyrfa.families.base import BaseModel, Fits, Splitting
from pyrfa.ports.arguments import drop_inert
from pyrfa.ports.base_models import TRAM, take_model
from pyrfa.ports.controls import (
    Options,
    forest_control,
    take_arm_rule,
    take_options,
    take_plan,
    take_problem,
)
from pyrfa.ports.model_parties import ModelParties, ModelTree, Specification
from pyrfa.trees.control import NO_ARM_RULE, TreeControl
from pyrfa.trees.grower import Problem

_CURVES = {
    "trafo": "transformation",
    "distribution": "distribution",
    "survivor": "survival",
    "density": "density",
    "logdensity": "density",
    "hazard": "hazard",
    "loghazard": "hazard",
    "cumhazard": "cumulative_hazard",
    "quantile": "quantile",
}


def _regressors(sample: Sample, data: Any) -> Floats:
    if data is None or not sample.model.terms:
        return sample.design.matrix if data is None else np.empty((len(as_frame(data)), 0))
    return model_matrix(sample.model, sample.read_columns(sample.regressors, Table(data))).matrix


def _grid(base: BaseModel, n_points: int) -> Any:
    outcome = base.data.outcome
    if outcome.levels:
        return list(outcome.levels)
    return np.linspace(
        0 if isinstance(outcome, Censored) else outcome.values.min(), outcome.values.max(), n_points
    )


class _Predictions:
    """`predict` and `logLik`, which differ between a tree and a forest only in their fits."""

    sample: Sample
    specification: Specification
    fits: Any
    labels: Any

    def _curves(
        self, kind: str, newdata: Any, OOB: bool, q: Any, K: int, prob: Any, mnewdata: Any
    ) -> pd.DataFrame:
        base, outcome = self.specification.base, self.specification.base.data.outcome
        if kind == "quantile":
            points = np.atleast_1d(np.arange(1, K) / K if prob is None else prob)
            at: Floats = points[None].astype(np.float64)
        else:
            points = np.atleast_1d(_grid(base, whole_number("K", K)) if q is None else q)
            at = outcome_values(outcome, points)
        fits, labels = self.fits(newdata, OOB), self.labels(newdata)
        regressors = _regressors(self.sample, newdata if mnewdata is None else mnewdata)

        def table(rows: Floats) -> pd.DataFrame:
            law = base.law(fits, base.predictor(fits, rows, np.zeros(len(labels))))
            with np.errstate(divide="ignore"):
                values = getattr(law, _CURVES[kind])(at)
                frame = pd.DataFrame(
                    (np.log(values) if kind.startswith("log") else values).T, points, labels
                )
            is_class = kind == "quantile" and outcome.levels
            return frame.map(lambda position: outcome.levels[int(position)]) if is_class else frame

        if mnewdata is None or len(regressors) == 1:
            return table(regressors)
        return pd.concat([table(row) for row in regressors], axis=1, keys=as_frame(mnewdata).index)

    def logLik(self, newdata: Any = None, weights: Any = None, OOB: bool = False) -> float:
        """Of the rows, each under its own personalised model."""
        model, base, sample = self.specification.model, self.specification.base, self.sample
        outcome, regressors, offset = (
            base.data.outcome,
            _regressors(sample, newdata),
            base.data.offset,
        )
        table = Table(pd.DataFrame({"row": sample.index}) if newdata is None else newdata)
        if newdata is not None:
            if sample.has_offset_argument:
                raise ValueError("For new data, the offset must stand in the formula, as offset().")
            outcome, offset = (
                sample.read_outcome(table, outcome),
                -model.family.direction * table.offset(sample.model.offsets),
            )
        fits = self.fits(newdata, OOB)
        values = base.law(fits, base.predictor(fits, regressors, offset)).log_likelihoods(
            outcome, np.arange(len(table))
        )
        return float(
            values.sum() if weights is None else values @ table.numbers(weights, "weights").values
        )


class TrafoTree(ModelTree, _Predictions):
    """A transformation tree."""

    def predict(
        self, newdata: Any = None, type: str = "node", q: Any = None, K: int = 20, prob: Any = None
    ) -> Any:
        """`type` is node, coef, or a curve, which comes as values x targets."""
        type = choice("type", type, ("node", "coef", *_CURVES))
        if type == "node":
            return self.apply(newdata)
        if type == "coef":
            return self.specification.table(self.fits(newdata), self.labels(newdata))
        return self._curves(type, newdata, False, q, K, prob, None)


class TraForest(ModelParties, _Predictions):
    """A transformation forest."""

    tree_class = TrafoTree

    def _local_fits(self, leaves: Ints, batch: slice) -> Fits:
        """A target with at most `min_update` neighbours keeps the overall fit."""
        few = self.forest.has_few_neighbours(leaves, self.specification.splitting.min_update or 0)
        return (
            super()
            ._local_fits(leaves, batch)
            .replaced(np.flatnonzero(few), self.specification.base.overall.fit)
        )

    def _tree_counts(self, index: int) -> Floats:
        return self._sample_counts(index)

    def predict(
        self,
        newdata: Any = None,
        type: str = "weights",
        q: Any = None,
        K: int = 20,
        prob: Any = None,
        mnewdata: Any = None,
        OOB: bool = False,
    ) -> Any:
        """As for a tree, and weights. `mnewdata` replaces the rows' own regressors."""
        type = choice("type", type, ("weights", "node", "coef", *_CURVES))
        if type in ("weights", "node"):
            return self.apply(newdata) if type == "node" else self.weights(newdata, OOB)
        if type == "coef":
            return self.specification.table(self.fits(newdata, OOB), self.labels(newdata))
        return self._curves(type, newdata, OOB, q, K, prob, mnewdata)


def _parameters(names: list[str], parm: Any, intercept: str) -> tuple[int, ...]:
    """Positions from 0, from names or from R's positions; -1 is a shift of the whole baseline."""
    positions = []
    for entry in (
        range(1, len(names) + 1) if parm is None else np.ravel(np.array(parm, dtype=object))
    ):
        if entry not in names and entry not in range(1, len(names) + 1):
            raise ValueError(f"parm has {entry!r}, but the parameters are: {', '.join(names)}.")
        positions.append(names.index(entry) if entry in names else int(entry) - 1)
    positions += [-1] * (choice("intercept", intercept, ("none", "shift")) == "shift")
    if not positions:
        raise ValueError("parm names no parameter to split on.")
    return tuple(positions)


def _read(
    formula: str, data: Any, model: str, weights: Any, keywords: dict[str, Any]
) -> tuple[Sample, Specification]:
    r_model = take_model(model, TRAM, keywords)
    drop_inert(keywords, {"reparm": None, "update": True, "mltargs": None}, cosmetic=())
    offset = keywords.pop("offset", None)
    variables = with_offset(read_variables(formula, data, False, [weights, offset]), offset)
    sample = select_rows(variables, weights, None, keywords.pop("subset", None))
    base = r_model.family.model(r_model.observations(sample))
    parameters = _parameters(
        base.names, keywords.pop("parm", None), keywords.pop("intercept", "none")
    )
    min_update = whole_number("min_update", keywords.pop("min_update", 2 * len(base.names)), 0)
    return sample, Specification(
        r_model, base, Splitting(parameters=parameters, min_update=min_update)
    )


def _with_rs_draws(
    problem: Problem, specification: Specification, options: Options
) -> tuple[Problem, Options]:
    """mlt's optimiser draws one number per parameter in every fit, the first being to all rows."""
    if options.r_seed is None:
        return problem, options
    n_draws, limit = len(specification.base.names), specification.splitting.min_update or 0
    rules = problem.rules._replace(draws_per_fit=n_draws, drawing_size=limit)
    return problem._replace(rules=rules), replace(options, draws_before=n_draws)


def trafotree(
    formula: str, data: Any, model: str = "Lm", *, weights: Any = None, **keywords: Any
) -> TrafoTree:
    """R's `trafotree`, for "outcome ~ regressors | covariates" or "outcome ~ covariates".

    `model` is Lm, BoxCox, Colr, Polr, Survreg or Coxph. The keywords are the model's (order,
    support, prob, log_first, dist, method), parm, intercept, min_update, and those of `ctree`.
    """
    options = take_options(keywords)
    sample, specification = _read(formula, data, model, weights, keywords)
    problem = take_problem(sample, sample.weights, NO_ARM_RULE, TreeControl(), options, keywords)
    problem, options = _with_rs_draws(problem, specification, options)
    return TrafoTree(sample, problem, specification, options)


def traforest(
    formula: str, data: Any, model: str = "Lm", *, weights: Any = None, **keywords: Any
) -> TraForest:
    """R's `traforest`. The keywords are those of `trafotree` and `cforest`, as are the `weights`."""
    options = take_options(keywords)
    sample, specification = _read(formula, data, model, weights, keywords)
    plan, control = take_plan(sample, options, keywords), forest_control(len(sample.columns), False)
    arms = take_arm_rule(sample, False, options, keywords)
    # R's traforest never looks at the arm rule.
    problem = take_problem(
        sample, None, NO_ARM_RULE if options.r_quirks else arms, control, options, keywords
    )
    problem, options = _with_rs_draws(problem, specification, options)
    return TraForest(sample, problem, specification, plan, options)
