"""Replaces files that belong together, so that old and new ones are never seen side by side."""

from __future__ import annotations

import errno
import os
import secrets
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import BinaryIO


def replace_together(writers: Mapping[Path, Callable[[BinaryIO], object]]) -> None:
    """Writes each file under a temporary name, then moves all old files away before any new one moves in.

    An error or Ctrl-C puts the old files back. A kill during the few renames leaves a file missing, which no loader
    overlooks; the old files are then beside it, with the suffix .old.
    """
    stem = f".onnx2mx-{secrets.token_hex(4)}"
    new = {path: path.with_name(f"{stem}{path.suffix}.new") for path in writers}
    old = {path: path.with_name(f"{stem}{path.suffix}.old") for path in writers}
    try:
        for path, write in writers.items():
            if path.is_dir():
                raise IsADirectoryError(errno.EISDIR, os.strerror(errno.EISDIR), str(path))
            with new[path].open("xb") as stream:
                write(stream)
                stream.flush()
                os.fsync(stream.fileno())  # a full disk may only show here
        _swap(new, old)
    finally:
        for temporary in new.values():
            temporary.unlink(missing_ok=True)


def _swap(new: Mapping[Path, Path], old: Mapping[Path, Path]) -> None:
    try:
        for path in filter(os.path.lexists, old):
            os.replace(path, old[path])
        for path in new:
            os.replace(new[path], path)
    except BaseException:
        # The folder says how far it got; a variable could be one step behind when Ctrl-C lands.
        for path in new:
            if not new[path].exists():
                path.unlink()
        for path in old:
            if os.path.lexists(old[path]):
                os.replace(old[path], path)
        raise
    for backup in old.values():
        backup.unlink(missing_ok=True)
