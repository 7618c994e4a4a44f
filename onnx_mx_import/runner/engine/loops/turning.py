"""Turns a body from (channels, time, lanes) to (channels, 1, time), where one window alone fills oneDNN's kernels."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_mx_import.passes.windows.marks import TO_PLANES, TO_ROWS

from ..graph import Entry, numbers, operators_behind, redirect

AXES = {TO_PLANES: (0, 3, 1, 2), TO_ROWS: (0, 2, 3, 1)}


def turn_weight(array: np.ndarray) -> np.ndarray:
    return array.swapaxes(2, 3) if array.ndim == 4 else array


def turn_body(outputs: Sequence[Entry]) -> list[Entry]:
    """Gives the outputs."""
    # The body broadcasts only to give each lane its border of zeros.
    outputs = redirect(outputs, lambda x: x.source.inputs[0] if x.source.op == "broadcast_like" else x)
    for x in operators_behind(outputs):
        changes: dict[str, str] = {}
        if x.op == "transpose":
            changes = {"axes": str(AXES[TO_PLANES if TO_PLANES in x.attrs else TO_ROWS])}
        elif x.op == "Convolution":
            pairs = x.attrs.keys() & {"kernel", "stride", "dilate", "pad"}
            changes = {key: str(numbers(x.attrs[key])[::-1]) for key in pairs}
        elif x.op == "slice" and x.attrs["begin"].count(",") == 2:
            changes = {key: x.attrs[key].replace("None", "None, None", 1) for key in ("begin", "end")}
        elif x.op in ("Concat", "take"):
            changes = {key: "3" for key in ("dim", "axis") if x.attrs.get(key) == "2"}
        x.attrs = x.attrs | changes  # the old ones belong to the loop
    return outputs
