"""Recognises a concatenation that pads."""

from __future__ import annotations

from op_translations.core.values import Node, Tensor


def read_padding(concat: Node, x: Tensor, axis: int) -> tuple[int, int, str] | None:
    """(before, after, mode), if the node joins `x` to at most one border on each side."""
    at = concat.inputs.index(x)
    before, after = concat.inputs[:at], concat.inputs[at + 1 :]
    if len(before) > 1 or len(after) > 1:
        return None
    modes = {_mode(border, x, axis, True) for border in before} | {_mode(border, x, axis, False) for border in after}
    widths = [sum(border.shape[axis] for border in side) for side in (before, after)]
    if len(modes) != 1 or (mode := modes.pop()) is None:
        return None
    return (widths[0], widths[1], mode) if isinstance(widths[0], int) and isinstance(widths[1], int) else None


def _mode(border: Tensor, x: Tensor, axis: int, first: bool) -> str | None:
    width, piece = border.shape[axis], border
    if not isinstance(width, int):
        return None
    while piece.node and piece.op in ("broadcast_to", "broadcast_like"):
        piece = piece.node.inputs[0]
    if piece.value is not None:
        return None if piece.is_weight or piece.value.any() else "zero"
    if _is_slice(piece, x, axis, 0 if first else x.shape[axis] - 1, 1):
        return "edge"
    if border.node and border.op == "reverse" and border.node.attrs["axis"] == axis:
        border = border.node.inputs[0]
    elif width > 1:
        return None
    return "reflect" if _is_slice(border, x, axis, 1 if first else x.shape[axis] - 1 - width, width) else None


def _is_slice(piece: Tensor, x: Tensor, axis: int, start: object, length: int) -> bool:
    if piece.node is None or piece.op != "slice_axis" or piece.node.inputs[0] is not x:
        return False
    begin = piece.node.attrs["begin"]
    found = piece.node.attrs["axis"], begin if begin >= 0 else x.shape[axis] + begin, piece.shape[axis]
    return found == (axis, start, length)
