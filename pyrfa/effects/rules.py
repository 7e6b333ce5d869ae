"""A tree as text."""

from collections.abc import Callable, Iterator, Sequence

from pyrfa.arrays import Ints, Record
from pyrfa.data.covariates import Covariate
from pyrfa.trees.nodes import LEAF, Trees


def conditions(node: Record, levels: Ints, covariate: Covariate) -> tuple[str, str]:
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


def _walk(trees: Trees, covariates: Sequence[Covariate]) -> Iterator[tuple[int, list[str]]]:
    """The first tree's nodes in order, numbered from 1, each with the conditions that lead to it."""
    pending: list[tuple[int, list[str]]] = [(0, [])]
    while pending:
        index, path = pending.pop()
        yield index + 1, path
        node = trees.nodes[index]
        if node["column"] != LEAF:
            left, right = conditions(node, trees.levels, covariates[node["column"]])
            pending += [(int(node["right"]), [*path, right]), (index + 1, [*path, left])]


def leaf_rules(trees: Trees, covariates: Sequence[Covariate]) -> dict[int, str]:
    leaves = set(trees.leaf_numbers().tolist())
    return {
        node: " & ".join(path) or "all" for node, path in _walk(trees, covariates) if node in leaves
    }


def tree_text(
    trees: Trees, covariates: Sequence[Covariate], describe_leaf: Callable[[int], str]
) -> str:
    """Laid out as partykit prints a tree."""
    leaves, lines = set(trees.leaf_numbers().tolist()), []
    for node, path in _walk(trees, covariates):
        line = f"{'|   ' * len(path)}[{node}] {path[-1] if path else 'root'}"
        lines.append(f"{line}: {describe_leaf(node)}" if node in leaves else line)
    return "\n".join(lines)
