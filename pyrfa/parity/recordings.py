"""R's side of a comparison on disk: gzipped JSON with a digest of the request that it answers."""

import gzip
import hashlib
import json
import zlib
from pathlib import Path
from typing import Any

from pyrfa.saving import FilePath, replacing

FORMAT, VERSION = "pyrfa recording", 1


def _digests(request: dict[str, Any], checksum: str) -> dict[str, str]:
    return {
        "data": checksum,
        "analysis": hashlib.sha256(
            json.dumps(request, sort_keys=True, default=_plain).encode()
        ).hexdigest(),
    }


def _plain(value: Any) -> Any:
    return value.tolist() if hasattr(value, "tolist") else list(value)


def write_recording(
    path: FilePath, request: dict[str, Any], checksum: str, reply: dict[str, Any]
) -> None:
    content = {"format": FORMAT, "version": VERSION, **_digests(request, checksum), "reply": reply}
    with replacing(path) as draft:
        draft.write_bytes(gzip.compress(json.dumps(content).encode(), mtime=0))


def read_recording(path: FilePath, request: dict[str, Any], checksum: str) -> dict[str, Any]:
    try:
        content = json.loads(gzip.decompress(Path(path).read_bytes()))
        version = content["version"] if content["format"] == FORMAT else content[FORMAT]
    except (gzip.BadGzipFile, zlib.error, EOFError, ValueError, KeyError, TypeError):
        raise ValueError(f"{path} is not a recording of R, or it is damaged.") from None
    if version > VERSION:
        raise ValueError(
            f"{path} was recorded by a newer pyrfa (format {version}); upgrade to read it."
        )
    for part, digest in _digests(request, checksum).items():
        if content[part] != digest:
            raise ValueError(
                f"The {part} is not the one that {path} was recorded for; record it again."
            )
    return content["reply"]
