"""A drawn tree."""

from textwrap import fill, shorten

from matplotlib.axes import Axes

from pyrfa.effects.rules import conditions
from pyrfa.effects.tree import EffectTree
from pyrfa.plots.style import INK, axes, label
from pyrfa.trees.nodes import LEAF


def plot_tree(tree: EffectTree, ax: Axes | None = None) -> Axes:
    """From left to right, with each leaf's effect and interval."""
    trees, covariates = tree.forest_.trees, tree._analysis.sample.covariates
    nodes, texts = trees.nodes, tree.leaf_texts()
    ax = axes(ax, height=0.9 + 0.3 * len(texts) * (1 + len(tree.contrasts_)), width=8.5)
    heights: dict[int, float] = {}
    for index in reversed(range(len(nodes))):
        is_leaf, children = nodes[index]["column"] == LEAF, (index + 1, nodes[index]["right"])
        heights[index] = (
            -list(texts).index(index + 1) if is_leaf else sum(heights[c] for c in children) / 2
        )
    depths = {0: 0}
    for index, node in enumerate(nodes):
        x, y = depths[index], heights[index]
        if node["column"] == LEAF:
            box = {"boxstyle": "round", "facecolor": "#e8eef6", "edgecolor": INK}
            ax.text(
                x + 0.03,
                y,
                texts[index + 1].replace("], ", "]\n"),
                va="center",
                fontsize=8,
                bbox=box,
                parse_math=False,
            )
            continue
        for child, text in zip(
            (index + 1, node["right"]),
            conditions(node, trees.levels, covariates[node["column"]]),
            strict=True,
        ):
            depths[child] = x + 1
            ax.plot([x, x, x + 1], [y, heights[child], heights[child]], color="0.5", linewidth=1)
            ax.text(
                x + 0.04,
                heights[child],
                fill(shorten(text, 60), 24),
                va="bottom",
                fontsize=8,
                parse_math=False,
            )
    ax.set(
        xlim=(-0.05, 1.6 * max(depths.values()) + 0.8),
        ylim=(0.5 - len(texts), 0.6),
        xticks=[],
        yticks=[],
    )
    ax.spines[:].set_visible(False)
    return label(ax, f"Effect [95% interval]: {tree.scale_}", "")
