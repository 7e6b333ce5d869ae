"""Starting the worker and talking to it."""

import json
import math
import os
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor, wait
from contextlib import suppress
from pathlib import Path
from typing import Any, Self

from r_reference.messages import decode_result, encode_request

PYTHON_VARIABLE = "PYRFA_R_PYTHON"
_START_SECONDS = 120


class RError(RuntimeError):
    """R could not be started, or stopped with an error."""


class NoR(RError):
    """`part` is what is lacking: "python", "rpy2" or "R"."""

    def __init__(self, part: str, message: str) -> None:
        super().__init__(f"{message} Run `pyrfa doctor` for help.")
        self.part, self.cause = part, message


class MissingPackage(RError):
    """R does not find a package, or not in the version needed."""

    def __init__(self, package: str) -> None:
        super().__init__(f"R does not find the package {package}. Run `pyrfa doctor` for help.")
        self.package = package


class RWorker:
    """One R process. `python` must have rpy2; the default is $PYRFA_R_PYTHON, then this one.

    A call that takes more than `timeout` seconds, or is interrupted, ends the process.
    """

    def __init__(self, python: str | None = None, timeout: float | None = None) -> None:
        interpreter = Path(python or os.environ.get(PYTHON_VARIABLE, sys.executable)).absolute()
        if not interpreter.exists():
            raise NoR("python", f"There is no Python at {interpreter}.")
        # In a conda environment, rpy2 must find the R that stands beside it.
        path = os.pathsep.join([str(interpreter.parent), os.environ.get("PATH", "")])
        self.timeout, self._talker = timeout, ThreadPoolExecutor(1)
        self._process = subprocess.Popen(
            [interpreter, "-P", Path(__file__).with_name("worker.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            text=True,
            env=os.environ | {"PATH": path, "LANGUAGE": "en"},
            start_new_session=True,  # so that R's own children can be ended with it
        )
        self.versions = self._exchange(None, _START_SECONDS)

    def _talk(self, request: str | None) -> str:
        assert self._process.stdout is not None
        with suppress(BrokenPipeError):
            if request is not None:
                print(request, file=self._process.stdin, flush=True)
        return self._process.stdout.readline()

    def _await_line(self, request: str | None, timeout: float | None) -> str:
        """Empty if R has died. Its forked children may still hold the pipe open, so that is no sign."""
        talk, deadline = (
            self._talker.submit(self._talk, request),
            time.monotonic() + (timeout or math.inf),
        )
        while not wait([talk], 0.1).done:
            if self._process.poll() is not None:
                return talk.result() if wait([talk], 0.5).done else ""
            if time.monotonic() > deadline:
                raise TimeoutError
        return talk.result()

    def _exchange(self, request: str | None, timeout: float | None) -> dict[str, Any]:
        if self._process.returncode is not None:
            raise RError("The R worker has ended.")
        try:
            line = self._await_line(request, timeout)
            if not line:
                raise RError(
                    f"R crashed or quit: its process ended with status {self._process.wait()}."
                )
            reply = json.loads(line)
            if "lacking" in reply:
                raise NoR(reply["lacking"], reply["error"])
        except TimeoutError:
            self.close()
            raise RError(f"R did not finish within {timeout:g} seconds, and was stopped.") from None
        except BaseException:
            self.close()
            raise
        if "missing" in reply:
            raise MissingPackage(reply["missing"])
        if "error" in reply:
            raise RError(f"R stopped with an error: {reply['error']}")
        return reply

    def send(self, request: str) -> dict[str, Any]:
        """The reply as JSON can hold it: `result`, R's `warnings`, `versions` and `seconds`."""
        return self._exchange(request, self.timeout)

    def call(self, function: str, **arguments: Any) -> Any:
        """Run a function of `scripts/` and return its result as plain numbers and frames."""
        return decode_result(self.send(encode_request(function, arguments, True))["result"])

    def close(self) -> None:
        if self._process.stdout is None or self._process.stdout.closed:
            return
        if sys.platform != "win32":
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(self._process.pid, signal.SIGKILL)
        self._process.kill()
        self._talker.shutdown()
        with suppress(BrokenPipeError):
            self._process.__exit__(None, None, None)
        self._process.wait()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()
