"""Files beside the library calls under them, and whole commands beside Rscript."""

import subprocess
import sys
import tempfile
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyreadstat
import rdata

import pyrfa
from r_reference import RWorker
from validation.timings.cases import SIZES, draw
from validation.timings.comparison import Comparison, Peers, clock

_AT_MOST_HALF_MORE = 0.67
_TERMS = "AGE + VOTE96.1 + PERSONS + NEW + MAJORPTY + WARD"
_R_RFA = (
    "library(RFA); library(stringr); d <- read.csv('d.csv'); d$WARD <- factor(d$WARD); "
    f"summary_rfa(rfa(VOTED98 ~ PHN.C1, ~ {_TERMS}, data = d))"
)
_R_FOREST = (
    "library(grf); d <- read.csv('d.csv'); f <- causal_forest(as.matrix(d[-(1:2)]), d$y, d$w); "
    "average_treatment_effect(f); test_calibration(f); variable_importance(f); "
    "saveRDS(f, 'f.rds', compress = FALSE)"
)
_R_PREDICT = (
    "library(grf); d <- read.csv('d.csv'); "
    "write.csv(predict(readRDS('f.rds'), as.matrix(d[-(1:2)]), estimate.variance = TRUE))"
)


def _bench_model_file(comparison: Comparison, data: pd.DataFrame, folder: Path) -> None:
    forest, path = pyrfa.effect_forest("y ~ w | .", data), folder / "fit"
    forest.save(path)

    def arrays() -> dict[str, Any]:
        with np.load(path) as file:
            return dict(file)

    name, save = f"n = {len(data):,}", partial(np.savez, folder / "bare", **arrays())
    comparison.add(
        "save", partial(forest.save, path), {"`numpy.savez`": clock(save)}, _AT_MOST_HALF_MORE, name
    )
    comparison.add(
        "load", partial(pyrfa.load, path), {"`numpy.load`": clock(arrays)}, _AT_MOST_HALF_MORE, name
    )


def bench_files(comparison: Comparison, r: RWorker) -> None:
    kinds = {
        "csv": (partial(pd.DataFrame.to_csv, index=False), pd.read_csv),
        "parquet": (pd.DataFrame.to_parquet, pd.read_parquet),
        "rds": (lambda data, path: rdata.write_rds(path, data), rdata.read_rds),
        "dta": (pyreadstat.write_dta, pyreadstat.read_dta),
    }
    with tempfile.TemporaryDirectory() as scratch:
        for n in comparison.sizes(SIZES):
            data = draw(n).assign(site=pd.Categorical.from_codes(np.arange(n) % 3, list("abc")))
            for suffix, (write, read) in kinds.items():
                write(data, path := f"{scratch}/d.{suffix}")
                peers = {f"`{read.__name__}`": clock(partial(read, path))}
                comparison.add(
                    f"read {suffix}",
                    partial(pyrfa.read_data, path),
                    peers,
                    _AT_MOST_HALF_MORE,
                    f"n = {n:,}",
                )
            _bench_model_file(comparison, data, Path(scratch))


def bench_commands(comparison: Comparison, r: RWorker) -> None:
    rscript, ours = r.call("rscript")[0], [sys.executable, "-m", "pyrfa"]
    adjust = ["rfa", "d.csv", f"VOTED98 ~ PHN.C1 + {_TERMS}", "--factor", "WARD"]
    cases = [("GerberGreenImai", pyrfa.datasets.gerber_green_imai(), adjust, "RFA", _R_RFA)]
    grow = ["forest", "d.csv", "y ~ w | .", "--save", "f.pyrfa", "--overwrite"]
    for n in (500, 5000):
        cases.append((f"n = {n:,}", draw(n), grow, "grf", _R_FOREST))
        cases.append((f"n = {n:,}", draw(n), ["predict", "f.pyrfa", "d.csv"], "grf", _R_PREDICT))
    with tempfile.TemporaryDirectory() as scratch:
        run = partial(subprocess.run, cwd=scratch, check=True, capture_output=True)

        def seconds_in_r(package: str, code: str) -> float:
            r.call("load_packages", packages=[package])  # a peer that is lacking is marked as such
            return clock(partial(run, [rscript, "-e", code]))()

        for name, data, command, package, code in cases:
            data.to_csv(Path(scratch) / "d.csv", index=False)
            peers: Peers = {
                f"{package} through Rscript: {command[0]}": partial(seconds_in_r, package, code)
            }
            comparison.add(f"`pyrfa {command[0]}`", partial(run, ours + command), peers, 2, name)
