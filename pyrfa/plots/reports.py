"""A fit as one page: its summary, tables and plots."""

from collections.abc import Iterator
from typing import Any

from matplotlib.figure import Figure

from pyrfa.average.result import RFAResult
from pyrfa.plots.pages import facts_table, image, page
from pyrfa.saving import FilePath, write_text
from pyrfa.text import captioned


def _plot(fit: Any, kind: str, *arguments: Any, size: tuple[float, float] = (5.9, 3.9)) -> str:
    figure = Figure(size, layout="constrained")
    fit.plot(kind, *arguments, ax=figure.subplots())
    return image(figure, f"Plot: {kind}")


def _parts(fit: Any) -> Iterator[str]:
    if isinstance(fit, RFAResult):
        yield from (_plot(fit, kind) for kind in ("histogram", "residuals"))
        yield _plot(fit, "coefficient", size=(5.9, 2))
        return
    if hasattr(fit, "leaves"):
        yield _plot(fit, "tree", size=(11, 1.2 + 0.6 * len(fit.leaves())))
    else:
        yield from (_plot(fit, kind) for kind in ("effects", "sorted", "importance"))
        known = fit.covariates().dropna(axis=1, how="all")
        yield from [
            _plot(fit, "dependence", name) for name in fit.importance().index[:2] if name in known
        ]
    if fit.propensity_ is not None:
        yield _plot(fit, "overlap")
    if hasattr(fit, "calibration"):
        yield captioned("Calibration: rows grouped by their predicted effect", fit.calibration())
        yield captioned("Balance: correlations with the treatment", fit.balance())


def write_report(fit: Any, facts: dict[str, str], path: FilePath) -> None:
    body = [facts_table(facts), fit.summary()._repr_html_(), *_parts(fit)]
    write_text(path, page("Treatment effects", "\n".join(body)))
