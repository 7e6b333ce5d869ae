import re
import subprocess
import sys
from pathlib import Path

PACKAGE = Path(__file__).parents[1] / "pyrfa"
LAYERS = [
    ["data"],
    ["models", "datasets"],
    ["families"],
    ["trees"],
    ["nuisance"],
    ["average", "effects"],
    ["ports", "plots"],
    ["storage"],
    ["parity"],
    ["cli"],
]
HEIGHT = {name: height for height, names in enumerate(LAYERS) for name in names}


def test_imports_run_down_only():
    for path in PACKAGE.glob("*/*.py"):
        own = path.parent.name
        for other in re.findall(r"^from pyrfa\.(\w+)", path.read_text(), re.MULTILINE):
            assert other == own or HEIGHT.get(other, -1) < HEIGHT[own], (path.name, other)


def test_importing_the_package_loads_no_slow_library():
    code = "import sys, pyrfa; sys.exit(bool({'numba', 'pandas', 'sklearn'} & set(sys.modules)))"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
