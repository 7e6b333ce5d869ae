"""Long work: on a Dask cluster, with a progress bar, and under Ctrl-C."""

import io
import os
import signal
import sys
import threading
import time

import joblib
import numpy as np
import pytest
from distributed import Client

import pyrfa
from pyrfa import ports
from pyrfa.parallel import spread_batches
from tests.frames import with_outcomes
from validation.replications import replicate

DATA = with_outcomes(3000, missing=0.02)
Z = "x1 + x2 + grade + site"


@pytest.fixture(scope="module")
def client():
    with Client(
        n_workers=2, threads_per_worker=1, dashboard_address="127.0.0.1:0", host="127.0.0.1"
    ) as client:
        yield client


def results():
    forest = pyrfa.effect_forest(f"y ~ arm | {Z}", DATA, ntree=100, random_state=1, n_jobs=2)
    port = ports.pmforest(f"y ~ arm | {Z}", DATA, ntree=50, random_state=1, n_jobs=2)
    average = pyrfa.rfa(f"y ~ arm + {Z}", DATA, num_trees=60, random_state=1, n_jobs=2)
    parts = [
        forest.predict(),
        forest.predict_interval(DATA),
        forest.outcomes().mean(),
        ports.pmodel(port),
    ]
    return np.concatenate([np.ravel(part) for part in [*parts, average.ate]])


@pytest.mark.long
def test_a_cluster_gives_the_same_bits_also_when_a_worker_is_killed(client):
    expected, workers, tasks = results(), client.run(os.getpid), []

    def kill_a_worker_at_work():
        while len(tasks) < 4:
            tasks[:] = client.get_task_stream()
        os.kill(workers[tasks[-1]["worker"]], signal.SIGKILL)

    client.get_task_stream()
    killer = threading.Thread(target=kill_a_worker_at_work, daemon=True)
    killer.start()
    with joblib.parallel_config(backend="dask"):
        np.testing.assert_array_equal(results(), expected)
    client.wait_for_workers(2)
    assert len(set(client.run(os.getpid).values()) & set(workers.values())) == 1
    assert len(client.get_task_stream()) > 30


@pytest.mark.long
def test_data_go_to_each_worker_once_and_replications_spread(client, tmp_path):
    data = np.arange(1000.0)
    with joblib.parallel_config(backend="dask"):
        copies = spread_batches(
            lambda _: (time.sleep(0.1), os.getpid(), id(data)), range(12), 2, ""
        )
        copies = set(copies)
        rows = replicate(
            lambda k: [{"pid": os.getpid()}], [{"k": 1}, {"k": 2}], tmp_path / "rows", -1
        )
    assert len(copies) == len({pid for _, pid, _ in copies}) == 2
    assert set(rows["pid"]) <= set(client.run(os.getpid).values())


@pytest.mark.parametrize(("is_terminal", "pause"), [(True, 0.55), (True, 0), (False, 0.55)])
def test_only_long_work_on_a_terminal_shows_progress(monkeypatch, is_terminal, pause):
    screen = type("Screen", (io.StringIO,), {"isatty": lambda _: is_terminal})()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.delitem(sys.modules, "ipykernel", raising=False)
    list(spread_batches(time.sleep, [pause] * 4, 1, "growing trees"))
    assert ("growing trees" in screen.getvalue()) == (is_terminal and pause > 0)


def test_an_interrupt_waits_for_no_batch():
    release, begun = threading.Event(), []

    def work(batch):
        begun.append(batch)
        if batch == 0:
            raise KeyboardInterrupt
        assert release.wait(60)

    with pytest.raises(KeyboardInterrupt):
        list(spread_batches(work, range(100), 2, ""))
    release.set()
    assert len(begun) <= 3


@pytest.mark.long
def test_a_cluster_that_is_down_to_one_thread():
    one = {"n_workers": 1, "threads_per_worker": 1, "dashboard_address": "127.0.0.1:0"}
    with Client(**one, host="127.0.0.1"), joblib.parallel_config(backend="dask"):
        assert list(spread_batches(abs, [-1, -2, -3], 2, "")) == [1, 2, 3]
