"""The outcome of comparing analyses with R, as text, JSON or a page."""

import json
import platform
from dataclasses import dataclass, field
from importlib import metadata
from textwrap import fill
from typing import Any

import pandas as pd

from pyrfa.parity.verdicts import Stage, Verdict
from pyrfa.saving import FilePath, write_text


@dataclass(frozen=True)
class Comparison:
    """One analysis. `facts` are its formula, settings, seeds and the data's checksum."""

    name: str
    facts: dict[str, str]
    stages: list[Stage]
    notes: list[str]
    data: pd.DataFrame = field(repr=False)

    @property
    def first_difference(self) -> Stage | None:
        return next((stage for stage in self.stages if stage.verdict == Verdict.DIFFERENT), None)

    @property
    def verdict(self) -> Verdict:
        """That of the worst stage that was compared."""
        return worst([stage.verdict for stage in self.stages])

    def conclusion(self) -> str:
        if self.first_difference:
            return f"different, first at: {self.first_difference.name}"
        skipped = [stage.name for stage in self.stages if stage.verdict == Verdict.SKIPPED]
        return self.verdict + (f" (skipped: {', '.join(skipped)})" if skipped else "")

    def __str__(self) -> str:
        width = max(len(stage.name) for stage in self.stages)
        lines = [f"{self.name}: {self.facts['formula']}"]
        for stage in self.stages:
            start = f"  {stage.name:<{width}}  {stage.verdict:<16}  "
            lines.append(
                fill(
                    stage.detail or " ",
                    110,
                    initial_indent=start,
                    subsequent_indent=" " * len(start),
                )
            )
        notes = (
            fill(note, 110, initial_indent="  Note: ", subsequent_indent="    ")
            for note in self.notes
        )
        return "\n".join([*lines, *notes, f"  Verdict: {self.conclusion()}"])


def worst(verdicts: list[Verdict]) -> Verdict:
    compared = [verdict for verdict in verdicts if verdict != Verdict.SKIPPED]
    return max(compared, key=list(Verdict).index, default=Verdict.SKIPPED)


def versions_beside(r_versions: dict[str, str]) -> dict[str, str]:
    ours = {name: metadata.version(name) for name in ("pyrfa-forests", "numpy", "numba")}
    return {"Python": platform.python_version()} | ours | r_versions


@dataclass(frozen=True, repr=False)
class Report:
    """`not_carried_over` names the fits and settings that a migration left behind, with the reasons."""

    comparisons: list[Comparison]
    versions: dict[str, str]
    r_warnings: list[str]
    r_seconds: float
    is_recorded: bool = False
    not_carried_over: list[str] = field(default_factory=list)

    @property
    def verdict(self) -> Verdict:
        return worst([comparison.verdict for comparison in self.comparisons])

    @property
    def passed(self) -> bool:
        """Whether something was compared, and no stage is different."""
        return self.verdict not in (Verdict.DIFFERENT, Verdict.SKIPPED)

    @property
    def first_difference(self) -> Stage | None:
        return next(filter(None, (c.first_difference for c in self.comparisons)), None)

    @property
    def headline(self) -> str:
        source = "a recording of R" if self.is_recorded else "R"
        outcome = self.verdict if self.comparisons else "nothing to compare"
        return f"{'PASSED' if self.passed else 'FAILED'} against {source}: {outcome}"

    def lists(self) -> dict[str, list[str]]:
        found = {"Not carried over": self.not_carried_over, "R's warnings": self.r_warnings}
        return {title: items for title, items in found.items() if items}

    def __repr__(self) -> str:
        lists = ["\n  ".join([f"{title}:", *items]) for title, items in self.lists().items()]
        return "\n\n".join([*map(str, self.comparisons), *lists, self.headline])

    def _repr_html_(self) -> str:
        from pyrfa.parity.page import report_body

        return report_body(self, with_plots=False)

    def to_dict(self) -> dict[str, Any]:
        def describe(comparison: Comparison) -> dict[str, Any]:
            stages = [
                {key: getattr(s, key) for key in ("name", "verdict", "size", "detail")}
                for s in comparison.stages
            ]
            first = comparison.first_difference
            head = {
                "name": comparison.name,
                "verdict": comparison.verdict,
                "first_difference": first and first.name,
            }
            return head | comparison.facts | {"stages": stages, "notes": comparison.notes}

        rest = ("versions", "r_warnings", "r_seconds", "is_recorded", "not_carried_over")
        head = {
            "passed": self.passed,
            "verdict": self.verdict,
            "comparisons": list(map(describe, self.comparisons)),
        }
        return head | {name: getattr(self, name) for name in rest}

    def to_json(self, path: FilePath | None = None) -> str:
        text = json.dumps(self.to_dict(), indent=2)
        if path is not None:
            write_text(path, text + "\n")
        return text

    def to_html(self, path: FilePath, include_data: bool = False) -> None:
        """One self-contained page. It holds no data rows unless `include_data`."""
        from pyrfa.parity.page import report_body
        from pyrfa.plots.pages import page

        write_text(path, page("Parity with R", report_body(self, True, include_data)))
