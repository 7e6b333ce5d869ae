"""Checking what comparisons with R need."""

from pathlib import Path
from typing import NamedTuple

import r_reference
from r_reference import NoR, RWorker
from r_reference.client import PYTHON_VARIABLE

_ENVIRONMENT = Path(r_reference.__file__).with_name("environment.yml")
_CONDA = f"Or run `conda env create -f {_ENVIRONMENT}` and set {PYTHON_VARIABLE} to its python."
_REMEDIES = {
    "python": f"Unset {PYTHON_VARIABLE}, or point it at a Python that has rpy2.",
    "rpy2": f'Run `pip install "pyrfa-forests[r]"`. {_CONDA}',
    "R": f"Install a current R from the R Project and put it on the PATH, or set R_HOME. {_CONDA}",
}
_NEEDED_FOR = {
    "partykit": "all trees and forests",
    "model4you": "pmtree and pmforest",
    "MASS": "pmtree and pmforest",
    "survival": "pmtree, pmforest, trafotree and traforest",
    "tram": "trafotree and traforest",
    "trtf": "trafotree and traforest",
    "RFA": "rfa",
    **dict.fromkeys(["ranger", "estimatr", "lme4", "stringr"], "rfa with covariates="),
    "randomForest": "rfa of January 2020",
}
_RFA_SOURCE = (
    'remotes::install_github("milesdwilliams15/RFA"); for the version of January 2020 add '
    'ref = "df56750" and another library'
)


class Finding(NamedTuple):
    name: str
    is_fine: bool
    text: str


def _package(name: str, found: dict) -> Finding:
    install = _RFA_SOURCE if name == "RFA" else f'install.packages("{name}")'
    if not len(found["versions"]):
        return Finding(
            name, False, f"not installed; needed for {_NEEDED_FOR[name]}. In R: {install}"
        )
    if found["failure"] is not None:
        return Finding(name, False, f"installed, but does not load: {found['failure'][0]}")
    return Finding(name, True, ", ".join(found["versions"]))


def examine() -> list[Finding]:
    """rpy2, R and each R package, up to the first that keeps the rest from being checked."""
    try:
        worker = RWorker()
    except NoR as error:
        before = [Finding("rpy2", True, "installed")] * (error.part == "R")
        return [*before, Finding(error.part, False, f"{error.cause} {_REMEDIES[error.part]}")]
    with worker:
        packages = worker.call("package_versions", packages=list(_NEEDED_FOR))
    found = [Finding(name, True, version) for name, version in worker.versions.items()]
    return found + [_package(*pair) for pair in packages.items()]
