import re
from pathlib import Path

import pytest

ROOT = Path(__file__).parents[1]
EXAMPLE = re.compile(r"```python\n(.*?)```", re.DOTALL)
PAGES = [
    page
    for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
    if EXAMPLE.search(page.read_text("utf-8"))
]


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_the_examples_run_and_print_numbers(page, capsys):
    exec("".join(EXAMPLE.findall(page.read_text("utf-8"))), {})
    printed = capsys.readouterr().out
    assert re.search(r"\d\.\d", printed) and not re.search(r"\bnan\b", printed, re.IGNORECASE)
