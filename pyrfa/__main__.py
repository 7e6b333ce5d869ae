"""The `pyrfa` process."""

import gc
import sys

from pyrfa.cli.main import main


def run() -> None:
    # Collecting among the libraries' objects, on import and on exit, is a quarter of a short run.
    gc.set_threshold(100_000)
    status = main()
    gc.freeze()
    sys.exit(status)


if __name__ == "__main__":
    run()
