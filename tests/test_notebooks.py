from pathlib import Path

import nbclient
import nbformat
import pytest

FOLDER = Path(__file__).parents[1] / "notebooks"


@pytest.mark.long
@pytest.mark.parametrize("path", sorted(FOLDER.glob("*.ipynb")), ids=lambda path: path.stem)
def test_the_notebook_runs_and_shows_tables(path):
    notebook = nbclient.execute(nbformat.read(path, 4), cwd=FOLDER)
    outputs = [output for cell in notebook.cells for output in cell.get("outputs", [])]
    assert sum("<table" in output.get("data", {}).get("text/html", "") for output in outputs) >= 2
    assert not any("Warning" in output.get("text", "") for output in outputs)
