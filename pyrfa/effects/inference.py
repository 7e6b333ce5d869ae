"""A forest's intervals, averages, tests and diagnostics."""

from collections.abc import Sequence
from functools import cached_property
from typing import Any

import numpy as np
import pandas as pd

from pyrfa.arrays import Floats, Ints, sum_by
from pyrfa.data.checks import whole_number
from pyrfa.data.columns import Column
from pyrfa.data.covariates import Covariate
from pyrfa.data.design import Design, model_matrix
from pyrfa.data.formula import expand, one_sided
from pyrfa.data.syntax import Expr, parse
from pyrfa.data.table import Table
from pyrfa.effects.averages import Estimates, Projector, margin_factor, rows_filled_in
from pyrfa.effects.balance import balance_table
from pyrfa.effects.dependence import dependence_grid, some_rows, variance_due_to, with_columns_set
from pyrfa.effects.personalised import Personalised
from pyrfa.effects.refinement import Corrections, Refinement, refine
from pyrfa.effects.variation import HeterogeneityTest, assess_variation
from pyrfa.parallel import serial_blas
from pyrfa.trees.streams import Seed, child_seed


class Inference(Personalised):
    """All rests on the refinement. A plain forest computes that when it is first needed."""

    _seed: Seed

    @cached_property
    def _refinement(self) -> Refinement:
        self._frame(None)
        with serial_blas():
            return refine(self._analysis, self.forest_, child_seed(self._seed, 1), self.n_jobs)

    @cached_property
    def _corrections(self) -> Corrections:
        return Corrections(self.forest_, self._refinement.evidence, self.n_jobs)

    def _blocks(self, x: Floats, with_variance: bool = False) -> Floats:
        """Rows x (prognosis, refined effects), and then their variances."""
        refinement = self._refinement
        with serial_blas():
            blocks = refinement.trend(x, self.n_jobs, with_variance)
        effects = blocks[:, 1 : 1 + len(refinement.unseen)]
        effects[:] = refinement.corrected(effects, self._corrections(x, effects))
        return blocks

    def _refined(self, x: Floats | None) -> Floats | None:
        if not self._is_refined:
            return None
        return self._refinement.out_of_bag if x is None else self._blocks(x)[:, 1:]

    def _by_contrast(self, tables: list[pd.DataFrame]) -> pd.DataFrame:
        if len(tables) == 1:
            return tables[0]
        return pd.concat(tables, axis=1, keys=self.contrasts_, names=["contrast", None])

    def predict_interval(self, X: Any = None, level: float = 0.95) -> pd.DataFrame:
        """Each row's `estimate`, `std_error`, `lower` and `upper`; with several arms, by contrast.

        The error includes the bias of shrinkage. Intervals hold their level on average over rows.
        """
        frame, x, clusters = self._frame(X), self._rows(X), self._analysis.sample.clusters
        factor = margin_factor(level, len(self.index_) - 1 if clusters is None else clusters.max())
        means, variances = np.hsplit(self._blocks(self.forest_.x if x is None else x, True), 2)
        refined = self._refinement.out_of_bag if x is None else means[:, 1:]
        estimates = refined if self._is_refined else self._predicted(x)
        errors = np.sqrt(variances[:, 1:] + self._refinement.unseen + (estimates - refined) ** 2)
        index, names = (
            self.index_ if frame is None else frame.index,
            ["estimate", "std_error", "lower", "upper"],
        )
        parts = np.array(
            [estimates, errors, estimates - factor * errors, estimates + factor * errors]
        )
        return self._by_contrast([pd.DataFrame(part, index, names) for part in parts.T])

    @cached_property
    def _errors(self) -> Floats:
        """Of the refined effects at those rows used whose error an average takes in; else zero."""
        refinement = self._refinement
        errors, rows = np.zeros(refinement.out_of_bag.shape), rows_filled_in(refinement.evidence)
        with serial_blas():
            blocks = refinement.trend(self.forest_.x[rows], self.n_jobs, with_variance=True)
        errors[rows] = np.sqrt(blocks[:, -len(refinement.unseen) :] + refinement.unseen)
        return errors

    def _projectors(self) -> list[Projector]:
        refinement, analysis = self._refinement, self._analysis
        weights, clusters = analysis.base.data.weights, analysis.sample.clusters
        return [
            Projector.of(
                refinement.evidence, refinement.out_of_bag, self._errors, term, weights, clusters
            )
            for term in range(analysis.n_effects)
        ]

    def _estimates(self, title: str, labels: pd.Index | None, by_effect: list[Floats]) -> Estimates:
        index = pd.Index(self.contrasts_, name="contrast")
        if labels is not None:
            index = labels if len(index) == 1 else pd.MultiIndex.from_product([index, labels])
        values, errors, df = np.vstack(by_effect).T
        return Estimates(f"{title}: {self.scale_}", index, values, errors, df)

    def _covariate_table(self) -> Table:
        return Table(self.covariates(), called="The list of covariates")

    def _groups(self, by: Any) -> Column:
        """From a covariate, an expression in the covariates, or one value per row."""
        if isinstance(by, str):
            table = self._covariate_table()
            return table.groups(by, "by") if by in table.frame else table.factor(parse(by))
        keep = self._analysis.sample.keep
        if isinstance(by, pd.Series) and by.index.is_unique and self.index_.isin(by.index).all():
            by = by.loc[self.index_]
        elif np.ndim(by) == 1 and len(by) == len(keep):
            by = pd.Series(by)[keep].set_axis(self.index_)
        return self._covariate_table().groups(by, "by")

    def _group_averages(
        self, projector: Projector, term: int, groups: Ints, n_groups: int
    ) -> Floats:
        """A group that lacks one of the two arms has no estimate."""
        treatment, found = self._analysis.treatment, np.full((n_groups, 3), np.nan)
        order = np.argsort(groups, kind="stable")
        _, *members = np.split(order, np.searchsorted(groups[order], np.arange(n_groups)))
        for group, rows in enumerate(members):
            given = treatment.values[rows]
            if len(rows) and (
                np.isin([0, term + 1], given).all() if treatment.arms else np.ptp(given)
            ):
                found[group] = projector(rows, np.ones((len(rows), 1)))[0]
        return found

    def average_effect(self, by: Any = None) -> Estimates:
        """The mean of tau(x) over the rows used, or over each subgroup.

        `by` is a covariate, a condition such as "age > 60", or one value per row. On a log odds or
        log hazard scale this is a mean of conditional effects, not the marginal effect.
        """
        projectors, labels = self._projectors(), None
        codes: Ints = np.zeros(len(self.index_), np.intp)
        if by is not None:
            groups = self._groups(by)
            codes, labels = groups.codes, pd.Index(groups.levels, name=groups.name)
        n_groups = 1 if labels is None else len(labels)
        found = [
            self._group_averages(p, term, codes, n_groups) for term, p in enumerate(projectors)
        ]
        return self._estimates("Average effect", labels, found)

    def best_linear_projection(self, covariates: str | Sequence[str]) -> Estimates:
        """The least-squares fit of tau(x) on covariates: a list of names, or terms as in a formula.

        Rows that lack one of them are left out.
        """
        projectors, table = self._projectors(), self._covariate_table()
        terms = expand(one_sided(covariates, "covariates"), table.names).only_variables(
            "a projection"
        )
        columns = {variable: table.column(variable) for variable in terms.variables}
        design = model_matrix(terms, columns) if columns else Design([], np.empty((len(table), 0)))
        rows = np.flatnonzero(~np.isnan(design.matrix).any(axis=1))
        matrix = np.column_stack([np.ones(len(rows)), design.matrix[rows]])
        labels = pd.Index(["(Intercept)", *design.names], name="term")
        return self._estimates(
            "Best linear projection", labels, [p(rows, matrix) for p in projectors]
        )

    def test_heterogeneity(self) -> HeterogeneityTest:
        """Does the effect vary with the covariates at all?"""
        refinement, clusters = self._refinement, self._analysis.sample.clusters
        with serial_blas():
            return assess_variation(refinement, self.forest_.x, clusters, self.n_jobs)

    def calibration(self, groups: int = 5) -> pd.DataFrame:
        """Rows grouped by their out-of-bag effect: its mean, beside the group's estimated average."""
        tables, n_groups = [], whole_number("groups", groups)
        for term, (projector, effects) in enumerate(
            zip(self._projectors(), self._predicted(None).T, strict=True)
        ):
            codes = pd.Series(effects).rank(method="first").to_numpy(np.intp) * n_groups
            codes, labels = (
                (codes - 1) // len(effects),
                pd.RangeIndex(1, n_groups + 1, name="quantile"),
            )
            found = self._group_averages(projector, term, codes, n_groups)
            table = Estimates("", labels, *found.T).table().drop(columns="p_value")
            sums = sum_by(
                codes,
                projector.weights[:, None] * np.column_stack([effects, np.ones(len(codes))]),
                n_groups,
            )
            table.insert(0, "predicted", sums[:, 0] / np.where(sums[:, 1] > 0, sums[:, 1], np.nan))
            table.insert(0, "n", np.bincount(codes, minlength=n_groups))
            tables.append(table)
        return self._by_contrast(tables)

    def _some_rows(self) -> Floats:
        self._frame(None)
        return some_rows(
            self._analysis, self.forest_.x, np.random.default_rng(child_seed(self._seed, 2))
        )

    def importance(self) -> pd.DataFrame:
        """The variance of the `effect`, and of the `prognosis`, that each covariate accounts for.

        Interactions count for each of their covariates. Both come from the refined fit.
        """
        variances = variance_due_to(self._blocks, self._some_rows())
        effects = ["effect"] if len(self.contrasts_) == 1 else self.contrasts_
        names = pd.Index(
            [column.name for column in self._analysis.sample.columns], name="covariate"
        )
        table = pd.DataFrame(variances, names, ["prognosis", *effects])[[*effects, "prognosis"]]
        return table.iloc[np.argsort(-variances[:, 1:].sum(axis=1), kind="stable")]

    def partial_dependence(self, covariate: str, grid: Any = None) -> pd.DataFrame:
        """The mean effect if all rows had each value of the covariate; one column per contrast."""
        x, table, sample = self._some_rows(), self._covariate_table(), self._analysis.sample
        position = table.names.index(table.series(covariate).name)
        column = sample.columns[position]
        values = dependence_grid(column) if grid is None else pd.Series(grid)
        if values.empty:
            raise ValueError(f"There are no values of {covariate!r} to predict at.")
        reader = Covariate(Expr("name", "grid"), column.kind, column.levels)
        settings = [(position, value) for value in reader.read(Table({"grid": values}))]
        means = with_columns_set(self._predicted, x, settings).mean(axis=1)
        return pd.DataFrame(means, pd.Index(values, name=covariate), self.contrasts_)

    def balance(self) -> pd.DataFrame:
        """Each covariate's correlation with the treatment `before` and `after` centring it."""
        self._frame(None)
        table, n_effects = balance_table(self._analysis), len(self.contrasts_)
        pairs = (table.iloc[:, term::n_effects] for term in range(n_effects))
        return self._by_contrast([pair.set_axis(["before", "after"], axis=1) for pair in pairs])
