"""One call of a ported function."""

import hashlib
from dataclasses import dataclass
from typing import Any

import pandas as pd

from pyrfa import ports

FUNCTIONS = ("rfa", "ctree", "cforest", "pmtree", "pmforest", "trafotree", "traforest")


@dataclass(frozen=True)
class Call:
    """`data` is labelled by position. `arguments` are the port's, without any seed."""

    function: str
    formula: str
    data: pd.DataFrame
    arguments: dict[str, Any]

    def fit(self, **changes: Any) -> Any:
        """With R's quirks, unless `changes` says otherwise."""
        arguments = {"r_quirks": True} | self.arguments | changes
        return getattr(ports, self.function)(self.formula, self.data, **arguments)

    def checksum(self) -> str:
        return hashlib.sha256(
            self.data.to_csv(index=False, lineterminator="\n").encode()
        ).hexdigest()
