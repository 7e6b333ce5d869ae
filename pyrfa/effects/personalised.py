"""What a fitted forest and a fitted tree both predict."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.covariates import named_by_position, read_rows
from pyrfa.effects.analysis import Analysis
from pyrfa.effects.outcomes import Outcomes, Query, read_targets
from pyrfa.families.base import NO_WEIGHT, Fits
from pyrfa.models.likelihood import CONVERGED, DIVERGED, FAILED
from pyrfa.parallel import spans
from pyrfa.text import rows_used
from pyrfa.trees.forest import Forest, WeightedSums

if TYPE_CHECKING:
    from scipy.sparse import csr_array

NO_OVERLAP = NO_WEIGHT + 1
_NO_FINITE_ESTIMATE = "no finite estimate: separation, or an arm without events"
REASONS = {
    CONVERGED: "identified",
    DIVERGED: _NO_FINITE_ESTIMATE,
    FAILED: _NO_FINITE_ESTIMATE,
    NO_WEIGHT: "no tree gives it any weight",
    NO_OVERLAP: "no overlap: the treatment hardly varies among similar rows",
}
# Shares of the treatment's overall variance. With equal arms the first is a propensity of 0.05.
_WEAK_OVERLAP = 0.19
_NOT_IDENTIFIED = 0.01
_CURVE_CELLS = 2_000_000


class Personalised:
    """Without `X`, a method speaks of the rows used (`index_`); for a forest, out of bag."""

    n_jobs: int | None
    _is_refined = False

    def _set_fit(
        self,
        analysis: Analysis,
        forest: Forest,
        fitter: Callable[[Ints, bool], Fits],
        out_of_bag: bool,
        by_position: bool,
    ) -> None:
        self._analysis, self._fitter = analysis, fitter
        self._out_of_bag, self._by_position = out_of_bag, by_position
        standard = (analysis.terms - analysis.terms.mean(axis=0)) / analysis.terms.std(axis=0)
        features = np.column_stack([np.ones(len(standard)), standard, standard**2])
        self._spread = WeightedSums(forest, features, self.n_jobs)
        needed = np.array(analysis.needed_rows(), dtype=np.float64).reshape(-1, len(standard))
        self._needed = WeightedSums(forest, needed.T, self.n_jobs) if len(needed) else None
        sample, centres = analysis.sample, analysis.centres
        self.forest_, self.scale_, self.contrasts_ = (
            forest,
            analysis.scale,
            analysis.treatment.term_names,
        )
        self.constant_effect_ = self._squeezed(self._effects(analysis.base.overall.fit))[0]
        self.propensity_ = (
            None if centres.propensity is None else self._squeezed(centres.propensity)
        )
        self.centre_, self.offset_ = self._squeezed(centres.treatment), centres.offset
        self.index_, self.n_dropped_, self.n_features_in_ = (
            sample.index,
            sample.n_dropped,
            len(sample.columns),
        )
        self.n_never_out_of_bag_ = forest.n_never_out_of_bag if out_of_bag else 0

    @staticmethod
    def _squeezed(columns: Floats) -> Floats:
        return columns[:, 0] if columns.shape[1] == 1 else columns

    def _effects(self, fits: Fits) -> Floats:
        return np.nan_to_num(self._analysis.base.slopes(fits)[:, : self._analysis.n_effects])

    def _frame(self, X: Any) -> pd.DataFrame | None:
        if not hasattr(self, "forest_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        if X is None or (isinstance(X, pd.DataFrame | dict) and not self._by_position):
            return X if X is None else pd.DataFrame(X)
        return named_by_position(X, self._analysis.sample.covariates)

    def _rows(self, X: Any) -> Floats | None:
        frame = self._frame(X)
        if frame is None:
            return None if self._out_of_bag else self.forest_.x
        return read_rows(self._analysis.sample.covariates, frame)

    def _local_variance(self, leaves: Ints) -> Floats:
        """Of the least varying treatment term under the weights, as a share of its overall one."""
        sums = self._spread(leaves)
        means, squares = np.hsplit(sums[:, 1:] / np.maximum(sums[:, :1], 1e-300), 2)
        return (squares - means**2).min(axis=1)

    def _status_from_weights(self, leaves: Ints) -> Ints:
        """What the forest weights tell without a fit."""
        reasons = {
            NO_WEIGHT: self._spread(leaves)[:, 0] == 0,
            NO_OVERLAP: self._local_variance(leaves) < _NOT_IDENTIFIED,
        }
        if self._needed is not None:
            reasons[DIVERGED] = (self._needed(leaves) == 0).any(axis=1)
        return np.select(list(reasons.values()), list(reasons), CONVERGED)

    def _checked_fits(self, leaves: Ints, with_curves: bool) -> Fits:
        """A fit that is not identified is replaced by the overall one, and keeps its reason."""
        base, fits = self._analysis.base, self._fitter(leaves, with_curves)
        unbounded = np.isnan(base.slopes(fits)[:, : self._analysis.n_effects]).any(axis=1)
        fits.status[(fits.status == CONVERGED) & (unbounded | ~np.isfinite(fits.extra))] = DIVERGED
        known = self._status_from_weights(leaves)
        np.copyto(fits.status, known, where=known != CONVERGED)
        return fits.replaced(np.flatnonzero(fits.status != CONVERGED), base.overall.fit)

    def _from_fits(self, query: Query, x: Floats | None, with_curves: bool = False) -> Floats:
        """Call `query` on batches of the targets' fits and positions, and join its answers."""
        size = _CURVE_CELLS // max(self._analysis.base.curve_length * with_curves, 100) + 1

        def work(leaves: Ints, batch: slice) -> Floats:
            positions = np.arange(batch.start, batch.stop)
            parts = spans(len(positions), size) or [slice(0, 0)]
            fits = (
                self._checked_fits(np.ascontiguousarray(leaves[:, p]), with_curves) for p in parts
            )
            return np.concatenate(
                [query(f, positions[p]) for f, p in zip(fits, parts, strict=True)]
            )

        return np.concatenate(self.forest_.at_leaves(work, x, self.n_jobs))

    def _refined(self, x: Floats | None) -> Floats | None:
        """Effects that take the place of the local fits' own, if there are any."""
        return None

    def _predicted(self, x: Floats | None) -> Floats:
        refined = self._refined(x)
        return (
            self._from_fits(lambda fits, _: self._effects(fits), x) if refined is None else refined
        )

    def predict(self, X: Any = None) -> Floats:
        """The effect at each row; with several arms, one column for each of `contrasts_`.

        A row that is not `identified` gets the refined trend, or without one `constant_effect_`.
        """
        return self._squeezed(self._predicted(self._rows(X)))

    def status(self, X: Any = None) -> pd.Categorical:
        """For each row: "identified", or the reason why its effect is not."""
        x = self._rows(X)
        parts: list[Any]
        if self._is_refined:
            parts = self.forest_.at_leaves(
                lambda leaves, _: self._status_from_weights(leaves), x, self.n_jobs
            )
        else:
            parts = [self._from_fits(lambda fits, _: fits.status, x)]
        return pd.Categorical(pd.Series(np.concatenate(parts)).map(REASONS))

    def identified(self, X: Any = None) -> Bools:
        return np.asarray(self.status(X) == REASONS[CONVERGED])

    def overlap(self) -> Bools:
        """For each row used: whether rows like it are found in every arm."""
        x, analysis = self._rows(None), self._analysis
        variances = self.forest_.at_leaves(
            lambda leaves, _: self._local_variance(leaves), x, self.n_jobs
        )
        shares, propensity = np.concatenate(variances), analysis.centres.propensity
        if propensity is not None and analysis.treatment.is_discrete:
            terms = analysis.treatment.terms
            variance = (propensity - terms.min(axis=0)) * (terms.max(axis=0) - propensity)
            shares = np.minimum(shares, (variance / terms.var(axis=0)).min(axis=1))
        return shares >= _WEAK_OVERLAP

    def outcomes(
        self,
        X: Any = None,
        *,
        doses: Any = None,
        offset: Any = None,
        propensity: Any = None,
        linear_predictor: Any = None,
    ) -> Outcomes:
        """Each row's coefficients, and its outcome's distribution under each arm or dose.

        Give `offset`, `propensity` or `linear_predictor` for the rows of `X` if the fit had them as
        values.
        """
        frame, x = self._frame(X), self._rows(X)
        targets = read_targets(self._analysis, frame, x, offset, propensity, linear_predictor)
        return Outcomes(
            self._analysis,
            targets,
            doses,
            self._refined(x),
            lambda query, curves: self._from_fits(query, x, curves),
        )

    def apply(self, X: Any = None) -> Ints:
        """Rows x trees: the leaf that each row falls in."""
        x = self._rows(X)
        return self.forest_.apply(self.forest_.x if x is None else x, self.n_jobs)

    def forest_weights(self, X: Any = None) -> "csr_array":
        """A sparse matrix of targets x rows used."""
        x = self._rows(X)
        return self.forest_.weights(x, self.n_jobs)

    def _summary_lines(self) -> dict[str, str]:
        n_rows, propensity = len(self.index_), self._analysis.centres.propensity
        overlap = f"{n_rows - self.overlap().sum():,} rows without"
        if propensity is not None and self._analysis.treatment.arms:
            overlap += f"; propensities from {propensity.min():.3f} to {propensity.max():.3f}"
        return {
            "scale": self.scale_,
            "centring": self._analysis.centring.strategy,
            "rows": rows_used(n_rows, self.n_dropped_, self.n_never_out_of_bag_),
            "overlap": overlap,
        }
