"""A tree as text."""

from collections.abc import Callable, Sequence

from pyrfa.arrays import Ints, Record
from pyrfa.data.covariates import Covariate
from pyrfa.trees.nodes import LEAF, Trees


def _conditions(node: Record, levels: Ints, covariate: Covariate) -> tuple[str, str]:
    name = covariate.name
    if covariate.kind == "factor":
        entries = levels[node["level_start"] :][: node["level_count"]]
        left, right = (
            ", ".join(covariate.levels[entry >> 1] for entry in entries if entry & 1 == side)
            for side in (0, 1)
        )
        return f"{name} in {left}", f"{name} in {right}"
    if covariate.kind == "logical":
        return f"{name} is FALSE", f"{name} is TRUE"
    threshold = node["threshold"]
    bound = covariate.levels[int(threshold)] if covariate.kind == "ordered" else f"{threshold:.6g}"
    return f"{name} <= {bound}", f"{name} > {bound}"


def tree_text(
    trees: Trees, covariates: Sequence[Covariate], describe_leaf: Callable[[int], str]
) -> str:
    """The first tree, laid out as partykit prints it. Nodes are numbered from 1."""
    lines, pending = [], [(0, 0, "root")]
    while pending:
        index, depth, condition = pending.pop()
        node, line = trees.nodes[index], f"{'|   ' * depth}[{index + 1}] {condition}"
        if node["column"] == LEAF:
            lines.append(f"{line}: {describe_leaf(index + 1)}")
            continue
        left, right = _conditions(node, trees.levels, covariates[node["column"]])
        lines.append(line)
        pending += [(int(node["right"]), depth + 1, right), (index + 1, depth + 1, left)]
    return "\n".join(lines)
