"""Checks a run's inputs against the model's."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from onnx_mx_import.checkpoint import Port
from op_translations.core.emitter import MAX_ELEMENTS
from op_translations.core.errors import UsageError


def check_feeds(ports: Sequence[Port], inputs: Mapping[str, Any]) -> dict[str, np.ndarray]:
    names = [port.name for port in ports]
    if not isinstance(inputs, Mapping):
        raise UsageError(f"Pass the inputs as a dict with the keys {names}.")
    if unknown := [name for name in inputs if name not in names]:
        raise UsageError(f"The model has no input {unknown[0]!r}. Its inputs are {names}.")
    if missing := [name for name in names if name not in inputs]:
        raise UsageError(f"The input {missing[0]!r} is missing. The model's inputs are {names}.")
    return {port.name: _check(port, inputs[port.name]) for port in ports}


def _check(port: Port, value: Any) -> np.ndarray:
    try:
        array = np.asarray(value)
    except (ValueError, TypeError) as error:
        raise UsageError(f"The input {port.name!r} is not an array: {error}") from None
    if array.dtype.name != port.dtype:
        raise UsageError(
            f"The input {port.name!r} must have the dtype {port.dtype}, not {array.dtype}. "
            f"Pass np.asarray(value, {port.dtype!r})."
        )
    if array.ndim != len(port.shape):
        raise UsageError(
            f"The input {port.name!r} must have rank {len(port.shape)}, as in {port.shape}, not {array.shape}."
        )
    if any(isinstance(dim, int) and dim != size for dim, size in zip(port.shape, array.shape)):
        raise UsageError(f"The input {port.name!r} must have the shape {port.shape}, not {array.shape}.")
    if array.size > MAX_ELEMENTS:
        raise UsageError(f"The input {port.name!r} is past MXNet's limit of 2^31 elements. Run it in parts.")
    return array.astype(port.dtype, order="C", copy=False)
