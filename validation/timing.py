"""Timing our calls beside their peers."""

import json
import statistics
import sys
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from r_reference import MissingPackage

THREADS = 2
RECORDED = Path(__file__).with_name("peer_timings.json")

_REPEATS = 5
_ENOUGH_SECONDS = 8.0


def clock(call: Callable[[], Any]) -> Callable[[], float]:
    def seconds() -> float:
        start = time.perf_counter()
        call()
        return time.perf_counter() - start

    return seconds


def median_seconds(seconds: Callable[[], float]) -> float:
    """The median of five runs, or of as many as start within eight seconds."""
    runs = [seconds()]
    while len(runs) < _REPEATS and sum(runs) < _ENOUGH_SECONDS:
        runs.append(seconds())
    return statistics.median(runs)


class Comparison:
    """Collects one row for each of our calls and each of its peers."""

    def __init__(self) -> None:
        self.rows: list[dict[str, Any]] = []
        self.recorded: dict[str, float] = json.loads(RECORDED.read_text())
        self.ours: dict[tuple[str, str], float] = {}
        self.peers: dict[str, tuple[float, str]] = {}

    def _peer(self, key: str, seconds: Callable[[], float]) -> tuple[float, str]:
        """A peer that R does not find is replaced by its recorded time, and marked."""
        if key not in self.peers:
            try:
                self.peers[key] = median_seconds(seconds), ""
            except MissingPackage:
                if key not in self.recorded:
                    raise
                self.peers[key] = self.recorded[key], " (recorded, not from this run)"
        return self.peers[key]

    def add(
        self,
        call: str,
        data: str,
        ours: Callable[[], Any],
        peers: Mapping[str, Callable[[], float]],
        target: float,
    ) -> None:
        if (call, data) not in self.ours:
            ours()
            self.ours[call, data] = median_seconds(clock(ours))
        our_seconds = self.ours[call, data]
        for peer, seconds in peers.items():
            peer_seconds, note = self._peer(f"{peer}; {data}", seconds)
            ratio = peer_seconds / our_seconds
            row = {"call": call, "data": data, "seconds": our_seconds, "peer": peer + note}
            row |= {"its seconds": peer_seconds, "ratio": round(ratio, 1), "target": target}
            self.rows.append(row)
            print(*row.values(), sep="  ", file=sys.stderr)

    def record(self, packages: tuple[str, ...]) -> None:
        timings = {
            key: round(s, 2) for key, (s, _) in self.peers.items() if key.startswith(packages)
        }
        RECORDED.write_text(json.dumps(self.recorded | timings, indent=2) + "\n")

    def table(self) -> pd.DataFrame:
        return pd.DataFrame(self.rows)
