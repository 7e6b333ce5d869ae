"""How far apart R's and our numbers are at one stage, and what that amounts to."""

import math
from dataclasses import dataclass, field, replace
from enum import StrEnum

import numpy as np
from numpy.typing import ArrayLike

from pyrfa.arrays import Floats

ROUNDING = 1e-13
EXACT = 1e-8
ITERATED = 1e-5  # both sides iterate to convergence
STOPS_EARLY = 5e-3  # R's optimisers for polr, tram and lme4 end about this short


class Verdict(StrEnum):
    """From best to worst."""

    IDENTICAL = "identical"
    WITHIN_TOLERANCE = "within tolerance"
    EQUIVALENT = "equivalent"
    KNOWN = "known difference"
    SKIPPED = "skipped"
    DIFFERENT = "different"


@dataclass(frozen=True)
class Stage:
    """`points` holds R's values and ours, for a plot. It never holds data rows."""

    name: str
    verdict: Verdict
    detail: str = ""
    size: float | None = None
    points: Floats | None = field(default=None, repr=False)

    def unplotted(self) -> "Stage":
        return replace(self, points=None)

    def excused(self, reason: str) -> "Stage":
        return replace(self, verdict=Verdict.KNOWN, detail=f"{reason}; {self.detail}")


def _pairs(theirs: Floats, ours: Floats) -> Floats:
    return np.array([theirs.ravel(), ours.ravel()])


def compare_numbers(name: str, theirs: ArrayLike, ours: ArrayLike, tolerance: float) -> Stage:
    """Each gap counts relative to the largest of R's values in its column; vectors are one column."""
    expected, found = np.asarray(theirs, dtype=np.float64), np.asarray(ours, dtype=np.float64)
    if expected.shape != found.shape:
        return Stage(
            name, Verdict.DIFFERENT, f"R has the shape {expected.shape}, Python {found.shape}"
        )
    if (lacking := np.isnan(expected) != np.isnan(found)).any():
        return Stage(
            name, Verdict.DIFFERENT, f"{lacking.sum()} values are missing on one side only"
        )
    scale = np.fmax(np.abs(np.nan_to_num([expected, found])).max(axis=(0, 1), initial=0), 1e-300)
    size = float(np.nan_to_num(np.abs(expected - found) / scale).max(initial=0))
    if size <= ROUNDING:
        return Stage(
            name, Verdict.IDENTICAL, f"{expected.size:,} values", size, _pairs(expected, found)
        )
    verdict = Verdict.WITHIN_TOLERANCE if size <= tolerance else Verdict.DIFFERENT
    detail = f"largest relative gap {size:.1e}, tolerance {tolerance:.0e}"
    return Stage(name, verdict, detail, size, _pairs(expected, found))


def compare_spans(name: str, theirs: Floats, ours: Floats, tolerance: float) -> Stage:
    """Tests depend on scores only through the space that they span, beside a constant."""

    def basis(columns: Floats) -> Floats:
        centred = columns - columns.mean(axis=0)
        vectors, values, _ = np.linalg.svd(
            centred / np.fmax(np.linalg.norm(centred, axis=0), 1e-300), False
        )
        return vectors[:, values > 1e-7]

    if len(theirs) != len(ours):
        return Stage(name, Verdict.DIFFERENT, f"R has {len(theirs)} rows, Python {len(ours)}")
    first, second = basis(theirs), basis(ours)
    if first.shape != second.shape:
        return Stage(
            name, Verdict.DIFFERENT, f"R has {first.shape[1]} scores, Python {second.shape[1]}"
        )
    return compare_numbers(name, first, second @ (second.T @ first), tolerance).unplotted()


def beside_spread(name: str, theirs: Floats, ours: Floats, spread: Floats | None = None) -> Stage:
    """Both are seeds x values. The gap between their means is counted in R's seed-to-seed `spread`.

    It may be one spread, plus what chance allows with so few seeds. Unless given, the spread is pooled
    from both sides; a few runs of R alone would leave it too uncertain.
    """
    if theirs.shape[1:] != ours.shape[1:]:
        return Stage(
            name, Verdict.DIFFERENT, f"R has {theirs[0].size} values, Python {ours[0].size}"
        )
    known = ~np.isnan(theirs.sum(axis=0) + ours.sum(axis=0) + (0 if spread is None else spread))
    theirs, ours, source = theirs[:, known], ours[:, known], "R's"
    if not known.any():
        return Stage(name, Verdict.SKIPPED, "no value is known in every run")
    if spread is not None:
        variance = np.mean(spread[known] ** 2)
    elif len(theirs) == 1:
        variance, source = ours.var(axis=0, ddof=1).mean(), "Python's (R ran once)"
    else:
        r_variance, source = theirs.var(axis=0, ddof=1).mean(), "the pooled"
        variance = (r_variance + min(ours.var(axis=0, ddof=1).mean(), 9 * r_variance)) / 2
    first, second = theirs.mean(axis=0), ours.mean(axis=0)
    size = math.sqrt(
        np.mean((first - second) ** 2) / max(variance, 1e-24 * np.mean(first**2), 1e-300)
    )
    allowed = 1 + (3.5 if len(first) == 1 else 1.5) * math.sqrt(1 / len(theirs) + 1 / len(ours))
    detail = f"{size:.2g} times {source} seed-to-seed spread of {math.sqrt(variance):.2g}"
    detail += f"; {allowed:.2g} allowed"
    if len(first) == 1:
        detail = f"R {first[0]:.4g}, Python {second[0]:.4g}: {detail}"
    verdict = Verdict.EQUIVALENT if size <= allowed else Verdict.DIFFERENT
    return Stage(name, verdict, detail, size, _pairs(first, second) if len(first) > 1 else None)


def compare_rows(theirs: ArrayLike, ours: ArrayLike) -> Stage:
    """Both hold positions in the data."""
    only_r, only_ours = np.setdiff1d(theirs, ours), np.setdiff1d(ours, theirs)
    if len(only_r) or len(only_ours):
        detail = f"{len(only_r):,} are used only by R and {len(only_ours):,} only by Python"
        return Stage("rows used", Verdict.DIFFERENT, detail, float(len(only_r) + len(only_ours)))
    return Stage("rows used", Verdict.IDENTICAL, f"{np.size(ours):,} rows", 0.0)
