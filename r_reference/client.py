"""Starting the worker and talking to it."""

import json
import os
import subprocess
import sys
from pathlib import Path
from typing import Any, Self

from r_reference.messages import decode_result, encode_request

PYTHON_VARIABLE = "PYRFA_R_PYTHON"


class RError(RuntimeError):
    """R could not be started, or stopped with an error."""


class MissingPackage(RError):
    """R does not find a package, or not in the version needed."""

    def __init__(self, package: str) -> None:
        super().__init__(f"R does not find the package {package}.")
        self.package = package


class RWorker:
    """One R process. `python` must have rpy2; the default is $PYRFA_R_PYTHON, then this one."""

    def __init__(self, python: str | None = None) -> None:
        interpreter = Path(python or os.environ.get(PYTHON_VARIABLE, sys.executable)).absolute()
        if not interpreter.exists():
            raise RError(f"There is no Python at {interpreter}; `make parity` builds one with R.")
        # In a conda environment, rpy2 must find the R that stands beside it.
        path = os.pathsep.join([str(interpreter.parent), os.environ.get("PATH", "")])
        self._process = subprocess.Popen(
            [interpreter, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PATH": path, "LANGUAGE": "en"},
        )
        try:
            self._receive()
        except BaseException:
            self.close()
            raise

    def _receive(self) -> dict[str, Any]:
        assert self._process.stdout is not None
        line = self._process.stdout.readline()
        if not line:
            raise RError(f"The R worker ended with status {self._process.wait()}.")
        reply = json.loads(line)
        if "missing" in reply:
            raise MissingPackage(reply["missing"])
        if "error" in reply:
            raise RError(reply["error"])
        return reply

    def send(self, request: str) -> dict[str, Any]:
        """The reply as JSON can hold it: `result`, R's `warnings`, `versions` and `seconds`."""
        print(request, file=self._process.stdin, flush=True)
        return self._receive()

    def call(self, function: str, **arguments: Any) -> Any:
        """Run a function of `scripts/` and return its result as plain numbers."""
        return decode_result(self.send(encode_request(function, arguments))["result"])

    def close(self) -> None:
        self._process.kill()
        self._process.communicate()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
