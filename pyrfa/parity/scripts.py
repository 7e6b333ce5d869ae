"""Writing the Python script of a migration. Users' names and values enter only through `repr`."""

import keyword
import math
import re
from collections.abc import Iterable
from typing import Any

from pyrfa.parity.recipes import Recipe

_HEAD = '''"""An R analysis, redone with pyrfa.

r_quirks=True repeats R's behaviour also where that is wrong; remove it for pyrfa's corrections.
"""

from pathlib import Path

{numpy}import pandas as pd

from pyrfa import ports

HERE = Path(__file__).parent
'''
_TAKEN = ("Path", "np", "pd", "ports", "HERE", "data", "print")
_WIDTH = 88


def python_names(names: Iterable[str]) -> dict[str, str]:
    """For each R name, one that is safe as a variable and as a file, also if case is ignored."""
    found, taken = {}, {name.lower() for name in _TAKEN}
    for name in names:
        safe = re.sub(r"[^A-Za-z0-9]+", "_", name).strip("_")[:60]
        safe = safe if safe[:1].isalpha() else f"fit_{safe}"
        while safe.lower() in taken or keyword.iskeyword(safe):
            safe += "_"
        found[name] = safe
        taken.add(safe.lower())
    return found


def _literal(value: Any) -> str:
    if isinstance(value, float) and math.isinf(value):
        return 'float("inf")'
    if isinstance(value, str) and len(value) > _WIDTH:
        pieces = re.findall(rf"(?s).{{1,{_WIDTH - 8}}}(?:\s|$)|.{{1,{_WIDTH - 8}}}", value)
        return "\n    ".join(map(repr, pieces))
    return repr(value)


def _statement(name: str, recipe: Recipe) -> str:
    call = recipe.call
    seed = (
        "random_state=1"
        if recipe.r_seed is None
        else f'r_seed=np.loadtxt(HERE / "{name}_seed.txt")'
    )
    arguments = [
        _literal(call.formula),
        "data",
        *(f"{k}={_literal(v)}" for k, v in call.arguments.items()),
    ]
    lines = "".join(f"    {argument},\n" for argument in [*arguments, seed, "r_quirks=True"])
    shown = name
    if call.function.endswith("forest"):
        shown = (
            f"pd.DataFrame({name}.predict(OOB=True))"
            if call.function == "cforest"
            else f"ports.pmodel({name})"
        )
        shown += ".describe()"
    return (
        f'data = pd.read_parquet(HERE / "{name}.parquet")\n{name} = ports.{call.function}(\n{lines})\n'
        f'if __name__ == "__main__":\n    print({shown})\n'
    )


def write_script(recipes: dict[str, Recipe]) -> str:
    """`recipes` go by their `python_names`."""
    head = _HEAD.format(
        numpy="import numpy as np\n" * any(r.r_seed is not None for r in recipes.values())
    )
    return "\n".join([head, *(_statement(name, recipe) for name, recipe in recipes.items())])
