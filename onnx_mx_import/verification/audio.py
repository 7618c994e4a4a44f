"""Recognises outputs that are audio."""

from __future__ import annotations

import re

import numpy as np

from onnx_mx_import.checkpoint import Port

_SHORTEST = 256


def waveform(port: Port, array: np.ndarray) -> np.ndarray | None:
    """The first waveform of an output that has one long axis, and at most a small batch or two channels beside it."""
    if array.dtype.kind != "f" or max(array.shape, default=0) < _SHORTEST or array.size == 0:
        return None
    axis = int(np.argmax(array.shape))
    others = array.shape[:axis] + array.shape[axis + 1 :]
    # A classifier's scores also have one long axis, but it is fixed, and has no channel axis beside it.
    grows = isinstance(port.shape[axis], str)
    fixed_audio = re.search("audio|wav", port.name.lower()) or (array.ndim == 3 and array.shape[axis] >= 4096)
    if (grows or fixed_audio) and all(size <= 2 for size in others[1:]) and (axis > 0 or array.ndim == 1):
        return np.moveaxis(array, axis, -1).reshape(-1, array.shape[axis])[0]
    return None
