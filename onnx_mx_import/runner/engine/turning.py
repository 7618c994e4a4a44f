"""Turns a body from (channels, time, lanes) to (channels, 1, time), where one window alone fills oneDNN's kernels."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import numpy as np

from onnx_mx_import.passes.windows.layers import BLOCK
from onnx_mx_import.passes.windows.marks import BORDER, PRODUCT, TO_PLANES, TO_ROWS, ZEROS

from .graph import Entry, Operator, numbers, operators_behind, redirect

# The kernels that work on blocks of channels fall back to a slow one where they would pad by more than this.
NATIVE_PAD = 3
TO_PLANES_AXES, TO_ROWS_AXES = "(0, 3, 1, 2)", "(0, 2, 3, 1)"


def turn_weight(array: np.ndarray) -> np.ndarray:
    return array.swapaxes(2, 3) if array.ndim == 4 else array


def turn_body(outputs: Sequence[Entry]) -> list[Entry]:
    """Gives the outputs."""
    # The body broadcasts only to give each lane its border of zeros.
    outputs = redirect(outputs, lambda x: x.source.inputs[0] if x.source.op == "broadcast_like" else x)
    rows: set[Operator] = set()
    for x in operators_behind(outputs):
        reads_rows = not x.inputs or x.inputs[0].source in rows
        if reads_rows if x.op != "transpose" else not reads_rows:
            rows.update([x] if x.op in ("null", "transpose", "Reshape", "slice_axis") else ())
        x.attrs = dict(x.attrs)
        if x.op == "transpose":
            x.attrs["axes"] = TO_PLANES_AXES if reads_rows else TO_ROWS_AXES
        elif x.op == "Convolution":
            x.attrs |= {
                key: str(numbers(x.attrs[key])[::-1]) for key in ("kernel", "stride", "dilate", "pad") if key in x.attrs
            }
        elif x.op == "slice" and x.attrs["begin"].count(",") == 2:
            x.attrs |= {key: x.attrs[key].replace("None", "None, None", 1) for key in ("begin", "end")}
        elif x.op in ("Concat", "take"):
            x.attrs |= {key: "3" for key in ("dim", "axis") if x.attrs.get(key) == "2"}
    return outputs


def has_borders(outputs: Sequence[Entry]) -> bool:
    return any(map(_border, operators_behind(outputs)))


def pad_with_zeros(outputs: Sequence[Entry]) -> None:
    """Whatever a window is padded with, it is wrong there, but for the signal's own ends. Zeros cost least."""
    for conv in operators_behind(outputs):
        if width := _border(conv):
            conv.inputs[0], conv.attrs["pad"] = conv.inputs[0].source.inputs[1], f"(0, {width})"


def _border(conv: Operator) -> int:
    return int(conv.inputs[0].source.attrs.get(BORDER, 0)) if conv.op == "Convolution" else 0


def spell_out_pads(
    outputs: Sequence[Entry],
    shape_of: Callable[[Entry], Sequence[int]],
    zeros: Callable[[int, int], Entry],
    pads_freely: bool,
) -> None:
    """Joins zeros to the signal where oneDNN would pad slowly."""
    for conv in operators_behind(outputs):
        width, stride = (numbers(conv.attrs.get(key, "0"))[-1] for key in ("pad", "stride"))
        if conv.op == "Convolution" and width > (NATIVE_PAD if stride == 1 else 0):
            filters, channels, *_ = shape_of(conv.inputs[1])
            groups = int(conv.attrs.get("num_group", 1))
            if not (pads_freely and min(filters, channels) >= BLOCK):
                border = zeros(channels * groups, width)
                joined = Operator("Concat", "", {"dim": "3", "num_args": "3"}, [border, conv.inputs[0], border])
                conv.inputs[0], conv.attrs["pad"] = Entry(joined), "(0, 0)"


def prefer_rows(outputs: Sequence[Entry]) -> list[Entry]:
    """For a body whose planes lie in memory as rows, so that a change between the two is free. Gives the outputs.

    MXNet would transpose both factors of a product and its result, and it is slow to join rows in time.
    """

    def to_rows(planes: Entry) -> Entry:
        if TO_PLANES in planes.source.attrs:
            return planes.source.inputs[0]
        return turned.setdefault(
            planes, Entry(Operator("transpose", "", {"axes": TO_ROWS_AXES, TO_ROWS: "1"}, [planes]))
        )

    # These filters only give planes the convolutions' layout.
    outputs = redirect(
        outputs, lambda x: x.source.inputs[0] if x.source.op == "Convolution" and TO_PLANES in x.source.attrs else x
    )
    turned: dict[Entry, Entry] = {}
    for x in operators_behind(outputs):
        if TO_ROWS in x.attrs:
            turned[x.inputs[0]] = Entry(x)
        elif PRODUCT in x.attrs or ZEROS in x.attrs:
            signals = x.inputs if PRODUCT in x.attrs else [x.inputs[bool(numbers(x.attrs[ZEROS])[0])]]
            in_rows = Operator(x.op, x.name, x.attrs, list(map(to_rows, signals)))
            x.op, x.attrs, x.inputs = "transpose", {"axes": TO_PLANES_AXES, TO_PLANES: "1"}, [Entry(in_rows)]
    return redirect(outputs, lambda x: to_rows(x.source.inputs[0]) if TO_ROWS in x.source.attrs else x)
