"""From a path or a file object to a ModelProto, or to a message that says what the file is instead."""

from __future__ import annotations

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import IO

import onnx
from google.protobuf.message import DecodeError

from onnx_mx_import.loading.external import ExternalData
from onnx_mx_import.loading.nesting import too_deep
from op_translations.core.errors import InvalidModelError, UsageError

ProtoSource = str | os.PathLike | IO[bytes] | onnx.ModelProto

_PROTOBUF_LIMIT = 2**31
_HEAD_BYTES = 64
_EXPORT = "Export the model to ONNX first"
_OTHER_FORMATS = [
    (rb"\Z", "empty. Download or export it again"),
    (rb"version https://git-lfs", "a Git LFS pointer, not the model. Fetch the model with `git lfs pull`"),
    (
        rb"PK\x03\x04",
        "a zip archive or a PyTorch checkpoint. Unpack the archive, or export the model with torch.onnx.export",
    ),
    (rb"\x80[\x02-\x05]", "a pickle, such as a PyTorch checkpoint. Export the model with torch.onnx.export"),
    (rb"\x1f\x8b", "a gzip archive. Unpack it first"),
    (rb"\x89HDF", f"an HDF5 file, such as a Keras model. {_EXPORT}"),
    (rb"GGUF", f"a GGUF file. {_EXPORT}"),
    (rb"....TFL3", f"a TensorFlow Lite model. {_EXPORT}"),
    (rb"....ORTM", "in onnxruntime's own format. Use the .onnx file that it was made from"),
    (rb'....\0\0\0\0\{"', f"a safetensors file, which holds weights only. {_EXPORT}"),
    (rb"\x12\x01\0\0\0\0\0\0", "an MXNet parameter file. Give the ONNX model instead"),
    (rb"(?i)\s*<(!doctype|html)", "a web page. Download the file itself, not the page that shows it"),
    (rb"[ -~\s]+\Z", "text, and only binary ONNX is read. For a model in a text format, save it again with onnx.save"),
]


@dataclass(frozen=True)
class ModelFile:
    """A parsed model whose external data is not read yet."""

    proto: onnx.ModelProto
    external: ExternalData


def open_model(source: ProtoSource | ModelFile) -> ModelFile:
    if isinstance(source, ModelFile):
        return source
    if isinstance(source, onnx.ModelProto):
        if not source.HasField("graph"):
            raise InvalidModelError("The ModelProto has no graph. Load a model into it, or pass the file's path.")
        return ModelFile(source, ExternalData(None))
    try:
        if isinstance(source, str | os.PathLike):
            return _open_path(Path(source))
        if hasattr(source, "read"):
            return _open_stream(source)
    except OSError as error:
        raise InvalidModelError(f"Cannot read the model: {error}. Check the path and its permissions.") from error
    raise UsageError(
        f"A model is a path, a binary file object or an onnx.ModelProto, not {type(source).__name__}. "
        "Wrap bytes in io.BytesIO."
    )


def _open_path(path: Path) -> ModelFile:
    label = repr(str(path))
    if not path.exists():
        raise InvalidModelError(f"{label} does not exist. Check the path.")
    if not path.is_file():
        kind = "a folder" if path.is_dir() else "not a regular file"
        raise InvalidModelError(f"{label} is {kind}. Give the path of the ONNX file.")
    with path.open("rb") as stream:
        if path.stat().st_size >= _PROTOBUF_LIMIT:
            cause = "larger than 2 GB, which no ONNX file can be. Export the model with external data"
            raise _not_a_model(label, stream.read(_HEAD_BYTES), cause)
        return ModelFile(_parse(stream.read(), label), ExternalData(path))


def _open_stream(stream: IO[bytes]) -> ModelFile:
    try:
        data = stream.read()
    except ValueError as error:  # closed, or open as text
        raise UsageError(f"Cannot read the file object: {error}. Open it with mode 'rb'.") from error
    if isinstance(data, str):
        raise UsageError("The file object is open as text. Open it with mode 'rb'.")
    name = getattr(stream, "name", None)
    if isinstance(name, str) and os.path.isfile(name):
        return ModelFile(_parse(data, repr(name)), ExternalData(Path(name)))
    return ModelFile(_parse(data, "The file object"), ExternalData(None))


def _parse(data: bytes, label: str) -> onnx.ModelProto:
    proto = onnx.ModelProto()
    try:
        proto.ParseFromString(data)
    except (DecodeError, UnicodeDecodeError) as error:
        if "depth" in str(error).lower():
            raise too_deep() from error
        cause = "truncated or damaged, or not an ONNX model. Download or export it again"
        raise _not_a_model(label, data, cause) from error
    if not proto.HasField("graph"):
        raise _not_a_model(label, data, "truncated or not an ONNX model: it has no graph. Download or export it again")
    return proto


def _not_a_model(label: str, data: bytes, otherwise: str) -> InvalidModelError:
    head = data[:_HEAD_BYTES]
    cause = next((cause for pattern, cause in _OTHER_FORMATS if re.match(pattern, head, re.DOTALL)), otherwise)
    return InvalidModelError(f"{label} is {cause}.")
