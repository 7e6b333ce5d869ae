"""Timing our calls beside their peers."""

import json
import math
import statistics
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import psutil

from r_reference import MissingPackage

Peers = dict[str, Callable[[], float]]  # each one times itself

THREADS = 2
RECORDED = Path(__file__).with_name("peer_timings.json")

_REPEATS = 5
_ENOUGH_SECONDS = 4.0


def clock(call: Callable[[], Any]) -> Callable[[], float]:
    def seconds() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return seconds


def median_seconds(seconds: Callable[[], float]) -> float:
    """The median of five runs, or of as many as start within four seconds."""
    runs = [seconds()]
    while len(runs) < _REPEATS and sum(runs) < _ENOUGH_SECONDS:
        runs.append(seconds())
    return statistics.median(runs)


def _usage() -> tuple[list[int], list[float]]:
    """The bytes held, and the CPU seconds used: by this process, and by its children together."""
    own, held = psutil.Process(), 0
    times = own.cpu_times()
    used = times.children_user
    for child in own.children(True):
        with suppress(psutil.NoSuchProcess):
            held, used = held + child.memory_info().rss, used + child.cpu_times().user
    return [own.memory_info().rss, held], [times.user, used]


def with_peak(seconds: Callable[[], float]) -> tuple[float, float]:
    """The median time, and the peak megabytes of the processes that did the work, with all they held."""
    samples, done = [_usage()], threading.Event()

    def watch() -> None:
        while not done.wait(0.2):
            samples.append(_usage())

    watcher = threading.Thread(target=watch)
    watcher.start()
    try:
        median = median_seconds(seconds)
    finally:
        done.set()
        watcher.join()
    held, used = np.array([*samples, _usage()]).transpose(1, 2, 0)
    work = used[:, -1] - used[:, 0]
    is_measurable = work.max() > 0.03
    return median, round(held[work.argmax()].max() / 1e6) if is_measurable else math.nan


def extrapolated(runs: dict[int, float], n_trees: int) -> float:
    """From the seconds for two numbers of trees, so that what does not grow is not scaled."""
    (fewest, least), (few, more) = sorted(runs.items())
    return more + max(more - least, 0) * (n_trees - few) / (few - fewest)


def by_trees(name: str, seconds: Callable[[int], float], few: int, n_trees: int) -> Peers:
    """A peer that grows at most `few` trees."""
    if few >= n_trees:
        return {name: partial(seconds, n_trees)}
    name = f"{name}, scaled up from {few} trees"
    return {name: lambda: extrapolated({k: seconds(k) for k in (THREADS, few)}, n_trees)}


def by_rows(
    name: str, seconds: Callable[[pd.DataFrame], float], data: pd.DataFrame, most: int
) -> Peers:
    """A peer that gets at `most` rows. Scaling its time in proportion favours it."""
    if len(data) <= most:
        return {name: partial(seconds, data)}
    return {
        f"{name}, scaled up from {most:,} rows": lambda: seconds(data[:most]) * len(data) / most
    }


class Comparison:
    """Collects one row for each of our calls and each of its peers."""

    def __init__(self, most_rows: int) -> None:
        self.most_rows = most_rows
        self.rows: list[dict[str, Any]] = []
        self.recorded: dict[str, float] = json.loads(RECORDED.read_text())
        self.ours: dict[tuple[str, str], tuple[float, float]] = {}
        self.peers: dict[str, tuple[float, float, str]] = {}

    def sizes(self, sizes: tuple[int, ...]) -> list[int]:
        return [n for n in sizes if n <= self.most_rows]

    def _peer(self, key: str, seconds: Callable[[], float]) -> tuple[float, float, str]:
        """A peer that R does not find is replaced by its recorded time, and marked."""
        if key not in self.peers:
            try:
                self.peers[key] = *with_peak(seconds), ""
            except MissingPackage:
                note = " (recorded, not from this run)" if key in self.recorded else " (skipped)"
                self.peers[key] = self.recorded.get(key, math.nan), math.nan, note
        return self.peers[key]

    def add(
        self,
        call: str,
        ours: Callable[[], Any],
        peers: Peers,
        target: float,
        data: str,
        is_warm: bool = False,
    ) -> None:
        if (call, data) not in self.ours:
            if not is_warm:
                ours()
            self.ours[call, data] = with_peak(clock(ours))
        our_seconds, our_peak = self.ours[call, data]
        for peer, seconds in peers.items():
            peer_seconds, peer_peak, note = self._peer(f"{peer}; {data}", seconds)
            ratio = peer_seconds / our_seconds
            row = {
                "call": call,
                "data": data,
                "seconds": our_seconds,
                "MB": our_peak,
                "peer": peer + note,
            }
            row |= {
                "its seconds": peer_seconds,
                "its MB": peer_peak,
                "ratio": round(ratio, 2),
                "target": target,
            }
            self.rows.append(row)
            print(*row.values(), sep="  ", file=sys.stderr)

    def record(self, packages: tuple[str, ...]) -> None:
        timings = {
            key: round(s, 2)
            for key, (s, *_) in self.peers.items()
            if key.startswith(packages) and s > 0
        }
        RECORDED.write_text(json.dumps(self.recorded | timings, indent=2) + "\n")

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)
