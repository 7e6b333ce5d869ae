"""Running one analysis on both sides."""

import textwrap
from typing import Any

import numpy as np

from pyrfa.data.checks import choice, whole_number
from pyrfa.data.table import Table
from pyrfa.parity.calls import FUNCTIONS, Call
from pyrfa.parity.recordings import read_recording, write_recording
from pyrfa.parity.report import Comparison, Report, versions_beside
from pyrfa.parity.requests import rfa_request, tree_request
from pyrfa.parity.rfa_stages import rfa_stages
from pyrfa.parity.tree_stages import quirks_note, tree_stages
from pyrfa.saving import FilePath
from r_reference import RWorker, decode_result, encode_request

N_SEEDS = 4


def _describe(value: Any) -> str:
    return f"<{np.size(value):,} values>" if np.size(value) > 10 else repr(value)


def judge(
    name: str, call: Call, fit: Any, theirs: dict[str, Any], seed: dict[str, Any], n_seeds: int
) -> Comparison:
    """`fit` is that of the `call` with `seed`, which is an r_seed or a random_state."""
    if call.function == "rfa":
        stages = rfa_stages(call, fit, theirs, n_seeds)
        notes = ["R's p-value is one-sided; without r_quirks it is twice as large."] * fit.one_sided
        seeds = f"{len(theirs['ate'])} runs in R and {max(n_seeds, 3)} in Python"
    else:
        stages, notes = (
            tree_stages(call, fit, theirs, "r_seed" in seed),
            [quirks_note(call, fit, seed)],
        )
        seeds = ", ".join(f"{key}={_describe(value)}" for key, value in seed.items())
    settings = ", ".join(f"{key}={_describe(value)}" for key, value in call.arguments.items())
    facts = {
        "function": call.function,
        "formula": call.formula,
        "settings": settings or "the defaults",
        "seeds": seeds,
    }
    facts |= {
        "data": "{:,} rows, {:,} columns".format(*call.data.shape),
        "data SHA-256": call.checksum(),
    }
    return Comparison(name, facts, stages, notes, call.data)


def compare(
    function: str,
    formula: str,
    data: Any,
    *,
    seed: int = 1,
    n_seeds: int = N_SEEDS,
    record: FilePath | None = None,
    against: FilePath | None = None,
    timeout: float | None = None,
    **arguments: Any,
) -> Report:
    """Run `pyrfa.ports.<function>(formula, data, **arguments)` and R's function of that name.

    `seed` is for `set.seed`; RFA runs with `n_seeds` seeds. `record` saves R's side to a file, and
    `against` reads it from there instead of running R. R is stopped after `timeout` seconds.
    """
    if record is not None and against is not None:
        raise ValueError("Give record or against, not both.")
    for name in arguments.keys() & {"r_seed", "random_state", "r_quirks"}:
        raise ValueError(f"A comparison sets {name} itself; use seed= to choose the seed.")
    arguments = {name: value for name, value in arguments.items() if value is not None}
    arguments = {k: v.to_numpy() if hasattr(v, "to_numpy") else v for k, v in arguments.items()}
    call = Call(
        choice("function", function, FUNCTIONS),
        formula,
        Table(data).frame.reset_index(drop=True),
        arguments,
    )
    seed, n_seeds = whole_number("seed", seed, 0), whole_number("n_seeds", n_seeds)
    is_sampled = function.endswith("forest") and "weights" in arguments
    ours = {"random_state": 1} if function == "rfa" or is_sampled else {"r_seed": seed}
    fit = call.fit(**ours)
    analysis = {
        "function": function,
        "formula": "".join(formula.split()),
        "seed": seed,
        "arguments": arguments,
    }
    analysis |= {"n_seeds": n_seeds} if function == "rfa" else {}
    if against is not None:
        reply = read_recording(against, analysis, call.checksum())
    else:
        if function == "rfa":
            request = encode_request(
                "validate_rfa", rfa_request(call, fit) | {"seed": seed, "n_seeds": n_seeds}
            )
        else:
            request = encode_request("validate_trees", tree_request(call, fit) | {"seed": seed})
        with RWorker(timeout=timeout) as worker:
            reply = worker.send(request)
    if record is not None:
        write_recording(record, analysis, call.checksum(), reply)
    comparison = judge(function, call, fit, decode_result(reply["result"]), ours, n_seeds)
    return Report(
        [comparison],
        versions_beside(reply["versions"]),
        reply["warnings"],
        reply["seconds"],
        against is not None,
    )


def assert_parity(function: str, formula: str, data: Any, **arguments: Any) -> Report:
    """`compare` as one assertion, for pytest. With `against=` it needs no R."""
    __tracebackhide__ = True
    report = compare(function, formula, data, **arguments)
    if not report.passed:
        raise AssertionError(f"Python and R differ.\n{textwrap.indent(repr(report), '  ')}")
    return report
