"""Printed summaries."""

from html import escape
from typing import Any


class Summary(str):
    """Text that also shows as itself at a prompt and in a notebook."""

    def __repr__(self) -> str:
        return str(self)


def summarise(title: str, lines: dict[str, str]) -> Summary:
    width = max(map(len, lines))
    return Summary(
        "\n".join([title, *(f"  {key:<{width}}  {text}" for key, text in lines.items())])
    )


def rows_used(n_used: int, n_dropped: int, n_never_out_of_bag: int) -> str:
    notes = [f"{n_used:,}"]
    if n_dropped:
        notes.append(f"{n_dropped:,} dropped for missing values")
    if n_never_out_of_bag:
        notes.append(f"{n_never_out_of_bag:,} never out of bag (grow more trees)")
    return "; ".join(notes)


def captioned(title: str, table: Any) -> str:
    """A frame as HTML under a title, for notebooks."""
    return f"<p>{escape(title)}</p>{table.to_html(float_format='{:.4g}'.format)}"
