"""Self-contained HTML pages. All text is escaped."""

import base64
import io
from collections.abc import Iterable, Mapping
from html import escape

from matplotlib.figure import Figure

_STYLE = """
body { font: 15px/1.45 system-ui, sans-serif; max-width: 64em; margin: 2em auto; padding: 0 1em }
h2 { font-size: 1.15em; margin-top: 2em }
table { border-collapse: collapse; margin: 1em 0 }
th, td { text-align: left; vertical-align: top; padding: .25em .8em; border-bottom: 1px solid #ddd }
th, td[class] { white-space: nowrap }
td { overflow-wrap: anywhere }
img { max-width: 100% }
.headline { font-weight: 600; padding: .6em .8em }
.identical, .within_tolerance, .equivalent { background: #dcefdc }
.known, .skipped { background: #fbf0cf }
.different { background: #f6d6d3 }
"""


_PAGE = """<!DOCTYPE html>
<html lang="en">
<head><meta charset="utf-8"><meta name="viewport" content="width=device-width">
<title>{title}</title><style>{style}</style></head>
<body><h1>{title}</h1>
{body}
</body></html>
"""


def page(title: str, body: str) -> str:
    return _PAGE.format(title=escape(title), style=_STYLE, body=body)


def image(figure: Figure, description: str) -> str:
    buffer = io.BytesIO()
    figure.savefig(buffer, format="png", dpi=150)
    source, width = base64.b64encode(buffer.getvalue()).decode(), round(figure.get_figwidth() * 76)
    return f'<img alt="{escape(description)}" width="{width}" src="data:image/png;base64,{source}">'


def facts_table(facts: Mapping[str, str]) -> str:
    rows = (
        f"<tr><th>{escape(name)}</th><td>{escape(text)}</td></tr>" for name, text in facts.items()
    )
    return f"<table>{''.join(rows)}</table>"


def bullet_list(items: Iterable[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(item)}</li>' for item in items)}</ul>"
