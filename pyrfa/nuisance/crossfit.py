"""Cross-fitting: each row is predicted by a model that saw neither it nor its cluster."""

from typing import Any

import numpy as np

from pyrfa.arrays import Floats, Ints
from pyrfa.trees.streams import Seed

LEARNER_FOLDS = 5


def assign_folds(n_rows: int, clusters: Ints | None, n_folds: int, seed: Seed) -> Ints:
    units = np.arange(n_rows) if clusters is None else clusters
    return (np.random.default_rng(seed).permutation(units.max() + 1) % n_folds)[units]


def require_learner(learner: Any, argument: str) -> None:
    if isinstance(learner, type) or not (hasattr(learner, "fit") and hasattr(learner, "predict")):
        raise TypeError(
            f"{argument} must be a scikit-learn estimator, such as RidgeCV(); got {learner!r}."
        )


def check_learner(learner: Any, forest_arguments: dict[str, Any]) -> None:
    """A learner replaces the forest, whose arguments would then be ignored."""
    if learner is not None:
        require_learner(learner, "learner")
        if forest_arguments:
            raise ValueError(f"{min(forest_arguments)} sets up the forest, which learner replaces.")


def _seeded_copy(learner: Any, seed: Seed) -> Any:
    """A copy in which every random state that the user left open follows our seed."""
    from sklearn.base import clone

    copy = clone(learner)
    parameters = copy.get_params().items()
    unset = [name for name, value in parameters if name.endswith("random_state") and value is None]
    return copy.set_params(**dict.fromkeys(unset, int(seed.generate_state(1)[0])))


def _weight_argument(learner: Any) -> str:
    from sklearn.pipeline import Pipeline
    from sklearn.utils.validation import has_fit_parameter

    if isinstance(learner, Pipeline):
        name, last = learner.steps[-1]
        return f"{name}__{_weight_argument(last)}"
    if not has_fit_parameter(learner, "sample_weight"):
        raise ValueError(
            f"{type(learner).__name__} takes no sample_weight, so it cannot use weights."
        )
    return "sample_weight"


def cross_fit(
    learner: Any, x: Floats, y: Floats, weights: Floats | None, clusters: Ints | None, seed: Seed
) -> Floats:
    """Out-of-fold predictions of the mean of y. A classifier's come from its probabilities."""
    from sklearn.base import is_classifier

    folds, predictions = assign_folds(len(y), clusters, LEARNER_FOLDS, seed), np.empty(len(y))
    if is_classifier(learner) and len(np.unique(y)) != 2:
        raise ValueError(f"{type(learner).__name__} is a classifier, but its target is not binary.")
    for fold in np.unique(folds):
        held, copy = folds == fold, _seeded_copy(learner, seed)
        extra = {} if weights is None else {_weight_argument(learner): weights[~held]}
        if is_classifier(learner):
            copy.fit(x[~held], y[~held] == y.max(), **extra)
            predictions[held] = y.min() + np.ptp(y) * (copy.predict_proba(x[held]) @ copy.classes_)
        else:
            predictions[held] = np.ravel(copy.fit(x[~held], y[~held], **extra).predict(x[held]))
    if not np.isfinite(predictions).all():
        raise ValueError(f"{type(learner).__name__} predicted values that are not finite.")
    return predictions
