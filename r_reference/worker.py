"""The worker process: one JSON request per line in, one reply per line out. It needs only rpy2."""

import json
import math
import os
import re
import signal
import subprocess
import sys
import threading
import time
from importlib import metadata
from pathlib import Path
from typing import Any

OLDEST_R = (4, 1)


class Bridge:
    """Builds R objects from messages and back, with no pandas converter between."""

    def __init__(self) -> None:
        from rpy2 import rinterface
        from rpy2.rinterface_lib import callbacks

        callbacks.consolewrite_warnerror = callbacks.consolewrite_print
        rinterface.initr(interactive=False)
        self.r = r = rinterface
        self.vectors = {
            "double": (r.FloatSexpVector, r.NA_Real),
            "logical": (r.BoolSexpVector, r.NA_Logical),
            "character": (r.StrSexpVector, r.NA_Character),
            "factor": (r.IntSexpVector, r.NA_Integer),
        }
        # Apart from the global environment, which belongs to users' scripts.
        self.home = r.baseenv["new.env"](parent=r.globalenv)
        for script in sorted(
            Path(__file__).with_name("scripts").glob("*.R"), key=lambda path: path.stem != "core"
        ):
            r.baseenv["source"](str(script), local=self.home)

    def to_r(self, value: Any) -> Any:
        r = self.r
        if value is None:
            return r.NULL
        if value["type"] in ("list", "frame"):
            items = r.ListSexpVector([self.to_r(item) for item in value["values"]])
            items = r.baseenv["names<-"](items, r.StrSexpVector(value["names"]))
            return (
                self.home["as_frame"](items, value.get("pandas", ""))
                if value["type"] == "frame"
                else items
            )
        make, missing = self.vectors[value["type"]]
        vector = make([missing if item is None else item for item in value["values"]])
        if value["type"] == "factor":
            vector.do_slot_assign("levels", r.StrSexpVector(value["levels"]))
            vector.rclass = r.StrSexpVector(["ordered", "factor"][not value["ordered"] :])
        if "time" in value:
            return self.home["as_time"](vector, value["time"])
        if "dim" in value:
            vector.do_slot_assign("dim", r.IntSexpVector(value["dim"]))
        return vector

    def from_r(self, value: Any) -> Any:
        r = self.r
        if value is r.NULL:
            return None
        if "data.frame" in value.rclass:
            return {"type": "frame", "parts": self.from_r(self.home["frame_parts"](value))}
        if value.typeof == r.RTYPES.VECSXP:
            names = [] if value.names is r.NULL else list(value.names)
            return {"type": "list", "names": names, "values": [self.from_r(item) for item in value]}
        dim = r.baseenv["dim"](value)
        shape = [] if dim is r.NULL else list(dim)
        if value.typeof == r.RTYPES.STRSXP:
            texts = [None if item is r.NA_Character else item for item in value]
            return {"type": "character", "dim": shape, "values": texts}
        # As doubles, because an integer NA would arrive as -2147483648.
        numbers = r.baseenv["as.double"](value).memoryview().tolist()
        values = [None if math.isnan(number) else number for number in numbers]
        return {"type": "double", "dim": shape, "values": values}

    def answer(self, request: dict[str, Any]) -> dict[str, Any]:
        outcome = self.home["run_request"](request["function"], self.to_r(request["arguments"]))
        parts = dict(zip(outcome.names, outcome, strict=True))
        for failure in ("missing", "error"):
            if failure in parts:
                return {failure: parts[failure][0]}
        return {
            "result": self.from_r(parts["result"]),
            "warnings": list(parts["warnings"]),
            "versions": dict(zip(parts["versions"].names, parts["versions"], strict=True)),
            "seconds": parts["seconds"][0],
        }


def _lacking() -> dict[str, str] | None:
    """What keeps R from starting, as far as that shows without starting it."""
    try:
        from rpy2.situation import get_r_home
    except ImportError:
        return {"lacking": "rpy2", "error": f"rpy2 is not installed for {sys.executable}."}
    try:
        program = Path(get_r_home() or "") / "bin" / "R"
        banner = subprocess.run([program, "--version"], capture_output=True, text=True).stdout
    except OSError:
        return {"lacking": "R", "error": "R is not on the PATH, and R_HOME does not lead to it."}
    version = re.search(r"(\d+)\.(\d+)\.\d+", banner)
    if version and (int(version[1]), int(version[2])) < OLDEST_R:
        needed = ".".join(map(str, OLDEST_R))
        return {"lacking": "R", "error": f"R {version[0]} is too old; {needed} or later is needed."}
    return None


def _end_with_parent(parent: int) -> None:
    while os.getppid() == parent:
        time.sleep(0.5)
    os.killpg(os.getpid(), signal.SIGKILL)  # only the group that this process leads


def main() -> None:
    # Requests and replies get the standard streams to themselves. What R prints goes to standard error.
    requests, replies = os.fdopen(os.dup(0)), os.fdopen(os.dup(1), "w")
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)
    os.dup2(2, 1)
    threading.Thread(target=_end_with_parent, args=[os.getppid()], daemon=True).start()

    def reply(message: dict[str, Any]) -> None:
        print(json.dumps(message), file=replies, flush=True)

    if lacking := _lacking():
        return reply(lacking)
    try:
        bridge = Bridge()
    except Exception as error:
        return reply({"lacking": "R", "error": f"rpy2 could not start R: {error!r}."})
    reply({"rpy2": metadata.version("rpy2"), "R": bridge.home["r_version"]()[0]})
    for line in requests:
        reply(bridge.answer(json.loads(line)))


if __name__ == "__main__":
    main()
