"""Turns an ONNX model into an MXNet symbol and parameter dicts."""

import importlib
from typing import Any

from onnx_mx_import.mxnet_runtime import restore_numpy_bool

__version__ = "0.1.0"

# Imported on first use, so that `onnx2mx --help` answers at once.
_HOMES = {
    "onnx_mx_import.api": ("convert", "get_model_metadata", "import_model", "import_to_gluon", "load"),
    "onnx_mx_import.checkpoint": ("Checkpoint",),
    "onnx_mx_import.verification": ("verify",),
    "op_translations.core": ("translates",),
    "op_translations.core.errors": (
        *("Error", "CheckpointError", "InvalidModelError", "RunError", "UnsupportedError", "UsageError"),
    ),
}
__all__ = [name for names in _HOMES.values() for name in names]

restore_numpy_bool()


def __getattr__(name: str) -> Any:
    for module, names in _HOMES.items():
        if name in names:
            return getattr(importlib.import_module(module), name)
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return sorted([*globals(), *__all__])
