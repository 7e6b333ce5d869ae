"""What a fitted forest and a fitted tree both predict."""

from functools import cached_property
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Bools, Floats, Ints
from pyrfa.data.checks import choice
from pyrfa.data.covariates import named_by_position, read_rows
from pyrfa.data.table import as_frame, has_names
from pyrfa.effects.analysis import Analysis
from pyrfa.effects.outcomes import Outcomes, Query, read_targets
from pyrfa.effects.support import REASONS, WEAK_OVERLAP, CheckedFits, Fitter, Support
from pyrfa.families.base import Fits
from pyrfa.models.likelihood import CONVERGED
from pyrfa.parallel import spans
from pyrfa.saving import Savable
from pyrfa.text import rows_used
from pyrfa.trees.forest import Forest
from pyrfa.trees.local_fits import targets_per_batch

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from scipy.sparse import csr_array

_CURVE_CELLS = 2_000_000


class Personalised(Savable):
    """Without `X`, a method speaks of the rows used (`index_`); for a forest, out of bag."""

    n_jobs: int | None
    _is_refined = False
    _PLOTS: tuple[str, ...]

    def _set_fit(
        self,
        analysis: Analysis,
        forest: Forest,
        out_of_bag: bool,
        by_position: bool,
    ) -> None:
        self._analysis = analysis
        self._out_of_bag, self._by_position = out_of_bag, by_position
        for stale in ("_support", "_local"):
            self.__dict__.pop(stale, None)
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

    def _fitter(self) -> Fitter:
        raise NotImplementedError

    # Both store sums for every leaf, which a refined forest's effects and intervals do not need.
    @cached_property
    def _support(self) -> Support:
        return Support(self._analysis, self.forest_, self.n_jobs)

    @cached_property
    def _local(self) -> CheckedFits:
        return CheckedFits(self._analysis, self._fitter(), self._support)

    @staticmethod
    def _squeezed(columns: Floats) -> Floats:
        return columns[:, 0] if columns.shape[1] == 1 else columns

    def _effects(self, fits: Fits) -> Floats:
        return np.nan_to_num(self._analysis.base.slopes(fits)[:, : self._analysis.n_effects])

    def _frame(self, X: Any) -> pd.DataFrame | None:
        if not hasattr(self, "forest_"):
            from sklearn.exceptions import NotFittedError

            raise NotFittedError(f"This {type(self).__name__} is not fitted yet; call fit first.")
        if X is None or (has_names(X) and not self._by_position):
            return X if X is None else as_frame(X)
        return named_by_position(X, self._analysis.sample.covariates)

    def _rows(self, X: Any) -> Floats | None:
        frame = self._frame(X)
        if frame is None:
            return None if self._out_of_bag else self.forest_.x
        return read_rows(self._analysis.sample.covariates, frame)

    def _from_fits(self, query: Query, x: Floats | None, with_curves: bool = False) -> Floats:
        """Call `query` on batches of the targets' fits and positions, and join its answers."""
        base, local = self._analysis.base, self._local
        size = _CURVE_CELLS // max(base.curve_length * with_curves, 100) + 1

        def work(leaves: Ints, batch: slice) -> Floats:
            positions = np.arange(batch.start, batch.stop)
            parts = spans(len(positions), size) or [slice(0, 0)]
            fits = (local(np.ascontiguousarray(leaves[:, p]), with_curves) for p in parts)
            return np.concatenate(
                [query(f, positions[p]) for f, p in zip(fits, parts, strict=True)]
            )

        return np.concatenate(self.forest_.at_leaves(work, x, self.n_jobs, targets_per_batch(base)))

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
            parts = self.forest_.at_leaves(self._support.status, x, self.n_jobs)
        else:
            parts = [self._from_fits(lambda fits, _: fits.status, x)]
        return pd.Categorical(pd.Series(np.concatenate(parts)).map(REASONS))

    def identified(self, X: Any = None) -> Bools:
        return np.asarray(self.status(X) == REASONS[CONVERGED])

    def overlap(self) -> Bools:
        """For each row used: whether rows like it are found in every arm."""
        x, analysis = self._rows(None), self._analysis
        variances = self.forest_.at_leaves(self._support.local_variance, x, self.n_jobs)
        shares, propensity = np.concatenate(variances), analysis.centres.propensity
        if propensity is not None and analysis.treatment.is_discrete:
            terms = analysis.treatment.terms
            variance = (propensity - terms.min(axis=0)) * (terms.max(axis=0) - propensity)
            shares = np.minimum(shares, (variance / terms.var(axis=0)).min(axis=1))
        return shares >= WEAK_OVERLAP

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

    def covariates(self) -> pd.DataFrame:
        """Those of the rows used."""
        self._frame(None)
        columns = self._analysis.sample.columns
        series = {
            c.name: c.series().astype("boolean") if c.kind == "logical" else c.series()
            for c in columns
        }
        return pd.DataFrame(series).set_axis(self.index_)

    def plot(
        self, kind: str | None = None, *arguments: Any, ax: "Axes | None" = None, **settings: Any
    ) -> "Axes":
        """Draw `pyrfa.plots.plot_<kind>`; by default a forest's effects, or the tree."""
        from pyrfa import plots

        self._frame(None)
        kind = choice("kind", self._PLOTS[0] if kind is None else kind, self._PLOTS)
        return getattr(plots, f"plot_{kind}")(self, *arguments, ax=ax, **settings)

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
