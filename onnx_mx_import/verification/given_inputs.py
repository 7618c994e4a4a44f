"""The user's own inputs."""

from __future__ import annotations

import os
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnx_mx_import.verification.reference import Feed
from op_translations.core.errors import UsageError

InputSource = Feed | str | os.PathLike
Inputs = InputSource | Sequence[InputSource]


def given_inputs(inputs: Inputs) -> list[Feed]:
    sources: Sequence[Any] = inputs if isinstance(inputs, list | tuple) else [inputs]
    if not sources or not all(isinstance(source, Mapping | str | os.PathLike) for source in sources):
        raise UsageError("`inputs` is a dict of arrays by input name, the path of an .npz file, or a list of these.")
    return [source if isinstance(source, Mapping) else _read_npz(source) for source in sources]


def _read_npz(path: str | os.PathLike) -> Feed:
    try:
        with np.lib.npyio.NpzFile(os.fspath(path), allow_pickle=False) as archive:  # type: ignore[arg-type]
            return {name: np.asarray(archive[name]) for name in archive.files}
    except (OSError, ValueError, EOFError, zipfile.BadZipFile, zlib.error) as error:
        raise UsageError(
            f"Cannot read inputs from {os.fspath(path)!r}: {error}. "
            "Write the file with numpy.savez(path, **{input name: array})."
        ) from error
