"""The file: a zip of model.json and NumPy arrays, none of them pickled."""

import json
import zipfile
import zlib
from importlib import metadata
from typing import Any

import numpy as np

from pyrfa.parallel import serial_blas
from pyrfa.saving import FilePath, replacing
from pyrfa.storage.states import restore, state_of
from pyrfa.storage.values import Encoder, decode

FORMAT, VERSION = "pyrfa model", 1
_CONTENTS = "model.json"


def save(fit: Any, path: FilePath) -> None:
    (kind, state), encode = state_of(fit), Encoder()
    contents = {
        "format": FORMAT,
        "version": VERSION,
        "written by": metadata.version("pyrfa-forests"),
    }
    contents |= {"kind": kind, "state": encode(state)}
    with replacing(path) as draft, zipfile.ZipFile(draft, "w") as archive:
        archive.writestr(_CONTENTS, json.dumps(contents))
        for name, array in encode.arrays.items():
            with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                np.save(member, array, allow_pickle=False)


def _read(archive: zipfile.ZipFile) -> tuple[dict[str, Any], dict[str, np.ndarray]]:
    contents = json.loads(archive.read(_CONTENTS))
    if contents["format"] != FORMAT:
        raise KeyError(FORMAT)
    names = [
        name for name in archive.namelist() if name != _CONTENTS and contents["version"] <= VERSION
    ]
    return contents, {
        n.removesuffix(".npy"): np.load(archive.open(n), allow_pickle=False) for n in names
    }


def load(path: FilePath) -> Any:
    """A forest or tree that `save` wrote, with this or an earlier release."""
    try:
        with zipfile.ZipFile(path) as archive:
            contents, arrays = _read(archive)
        state = decode(contents["state"], arrays) if contents["version"] <= VERSION else None
    except (zipfile.BadZipFile, zlib.error, EOFError, KeyError, ValueError, TypeError) as error:
        raise ValueError(f"{path} is not a pyrfa model, or it is cut short or damaged.") from error
    if state is None:
        raise ValueError(
            f"{path} was saved by a newer pyrfa, in format {contents['version']}. "
            f"This one reads up to format {VERSION}; upgrade it."
        )
    with serial_blas():
        return restore(contents["kind"], state)
