"""Padding, in each of ONNX's modes."""

from __future__ import annotations

from typing import TYPE_CHECKING

from op_translations.core import dims
from op_translations.core.arithmetic import operands
from op_translations.core.dims import Dim
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Operand, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder


def pad_axis(
    b: Builder, x: Tensor, axis: int, before: Dim, after: Dim, mode: str = "constant", value: Operand | None = None
) -> Tensor:
    """ONNX's Pad on one axis. Negative widths crop, and they do so before anything is added."""
    if before == 0 and after == 0:
        return x
    axis = x.axis(axis)
    size = x.shape[axis]
    if mode not in ("constant", "edge", "reflect", "wrap"):
        raise InvalidModelError(f"{mode!r} is not a padding mode")
    fill = _fill(b, x, value)
    total = size + before + after
    if isinstance(total, int) and total < 0:
        raise InvalidModelError(f"it crops {-before - after} entries from an axis of {size}")
    if isinstance(before, int) and isinstance(after, int):
        kept = size + min(before, 0) + min(after, 0)
        if dims.at_least(kept, 1) or kept == 0 and mode == "constant":
            x = b.narrow(x, axis, max(-before, 0), kept)
            before, after = max(before, 0), max(after, 0)
            if (borders := _borders(b, x, axis, before, after, mode, fill)) is not None:
                return b.concat([borders[0], x, borders[1]], axis) if total != 0 else x
    return _pad_by_index(b, x, axis, before, b.extent(total), after, mode, fill)


def pad_maybe_empty(b: Builder, x: Tensor, axis: int, before: Dim, after: Dim, value: Operand | None = None) -> Tensor:
    """Constant padding that is right for an axis that turns out empty too. It is slower than `pad_axis`."""
    size = x.shape[axis]
    if not dims.may_be_empty(size) or before == after == 0:
        return b.pad_axis(x, axis, before, after, "constant", value)
    length = b.extent(dims.logical(size) + before + after)
    return _pad_by_index(b, x, axis, before, length, after, "constant", _fill(b, x, value))


def _fill(b: Builder, x: Tensor, value: Operand | None) -> Tensor:
    return b.reshape(operands(b, x, 0 if value is None else value)[1], ())


def _pad_by_index(
    b: Builder, x: Tensor, axis: int, before: Dim, length: Dim, after: Dim, mode: str, fill: Tensor
) -> Tensor:
    size = x.shape[axis]
    if size == 0 and mode == "constant":
        return b.expand(fill, x.shape_with(axis, length))
    index = b.arange(length) - before
    if mode == "constant":
        inside = (index >= 0) & (index < dims.logical(size))
        if any(map(dims.may_be_empty, x.shape)):
            return b.where(b.reshape(inside, (length, *[1] * (x.rank - axis - 1))), b.take(x, index, axis), fill)
        # `where` is several times as slow as joining one entry of the fill.
        return b.take(b.concat([b.expand(fill, x.shape_with(axis, 1)), x], axis), b.where(inside, index + 1, 0), axis)
    first = dims.maximum(-before, 0)
    kept = size - first - dims.maximum(-after, 0)
    index = b.guard(index - first, b.from_dims(kept) < 1, "it leaves no entries to pad with")
    if mode == "edge":
        index = b.clip(index, 0, kept - 1)
    elif mode == "wrap":
        index = index % dims.maximum(kept, 1)
    else:
        index = kept - 1 - b.absolute(index % dims.maximum(2 * kept - 2, 1) - (kept - 1))
    return b.take(x, index + first, axis)


def _borders(
    b: Builder, x: Tensor, axis: int, before: int, after: int, mode: str, fill: Tensor
) -> tuple[Tensor, Tensor] | None:
    """The two pieces to join to `x`, where plain slices make them for every size."""
    size = x.shape[axis]
    if mode == "constant":
        return b.expand(fill, x.shape_with(axis, before)), b.expand(fill, x.shape_with(axis, after))
    if mode == "edge":
        first, last = b.narrow(x, axis, 0, 1), b.narrow(x, axis, size - 1, 1)
        return b.expand(first, x.shape_with(axis, before)), b.expand(last, x.shape_with(axis, after))
    if mode == "wrap":
        if not dims.at_least(size, max(before, after)):
            return None
        return b.narrow(x, axis, size - before, before), b.narrow(x, axis, 0, after)
    if isinstance(size, int) and size <= max(before, after):
        return None
    # On an axis that is too short to reflect, these slices fail, as PyTorch and onnxruntime do.
    return b.flip(b.narrow(x, axis, 1, before), axis), b.flip(b.narrow(x, axis, size - 1 - after, after), axis)
