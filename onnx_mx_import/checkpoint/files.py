"""Saves a checkpoint as PREFIX-symbol.json and PREFIX-0000.params, and reads it back."""

from __future__ import annotations

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import numpy as np

from onnx_mx_import.checkpoint.contents import SIGNATURE_ATTRIBUTE, Checkpoint, Signature
from onnx_mx_import.checkpoint.params import DTYPES, read_params, write_params
from onnx_mx_import.checkpoint.replace import replace_together
from op_translations.core.errors import CheckpointError

_CONVERT_AGAIN = "Convert the model again."


def checkpoint_paths(prefix: str | os.PathLike, epoch: int = 0) -> tuple[Path, Path]:
    """The symbol file and the parameter file."""
    return Path(f"{os.fspath(prefix)}-symbol.json"), Path(f"{os.fspath(prefix)}-{epoch:04d}.params")


def save_checkpoint(checkpoint: Checkpoint, prefix: str | os.PathLike) -> tuple[Path, Path]:
    """Writes both files, making their folder if need be, and returns their paths. On failure, earlier files stay."""
    symbol_path, params_path = checkpoint_paths(prefix)
    arrays = {f"arg:{name}": array for name, array in checkpoint.arg_params.items()}
    arrays |= {f"aux:{name}": array for name, array in checkpoint.aux_params.items()}
    try:
        symbol_path.parent.mkdir(parents=True, exist_ok=True)
        replace_together(
            {
                params_path: lambda stream: write_params(stream, arrays),
                symbol_path: lambda stream: stream.write(checkpoint.symbol_json.encode()),
            }
        )
    except (OSError, ValueError) as error:
        raise CheckpointError(
            f"Cannot write the checkpoint {os.fspath(prefix)!r}: {_cause(error)}. Earlier files are unchanged. "
            "Choose a prefix in a writable folder with enough free space."
        ) from error
    return symbol_path, params_path


def read_checkpoint(prefix: str | os.PathLike, epoch: int = 0) -> Checkpoint:
    """Reads both files, and checks that the parameters are the ones that the symbol declares."""
    symbol_path, params_path = checkpoint_paths(prefix, epoch)
    with _reading(symbol_path):
        text = symbol_path.read_bytes().decode()
        symbol = json.loads(text, strict=False)  # MXNet leaves control characters in names unescaped
        if SIGNATURE_ATTRIBUTE not in symbol.get("attrs", {}):
            raise CheckpointError(
                f"{str(symbol_path)!r} has no ONNX signature: onnx2mx did not write it, or MXNet saved it again. "
                "Keep the symbol file that onnx2mx wrote and save only the parameters, or run it with MXNet's loaders."
            )
        signature = Signature.from_json(symbol["attrs"][SIGNATURE_ATTRIBUTE][1])
        declared, statistics = _parameter_variables(symbol["nodes"], signature)
    with _reading(params_path), params_path.open("rb") as stream:
        stored = read_params(stream)
    with _reading(symbol_path):
        arrays = _match(stored, declared, f"{str(params_path)!r} does not belong to {str(symbol_path)!r}")
    aux_params = {name: arrays.pop(name) for name in declared if name in statistics or f"aux:{name}" in stored}
    return Checkpoint(text, arrays, aux_params, signature)


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise CheckpointError(f"Cannot read {str(path)!r}: {_cause(error)}. Check the prefix.") from error
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError) as error:
        raise CheckpointError(f"{str(path)!r} is damaged: {error}. {_CONVERT_AGAIN}") from error


def _cause(error: Exception) -> str:
    return getattr(error, "strerror", None) or str(error)


def _parameter_variables(nodes: list[dict], signature: Signature) -> tuple[dict[str, dict], set[str]]:
    """Each parameter's declared attributes, and the names of BatchNorm's statistics among them."""
    inputs = {port.variable for port in signature.inputs}
    declared = {n["name"]: n.get("attrs", {}) for n in nodes if n["op"] == "null" and n["name"] not in inputs}
    statistics = {nodes[entry[0]]["name"] for n in nodes if n["op"] == "BatchNorm" for entry in n["inputs"][3:]}
    return declared, statistics


def _match(stored: dict[str, np.ndarray], declared: dict[str, dict], mismatch: str) -> dict[str, np.ndarray]:
    """The arrays under the symbol's names, however MXNet spelled those when it saved them."""
    shared = len(os.path.commonprefix(list(declared)))
    spellings = [
        {name: f"aux:{name}" if f"aux:{name}" in stored else f"arg:{name}" for name in declared},  # Module, export
        {name: name for name in declared},  # ParameterDict.save
        {name: name[shared:] for name in declared},  # SymbolBlock.save_parameters drops the shared start
    ]
    keys = min(spellings, key=lambda keys: len(stored.keys() ^ keys.values()))
    if odd := sorted(stored.keys() ^ keys.values()):
        raise CheckpointError(f"{mismatch}: only one of them has the parameter {odd[0]!r}. {_CONVERT_AGAIN}")
    arrays = {name: stored[key] for name, key in keys.items()}
    for name, array in arrays.items():
        attributes = declared[name]
        dtype = DTYPES[int(attributes["__dtype__"])]
        shape = tuple(int(dim) for dim in attributes["__shape__"].strip("()[]").split(",") if dim.strip())
        if (array.dtype.name, array.shape) != (dtype, shape):
            raise CheckpointError(
                f"{mismatch}: parameter {name!r} is {array.dtype.name} {array.shape}, not {dtype} {shape}. "
                f"{_CONVERT_AGAIN}"
            )
    return arrays
