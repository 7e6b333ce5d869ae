"""Writing files whole or not at all, and the `save` method of every fit."""

import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from secrets import token_hex

FilePath = str | os.PathLike[str]


@contextmanager
def replacing(path: FilePath) -> Iterator[Path]:
    """A path to write to, which takes the place of `path` only if nothing goes wrong."""
    target = Path(path).resolve()
    if not target.parent.is_dir():
        raise FileNotFoundError(f"There is no folder {target.parent} to write {target.name} in.")
    if target.is_dir():
        raise IsADirectoryError(f"{target} is a folder; give a file's name.")
    draft = target.with_name(f".{token_hex(4)}.{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


def write_text(path: FilePath, text: str) -> None:
    with replacing(path) as draft:
        draft.write_text(text, "utf-8")


class Savable:
    def save(self, path: FilePath) -> None:
        """Write the fit for `pyrfa.load`. The file holds the training rows, with their outcomes."""
        from pyrfa.storage.files import save

        save(self, path)
