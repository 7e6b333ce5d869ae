"""`make bench`: pyrfa beside its peers in one run, all on two threads, with kernels warm."""

import argparse
import sys

from r_reference import RWorker
from validation.report import machine, markdown
from validation.timings import adjustments, defaults, equal_work, ported, processes
from validation.timings.comparison import Comparison

PARTS = {
    "rfa": adjustments.bench_rfa,
    "forests": equal_work.bench_forests,
    "families": equal_work.bench_families,
    "defaults": defaults.bench_defaults,
    "adjustments": adjustments.bench_adjustments,
    "ports": ported.bench_ports,
    "shapes": defaults.bench_shapes,
    "files": processes.bench_files,
    "commands": processes.bench_commands,
}


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", choices=PARTS, action="append")
    parser.add_argument("--most-rows", type=int, default=200_000, help="leave out larger sizes")
    parser.add_argument(
        "--record", action="store_true", help="keep the times of RFA, model4you and trtf"
    )
    arguments, missed = parser.parse_args(), 0
    print(machine())
    for part in arguments.only or PARTS:
        comparison = Comparison(arguments.most_rows)
        with RWorker() as r:
            PARTS[part](comparison, r)
        if arguments.record:
            comparison.record(("RFA", "model4you", "trtf"))
        table = comparison.table()
        missed += int((table["ratio"] < table["target"]).sum())
        print(f"\n{part}\n\n{markdown(table)}", flush=True)
    print(f"\n{missed} targets missed")
    return int(missed > 0)


if __name__ == "__main__":
    sys.exit(main())
