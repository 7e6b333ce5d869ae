"""The R process: its faults, the frames that cross to it, and `pyrfa doctor`."""

import os
import signal
import subprocess
import sys
import time
import venv
from pathlib import Path

import numpy as np
import pandas as pd
import psutil
import pytest

from pyrfa import parity
from pyrfa.cli.main import main
from r_reference import RError

# R notes its own process and that of a child, and then goes on to what a test adds.
NOTE_PROCESSES = """
child <- parallel::mcparallel(Sys.sleep(60))
writeLines(as.character(c(Sys.getpid(), child$pid)), "draft")
file.rename("draft", "pids")
"""


@pytest.fixture(autouse=True)
def in_a_new_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def soon(condition, seconds):
    deadline = time.monotonic() + seconds
    while not condition() and time.monotonic() < deadline:
        time.sleep(0.05)
    return condition()


def r_has_ended():
    pids = set(map(int, Path("pids").read_text().split()))
    found = [p for p in psutil.process_iter(["status"]) if p.pid in pids]
    return all(p.info["status"] == psutil.STATUS_ZOMBIE for p in found)


@pytest.mark.parametrize(
    ("code", "timeout", "message"),
    [
        ("repeat {}", 2, "did not finish within 2 seconds"),
        ("tools::pskill(Sys.getpid(), tools::SIGKILL)", 30, "R crashed or quit"),
        ('stop("broken")', 30, "broken"),
    ],
)
def test_a_fault_is_named_and_leaves_no_process(live_r, code, timeout, message):
    Path("a.R").write_text(NOTE_PROCESSES + code)
    with pytest.raises(RError, match=message):
        parity.migrate("a.R", timeout=timeout)
    assert soon(r_has_ended, 3)


@pytest.mark.parametrize("ending", [signal.SIGINT, signal.SIGKILL])
def test_r_ends_with_the_command(live_r, ending):
    Path("a.R").write_text(NOTE_PROCESSES + "repeat {}")
    with subprocess.Popen(
        [sys.executable, "-m", "pyrfa", "migrate", "a.R"],
        stderr=subprocess.PIPE,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),
    ) as command:
        assert soon(Path("pids").exists, 60)
        command.send_signal(ending)
        assert soon(r_has_ended, 5)
        if ending == signal.SIGINT:
            assert command.wait() == 130 and command.stderr.read() == b"pyrfa: interrupted\n"


def test_frames_come_back_unchanged(live_r):
    frame = pd.DataFrame(
        {
            "age group": pd.Categorical([10, None, 2], categories=[10, 2, 7], ordered=True),
            "Größe": pd.Series(["ä\n'\"", None, "NA"], dtype="string"),
            "`x`); q()": [0.1 + 0.2, np.nan, -np.inf],
            "count": pd.array([1, None, -3], dtype="Int64"),
            "whole": [1, 2, 2**40],
            "flag": pd.array([True, None, False], dtype="boolean"),
            "day": pd.to_datetime(["1969-07-20", None, "2024-02-29"]),
            "moment": pd.to_datetime(
                ["2024-02-29 12:30:05", None, "2001-01-01 00:00:00"], utc=True
            ),
            7: pd.Categorical(["東京", "b", None]),
        }
    ).set_axis(["a", "a", "b"])
    pd.testing.assert_frame_equal(live_r.call("identity", value=frame), frame, check_exact=True)


def doctor(capsys):
    status = main(["doctor"])
    return status, {line[8:21].strip(): line for line in capsys.readouterr().out.splitlines()}


def test_doctor_finds_no_rpy2(monkeypatch, capsys):
    venv.create("bare")
    monkeypatch.delenv("PYTHONPATH", raising=False)
    monkeypatch.setenv("PYRFA_R_PYTHON", "bare/bin/python")
    status, lines = doctor(capsys)
    assert status == 1 and list(lines) == ["rpy2"] and "pyrfa-forests[r]" in lines["rpy2"]


@pytest.mark.parametrize(("banner", "message"), [(None, "R_HOME"), ("3.6.3", "3.6.3 is too old")])
def test_doctor_finds_no_r_or_an_old_one(live_r, monkeypatch, capsys, banner, message):
    Path("bin").mkdir()
    if banner:
        Path("bin/R").write_text(f"#!/bin/sh\necho R version {banner}\n")
        Path("bin/R").chmod(0o755)
    monkeypatch.setenv("R_HOME", os.getcwd())
    status, lines = doctor(capsys)
    assert status == 1 and lines["rpy2"].startswith("ok") and message in lines["R"]


def test_doctor_names_each_missing_package_and_its_source(live_r, monkeypatch, capsys):
    monkeypatch.delenv("R_LIBS", raising=False)
    status, lines = doctor(capsys)
    assert status == 1 and lines["partykit"].startswith("ok")
    assert (
        'install.packages("model4you")' in lines["model4you"] and "install_github" in lines["RFA"]
    )
