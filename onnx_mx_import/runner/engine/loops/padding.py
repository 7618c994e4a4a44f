"""Gives each convolution of a turned body the quickest padding."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

from onnx_mx_import.mxnet_runtime import import_mxnet
from onnx_mx_import.passes.windows.layers import BLOCK, SMALL_BLOCK
from onnx_mx_import.passes.windows.marks import BORDER

from ..graph import Entry, Operator, numbers, operators_behind
from .rows import convolutions_use_rows, fill_like_a_convolution

# The kernels that work on blocks of channels fall back to a slow one where they would pad by more than this.
NATIVE_PAD = 3


def has_borders(outputs: Sequence[Entry]) -> bool:
    """Whether the body pads with mirrored or repeated samples."""
    return any(BORDER in x.attrs for x in operators_behind(outputs))


def pad_with_zeros(outputs: Sequence[Entry]) -> None:
    """Whatever a window is padded with, it is wrong there, but for the signal's own ends. Zeros cost least."""
    for conv in operators_behind(outputs):
        if conv.op == "Convolution" and (width := conv.inputs[0].source.attrs.get(BORDER)):
            own = numbers(conv.attrs.get("pad", "0"))[-1]
            conv.inputs[0], conv.attrs["pad"] = conv.inputs[0].source.inputs[1], f"(0, {own + int(width)})"


def spell_out_pads(outputs: Sequence[Entry], weights: dict[Entry, Any], ctx: Any) -> None:
    """Joins zeros to the signal where oneDNN would pad slowly, and adds them to `weights`."""
    for conv in operators_behind(outputs):
        width, stride = (numbers(conv.attrs.get(key, "0"))[-1] for key in ("pad", "stride"))
        if conv.op != "Convolution" or width <= (NATIVE_PAD if stride == 1 else 0):
            continue
        filters, channels, *_ = weights[conv.inputs[1]].shape
        if convolutions_use_rows() and min(filters, channels) >= BLOCK:
            continue
        channels *= int(conv.attrs.get("num_group", 1))
        border = Entry(Operator("null", ""))
        weights[border] = import_mxnet().nd.zeros((1, channels, 1, width), ctx)
        if not channels % SMALL_BLOCK:
            fill_like_a_convolution(weights[border])
        joined = Operator("Concat", "", {"dim": "3", "num_args": "3"}, [border, conv.inputs[0], border])
        conv.inputs[0], conv.attrs["pad"] = Entry(joined), "(0, 0)"
