"""Where R's results come from.

recorded: from tests/recorded, with no R.
live: from R. Only a package that conda-forge lacks may be replaced by its recording.
record: from R, and saved. extend: the same, for calls that have no recording yet.
"""

import gzip
import hashlib
import json
from collections import Counter
from functools import cached_property
from pathlib import Path

from r_reference import MissingPackage, RWorker, decode_result, encode_request

MODES = ("recorded", "live", "record", "extend")
FOLDER = Path(__file__).parents[1] / "recorded"
NOT_ON_CONDA_FORGE = {"RFA", "RFA 0.1", "RFA 0.2", "model4you", "tram", "trtf"}


class Reference:
    def __init__(self, mode, folder=FOLDER):
        self.mode, self.folder = mode, folder
        self.used = set()

    @cached_property
    def worker(self):
        return RWorker()

    def close(self):
        if "worker" in vars(self):
            vars(self).pop("worker").close()

    def send(self, request, key=None):
        """The reply, and whether it is live or recorded. A `key` stands for the request's content."""
        function = json.loads(request)["function"]
        # The name covers the data and every argument, so a stale recording cannot be used.
        digest = hashlib.sha256((key or request).encode()).hexdigest()[:12]
        path = self.folder / f"{function}-{digest}.json.gz"
        self.used.add(path)
        return self._reply(request, path)

    def call(self, function, arguments):
        """The result, whether it is live or recorded, and the packages' versions."""
        reply, source = self.send(encode_request(function, arguments))
        return decode_result(reply["result"]), source, reply["versions"]

    def _reply(self, request, path):
        if self.mode == "recorded" or (self.mode == "extend" and path.exists()):
            return self._read(path), "recorded"
        try:
            reply = self.worker.send(request)
        except MissingPackage as error:
            if self.mode != "live" or error.package not in NOT_ON_CONDA_FORGE:
                raise
            return self._read(path), "recorded"
        if self.mode != "live":
            del reply["seconds"]
            path.write_bytes(gzip.compress(json.dumps(reply).encode(), mtime=0))
        return reply, "live"

    def _read(self, path):
        if not path.exists():
            raise FileNotFoundError(f"No recording matches this call ({path.name}): `make record`.")
        return json.loads(gzip.decompress(path.read_bytes()))

    def delete_unused(self):
        for path in set(self.folder.glob("*.json.gz")) - self.used:
            path.unlink()


def report(sources, each):
    for source, comparison, versions in sources if each else ():
        packages = ", ".join(f"{name} {version}" for name, version in versions.items())
        yield f"{source:<9}{comparison}  ({packages})"
    counts = Counter(source for source, _, _ in sources)
    if counts:
        yield f"Comparisons with R: {counts['live']} live, {counts['recorded']} recorded"
