"""The operators of a body that NumPy does on rows, between two of MXNet's stages."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from onnx_mx_import.passes.windows.layers import BLOCK
from onnx_mx_import.passes.windows.marks import LAYOUT_COPY, PRODUCT, TO_PLANES, TO_ROWS, ZEROS

from ..graph import Entry, Operator, numbers, operators_behind, redirect
from .turning import AXES


def is_free_turn(operator: Operator, mark: str) -> bool:
    return mark in operator.attrs and not int(operator.attrs[mark]) % BLOCK


def prefer_rows(outputs: Sequence[Entry]) -> list[Entry]:
    """For a body whose planes lie in memory as rows. Gives the outputs.

    MXNet would transpose both factors of a product and its result, and it is slow to join such planes in time.
    """
    turned: dict[Entry, Entry] = {}

    def to_rows(planes: Entry) -> Entry:
        if TO_PLANES in planes.source.attrs:
            return planes.source.inputs[0]
        return turned.setdefault(planes, Entry(Operator("transpose", "", _turn(TO_ROWS), [planes])))

    outputs = redirect(outputs, lambda x: x.source.inputs[0] if LAYOUT_COPY in x.source.attrs else x)
    for x in operators_behind(outputs):
        if PRODUCT in x.attrs or ZEROS in x.attrs:
            signals = x.inputs if PRODUCT in x.attrs else [x.inputs[bool(numbers(x.attrs[ZEROS])[0])]]
            on_rows = Operator(x.op, x.name, x.attrs, list(map(to_rows, signals)))
            x.op, x.attrs, x.inputs = "transpose", _turn(TO_PLANES), [Entry(on_rows)]
    return redirect(outputs, lambda x: to_rows(x.source.inputs[0]) if is_free_turn(x.source, TO_ROWS) else x)


def _turn(mark: str) -> dict[str, str]:
    return {"axes": str(AXES[mark]), mark: str(BLOCK)}


def works_on_rows(operator: Operator) -> bool:
    return operator.op in ("Reshape", "slice_axis") or PRODUCT in operator.attrs or ZEROS in operator.attrs


def compute_on_rows(operator: Operator, inputs: Sequence[np.ndarray], out: np.ndarray | None) -> np.ndarray:
    """Rows are (1, 1, time, channels). The result is a view of the input, or lies in `out` if given."""
    attrs, rows = operator.attrs, inputs[0]
    if PRODUCT in attrs:
        with np.errstate(all="ignore"):
            return np.multiply(rows, inputs[1], out=out)
    if ZEROS in attrs:
        before, after = (np.zeros((1, 1, width, rows.shape[3]), rows.dtype) for width in numbers(attrs[ZEROS]))
        return np.concatenate([before, rows, after], axis=2, out=out)
    if operator.op == "Reshape":
        return rows.reshape(1, 1, -1, numbers(attrs["shape"])[-1])
    kept = slice(*(None if attrs.get(key, "None") == "None" else int(attrs[key]) for key in ("begin", "end")))
    cropped = rows[:, :, kept] if attrs["axis"] == "2" else rows[..., kept]
    if not cropped.size:
        raise ValueError(f"A signal is too short to crop, at {operator.name}.")
    return cropped
