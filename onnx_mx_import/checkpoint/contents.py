"""What a conversion produces."""

from __future__ import annotations

import json
import os
from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np

from op_translations.core.errors import CheckpointError

# The graph attribute of the symbol file that holds the Signature.
SIGNATURE_ATTRIBUTE = "onnx_signature"
_SIGNATURE_FORMAT = 1


@dataclass(frozen=True)
class Port:
    """An input or output as ONNX sees it."""

    name: str
    dtype: str  # a NumPy name, such as "float32" or "bool"
    shape: tuple[int | str, ...]  # a string is a dynamic dim: its name, or an expression for people to read
    # An input's variable in the symbol: its name, unless MXNet cannot take that. Empty for an output, and for an
    # input that has a fixed dim of 0, which the symbol leaves out.
    variable: str = ""


@dataclass(frozen=True)
class Signature:
    """What a caller needs to know beyond the symbol. It travels inside the symbol file."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    dynamic_cause: str = ""  # the node that makes a shape depend on data; such a checkpoint needs SymbolBlock
    random: bool = False
    constants: tuple[str, ...] = ()  # the parameters that training must leave alone

    def to_json(self) -> str:
        return json.dumps({"format": _SIGNATURE_FORMAT, **asdict(self)}, separators=(",", ":"))

    @classmethod
    def from_json(cls, text: str) -> Signature:
        try:
            fields = json.loads(text)
            version = fields.pop("format")
            if version != _SIGNATURE_FORMAT:
                raise CheckpointError(
                    f"The checkpoint's signature has format {version!r}, and this version reads {_SIGNATURE_FORMAT}. "
                    "Upgrade onnx-mx-import, or convert the model again."
                )
            for key in ("inputs", "outputs"):
                fields[key] = [Port(**_with_tuples(port)) for port in fields[key]]
            return cls(**_with_tuples(fields))
        except (ValueError, TypeError, KeyError, AttributeError) as error:
            raise CheckpointError("The checkpoint's signature is damaged. Convert the model again.") from error


def _with_tuples(fields: dict) -> dict:
    return {key: tuple(value) if isinstance(value, list) else value for key, value in fields.items()}


@dataclass
class Checkpoint:
    symbol_json: str
    arg_params: dict[str, np.ndarray]  # of rank 1 or more; may be read-only or strided views
    aux_params: dict[str, np.ndarray]
    signature: Signature

    def save(self, prefix: str | os.PathLike) -> tuple[Path, Path]:
        """Writes PREFIX-symbol.json and PREFIX-0000.params, and returns their paths."""
        from onnx_mx_import.checkpoint.files import save_checkpoint  # that module imports this one

        return save_checkpoint(self, prefix)
