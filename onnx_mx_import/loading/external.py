"""Weights that lie in files beside the model."""

from __future__ import annotations

import os
from pathlib import Path

import numpy as np
import onnx

from op_translations.core.errors import InvalidModelError

_LFS_POINTER = b"version https://git-lfs"


class ExternalData:
    """Reads the files that a model names, and none outside its folder."""

    def __init__(self, model_path: Path | None) -> None:
        self.model_path = model_path and model_path.absolute()
        self.files: dict[str, Path] = {}  # the real path of each location met so far

    def read(self, tensor: onnx.TensorProto, size: int) -> np.ndarray:
        """The `size` bytes of an external tensor."""
        entries = {entry.key: entry.value for entry in tensor.external_data}
        location = entries.get("location", "")
        where = f"External data file {location!r} of tensor {tensor.name!r}"
        try:
            offset, length = int(entries.get("offset", 0)), int(entries.get("length", size))
        except ValueError:
            offset = length = -1
        # Some writers put 0 for a length that they do not know.
        if offset < 0 or length not in (0, size):
            raise InvalidModelError(
                f"{where} has an offset or length that does not fit the tensor's {size} bytes. Export the model again."
            )
        try:
            if location not in self.files:
                self.files[location] = self._locate(location, where)
            return _read_range(self.files[location], offset, size, where)
        except OSError as error:
            raise InvalidModelError(f"{where} cannot be read: {error.strerror}. Check its permissions.") from error

    def _locate(self, location: str, where: str) -> Path:
        if self.model_path is None:
            raise InvalidModelError(
                f"{where} is not loaded, and the model came without a path to find it by. "
                "Pass the model's path, or load it with onnx.load(path)."
            )
        if not isinstance(location, str) or not location or "\0" in location:
            raise InvalidModelError(f"{where} is not a file name. Export the model again.")
        folder = self.model_path.parent
        target = Path(os.path.realpath(folder / location))
        climbs = os.path.isabs(location) or Path(os.path.normpath(location)).parts[:1] == ("..",)
        if climbs or not any(target.is_relative_to(home) for home in _homes(self.model_path)):
            raise InvalidModelError(
                f"{where} lies outside the model's folder, so it is not read. "
                "Copy the data beside the model, and name it by a relative path."
            )
        if not target.is_file():
            raise InvalidModelError(f"{where} is missing. Put it in {str(folder)!r}, beside the model.")
        return target


def _homes(model_path: Path) -> list[Path]:
    """The folders that count as the model's own: where it lies, and where it leads if it is a link."""
    folder = model_path.parent.resolve()
    if not model_path.is_symlink():
        return [folder]
    # A Hugging Face cache links CACHE/REPO/snapshots/... to CACHE/REPO/blobs, and some of those on to CACHE/blobs.
    repos = [parent.parent for parent in folder.parents if parent.name == "snapshots"]
    stores = [root / "blobs" for repo in repos for root in (repo, repo.parent)]
    return [folder, *stores, *_homes(folder / model_path.readlink())]


def _read_range(path: Path, offset: int, size: int, where: str) -> np.ndarray:
    available = path.stat().st_size
    with path.open("rb") as stream:
        if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
            raise InvalidModelError(f"{where} is a Git LFS pointer, not the data. Fetch it with `git lfs pull`.")
        if offset + size > available:
            raise InvalidModelError(
                f"{where} is too short: it has {available} bytes and the tensor ends at byte {offset + size}. "
                "Download or export it again."
            )
        stream.seek(offset)
        return np.fromfile(stream, np.uint8, size)
