"""The worker process: one JSON request per line in, one reply per line out. It needs only rpy2."""

import json
import math
import os
import sys
from pathlib import Path
from typing import Any


class Bridge:
    """Builds R objects from messages and back, with no pandas converter between."""

    def __init__(self) -> None:
        from rpy2 import rinterface

        rinterface.initr()
        self.r = r = rinterface
        self.vectors = {
            "double": (r.FloatSexpVector, r.NA_Real),
            "logical": (r.BoolSexpVector, r.NA_Logical),
            "character": (r.StrSexpVector, r.NA_Character),
            "factor": (r.IntSexpVector, r.NA_Integer),
        }
        for script in sorted(Path(__file__).with_name("scripts").glob("*.R")):
            r.baseenv["source"](str(script))

    def to_r(self, value: Any) -> Any:
        r = self.r
        if value is None:
            return r.NULL
        if value["type"] in ("list", "frame"):
            items = r.ListSexpVector([self.to_r(item) for item in value["values"]])
            items = r.baseenv["names<-"](items, r.StrSexpVector(value["names"]))
            return r.baseenv["list2DF"](items) if value["type"] == "frame" else items
        make, missing = self.vectors[value["type"]]
        vector = make([missing if item is None else item for item in value["values"]])
        if value["type"] == "factor":
            vector.do_slot_assign("levels", r.StrSexpVector(value["levels"]))
            vector.rclass = r.StrSexpVector(["ordered", "factor"][not value["ordered"] :])
        if "dim" in value:
            vector.do_slot_assign("dim", r.IntSexpVector(value["dim"]))
        return vector

    def from_r(self, value: Any) -> Any:
        r = self.r
        if value is r.NULL:
            return None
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
        outcome = self.r.globalenv["run_request"](
            request["function"], self.to_r(request["arguments"])
        )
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


def main() -> None:
    # Replies get the real standard output to themselves; what R prints goes to standard error.
    replies = os.fdopen(os.dup(1), "w")
    os.dup2(2, 1)
    try:
        bridge = Bridge()
    except Exception as error:
        print(json.dumps({"error": f"R could not be started: {error!r}"}), file=replies, flush=True)
        return
    print("{}", file=replies, flush=True)
    for line in sys.stdin:
        print(json.dumps(bridge.answer(json.loads(line))), file=replies, flush=True)


if __name__ == "__main__":
    main()
