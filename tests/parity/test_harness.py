import subprocess
import sys

import numpy as np
import pandas as pd
import pytest

from r_reference import MissingPackage, RError, RWorker
from tests.parity.equivalence import equivalence_gap
from tests.parity.reference import Reference

CONDA_FORGE = "partykit grf ranger randomForest estimatr lme4 Matching TH.data survival MASS"


def test_every_conda_forge_package_loads(live_r):
    live_r.call("load_packages", packages=CONDA_FORGE.split())
    with pytest.raises(MissingPackage, match="nosuchpackage"):
        live_r.call("load_packages", packages=["nosuchpackage"])


def test_an_r_error_is_reported_and_the_worker_lives_on(live_r):
    data = pd.DataFrame({"y": [1.0, 2.0, 6.0]})
    with pytest.raises(RError, match="'absent' not found"):
        live_r.call("lm_residuals", data=data, formula="y ~ absent")
    assert live_r.call("lm_residuals", data=data, formula="y ~ 1") == pytest.approx([-2, -1, 3])


def test_frames_arrive_whole(r):
    data = pd.DataFrame(
        {
            "age group": pd.Categorical([10, None, 2], categories=[10, 2, 7], ordered=True),
            "count": pd.array([1, None, 3], dtype="Int64"),
            "Größe": ["ä", None, "b"],
            "flag": pd.array([True, None, False], dtype="boolean"),
        }
    )
    seen = r("describe_frame", data=data)
    assert list(seen) == list(data.columns)
    assert list(seen["age group"]["class"]) == ["ordered", "factor"]
    assert list(seen["age group"]["levels"]) == ["10", "2", "7"]
    texts = [list(column["text"]) for column in seen.values()]
    assert texts == [["10", None, "2"], ["1", None, "3"], ["ä", None, "b"], ["TRUE", None, "FALSE"]]


def test_a_missing_r_is_an_error(tmp_path):
    with pytest.raises(RError, match="no Python at"):
        RWorker(str(tmp_path / "python"))


class WithoutPackage:
    def __init__(self, package):
        self.package = package

    def send(self, request):
        raise MissingPackage(self.package)


def test_only_packages_outside_conda_forge_fall_back_to_recordings():
    reference = Reference("live")
    reference.worker = WithoutPackage("Matching")
    with pytest.raises(MissingPackage):
        reference.call("gerber_green_imai", {})
    reference.worker = WithoutPackage("model4you")
    assert reference.call("gerber_green_imai", {})[1] == "recorded"


def test_a_changed_call_finds_no_recording():
    with pytest.raises(FileNotFoundError, match="make record"):
        Reference("recorded").call("gerber_green_imai", {"changed": 1})


def test_equivalence_fails_for_a_shift_and_for_too_little_evidence():
    rng = np.random.default_rng(0)
    theirs, ours = rng.normal(size=(2, 30))
    assert equivalence_gap(ours, theirs) < 1
    assert equivalence_gap(ours + 2.5, theirs) > 1
    assert equivalence_gap(20 * ours, theirs) > 1


def test_the_reference_imports_nothing_of_pyrfa():
    code = "import sys, r_reference; sys.exit('pyrfa' in sys.modules or 'rpy2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", code]).returncode == 0
