"""A parity report as HTML."""

from html import escape

import numpy as np
from matplotlib.figure import Figure

from pyrfa.parity.report import Comparison, Report
from pyrfa.plots.pages import bullet_list, facts_table, image
from pyrfa.plots.style import INK, axes

_MOST_POINTS = 3000


def _scatter_plots(comparison: Comparison) -> str:
    plotted = [
        (stage.name, stage.points) for stage in comparison.stages if stage.points is not None
    ]
    if not plotted:
        return ""
    figure = Figure((3.1 * len(plotted), 3.1), layout="constrained")
    for ax, (name, points) in zip(
        figure.subplots(1, len(plotted), squeeze=False)[0], plotted, strict=True
    ):
        points = points[:, np.isfinite(points).all(axis=0)]
        points = points[:, :: points.shape[1] // _MOST_POINTS + 1]
        axes(ax).plot(*points, "o", color=INK, alpha=0.6, markersize=4)
        ax.axline(
            (points[0, 0],) * 2 if points.size else (0, 0),
            slope=1,
            color="grey",
            linewidth=0.8,
            zorder=0,
        )
        ax.set(title=name, xlabel="R", ylabel="Python")
    return image(figure, "R's values against Python's")


def _section(comparison: Comparison, with_plots: bool, include_data: bool) -> str:
    rows = "".join(
        f'<tr><th>{escape(stage.name)}</th><td class="{stage.verdict.name.lower()}">{stage.verdict}</td>'
        f"<td>{escape(stage.detail)}</td></tr>"
        for stage in comparison.stages
    )
    parts = [
        f"<h2>{escape(comparison.name)}: {escape(comparison.conclusion())}</h2>",
        facts_table(comparison.facts),
        f"<table>{rows}</table>",
        bullet_list(comparison.notes),
        _scatter_plots(comparison) if with_plots else "",
        f"<details><summary>Data</summary>{comparison.data.to_html(border=0)}</details>"
        if include_data
        else "",
    ]
    return "\n".join(parts)


def report_body(report: Report, with_plots: bool, include_data: bool = False) -> str:
    colour = "identical" if report.passed else "different"
    parts = [f'<p class="headline {colour}">{escape(report.headline)}</p>']
    parts += [_section(comparison, with_plots, include_data) for comparison in report.comparisons]
    parts += [
        f"<h2>{escape(title)}</h2>{bullet_list(items)}" for title, items in report.lists().items()
    ]
    return "\n".join([*parts, "<h2>Versions</h2>", facts_table(report.versions)])
