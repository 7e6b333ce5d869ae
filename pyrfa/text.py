"""Printed summaries."""

from html import escape
from typing import Any


class Summary(str):
    """Text that also shows as itself at a prompt, and as a table in a notebook."""

    html = ""

    def __repr__(self) -> str:
        return str(self)

    def _repr_html_(self) -> str:
        return self.html


def summarise(
    title: str, lines: dict[str, str], more_text: str = "", more_html: str = ""
) -> Summary:
    width, left = max(map(len, lines)), 'style="text-align: left"'
    rows = [f"  {key:<{width}}  {text}" for key, text in lines.items()]
    cells = (
        f"<tr><th {left}>{escape(key)}</th><td {left}>{escape(text)}</td></tr>"
        for key, text in lines.items()
    )
    summary = Summary("\n".join([title, *rows, *filter(None, [more_text])]))
    summary.html = f"<p><b>{escape(title)}</b></p><table>{''.join(cells)}</table>{more_html}"
    return summary


def captioned(title: str, table: Any) -> str:
    """A frame as HTML under a title."""
    return f"<p><b>{escape(title)}</b></p>{table.to_html(float_format='{:.4g}'.format, border=0)}"


def rows_used(n_used: int, n_dropped: int, n_never_out_of_bag: int) -> str:
    notes = [f"{n_used:,}"]
    if n_dropped:
        notes.append(f"{n_dropped:,} dropped for missing values")
    if n_never_out_of_bag:
        notes.append(f"{n_never_out_of_bag:,} never out of bag (grow more trees)")
    return "; ".join(notes)
