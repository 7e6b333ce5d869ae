"""Averages of the effect and its best linear projection, corrected for the forest's shrinkage."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.special import stdtr, stdtrit

from pyrfa.arrays import Bools, Floats, Ints, sum_by_unit
from pyrfa.data.checks import confidence_level
from pyrfa.effects.evidence import Evidence
from pyrfa.text import captioned

# A row counts at most as if it had this share of the mean information. Beyond that the fit fills in.
_LEAST_INFORMATION = 0.2


def margin_factor(level: float, df: float) -> float:
    """Half an interval's width, in standard errors."""
    return float(stdtrit(df, (1 + confidence_level(level)) / 2))


def rows_filled_in(evidence: Evidence) -> Bools:
    """Those with too little information about some effect."""
    information = evidence.information
    return (information < _LEAST_INFORMATION * information.mean(axis=0)).any(axis=1)


@dataclass(frozen=True, repr=False)
class Estimates:
    """One estimate gives numbers; several give a Series each, labelled by `index`."""

    title: str
    index: pd.Index
    values: Floats
    errors: Floats
    df: Floats

    def _labelled(self, values: Floats) -> float | pd.Series:
        return float(values[0]) if len(values) == 1 else pd.Series(values, self.index)

    @property
    def estimate(self) -> float | pd.Series:
        return self._labelled(self.values)

    @property
    def std_error(self) -> float | pd.Series:
        return self._labelled(self.errors)

    @property
    def p_value(self) -> float | pd.Series:
        return self._labelled(self.table()["p_value"].to_numpy())

    def table(self, level: float = 0.95) -> pd.DataFrame:
        margins = self.errors * [margin_factor(level, df) for df in self.df]
        table = {"estimate": self.values, "std_error": self.errors}
        table |= {"lower": self.values - margins, "upper": self.values + margins}
        statistics = np.abs(self.values) / np.maximum(self.errors, 1e-150)
        return pd.DataFrame(table | {"p_value": 2 * stdtr(self.df, -statistics)}, self.index)

    def conf_int(self, level: float = 0.95) -> tuple[float, float] | pd.DataFrame:
        bounds = self.table(level)[["lower", "upper"]]
        return tuple(bounds.iloc[0].tolist()) if len(bounds) == 1 else bounds

    def __repr__(self) -> str:
        return f"{self.title}\n{self.table().to_string(float_format='{:.3g}'.format)}"

    def _repr_html_(self) -> str:
        return captioned(self.title, self.table())


@dataclass(frozen=True)
class Projector:
    """Regresses one effect on any terms: the fit's projection, plus one Newton step on the scores.

    `doubts` are the errors of the part of each row's effect that the step cannot correct.
    """

    effects: Floats
    scores: Floats
    curvatures: Floats
    doubts: Floats
    weights: Floats
    clusters: Ints | None

    @classmethod
    def of(
        cls,
        evidence: Evidence,
        effects: Floats,
        errors: Floats,
        term: int,
        weights: Floats,
        clusters: Ints | None,
    ) -> "Projector":
        information = evidence.information[:, term]
        information = np.maximum(information, _LEAST_INFORMATION * information.mean())
        scores, curvatures = evidence.at(effects)[:, term], evidence.curvatures[:, term]
        doubts = errors[:, term] * (1 - evidence.information[:, term] / information)
        return cls(
            effects[:, term],
            scores / information,
            curvatures / information,
            doubts,
            weights,
            clusters,
        )

    def __call__(self, rows: Ints, design: Floats) -> Floats:
        """Terms x (estimate, standard error, degrees of freedom), from these rows and their design."""
        # An orthonormal basis takes the terms' units and origins out of the arithmetic.
        lengths = np.maximum(np.linalg.norm(design, axis=0), 1e-300)
        design, triangle = np.linalg.qr(design / lengths)
        if len(design) < len(lengths) or np.abs(triangle.diagonal()).min() < 1e-9:
            raise ValueError("The projection's terms are collinear, or outnumber the rows.")
        to_terms = np.linalg.inv(triangle * lengths)
        effects, weighted = self.effects[rows], design * self.weights[rows, None]
        inverse = np.linalg.pinv(design.T @ weighted, hermitian=True)
        bread = np.linalg.pinv(design.T * self.curvatures[rows] @ design, hermitian=True)
        fitted, step = inverse @ weighted.T @ effects, bread @ design.T @ self.scores[rows]
        left = self.scores[rows] - self.curvatures[rows] * (design @ step)
        influence = (effects - design @ fitted)[:, None] * weighted @ inverse + left[
            :, None
        ] * design @ bread
        units = (
            None
            if self.clusters is None
            else np.unique(self.clusters[rows], return_inverse=True)[1]
        )
        influence = sum_by_unit(units, influence @ to_terms.T)
        df = len(influence) - design.shape[1]
        errors = (
            np.sqrt((influence**2).sum(axis=0) * len(influence) / df) if df > 0 else np.nan * step
        )
        errors = np.hypot(errors, to_terms @ inverse @ weighted.T @ self.doubts[rows])
        return np.column_stack([to_terms @ (fitted + step), errors, np.full(len(step), max(df, 1))])
