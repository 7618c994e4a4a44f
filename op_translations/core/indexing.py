"""Primitives that pick and place elements: slices, gathers and scatters."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from op_translations.core import dims
from op_translations.core.arithmetic import operands
from op_translations.core.dims import Dim, Expr
from op_translations.core.dtypes import BOOL, INT64
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Operand, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

MAX_SLICE_RANK = 5
_ENDLESS = 2**31 - 2  # no axis is this long


def slice_(b: Builder, x: Tensor, axis: int, start: Dim | None, stop: Dim | None = None, step: int = 1) -> Tensor:
    """ONNX's Slice on one axis: negative bounds count from the end, and bounds are clamped."""
    axis = x.axis(axis)
    size = x.shape[axis]
    if step == 0:
        raise InvalidModelError("its step is 0")
    if size == 0:
        return x
    if step > 0:
        first = _bound(0 if start is None else start, size, 0, size)
        last = _bound(_ENDLESS if stop is None else stop, size, 0, size)
        return b.narrow(x, axis, first, _length(b, size, last - first, step), min(step, _ENDLESS))
    first = _bound(_ENDLESS if start is None else start, size, 0, size - 1)
    last = _bound(-_ENDLESS if stop is None else stop, size, -1, size - 1)
    length = _length(b, size, first - last, -step)
    return b.narrow(b.flip(x, axis), axis, size - 1 - first, length, min(-step, _ENDLESS))


def _bound(bound: Dim, size: Dim, low: Dim, high: Dim) -> Dim:
    if isinstance(bound, int) and abs(bound) >= _ENDLESS:
        return high if bound > 0 else low
    return dims.clamp(bound + size * dims.is_positive(-bound), low, high)


def _length(b: Builder, size: Dim, span: Dim, step: int) -> Dim:
    length = b.extent(dims.is_positive(span) if step >= _ENDLESS else _count(span, step))
    real_size, real_length = dims.logical(size), dims.logical(length)
    if dims.may_be_empty(size) and not dims.at_least(real_size, real_length):
        return b.extent(real_length * dims.is_positive(real_size))  # a slice of junk is empty too
    return length


def _count(span: Dim, step: int) -> Dim:
    return max(-(-span // step), 0) if isinstance(span, int) else dims.ceil_divide(span, step)


def narrow(b: Builder, x: Tensor, axis: int, start: Dim, length: Dim, step: int = 1) -> Tensor:
    """`length` entries from `start` on, `step` apart. The caller knows that they exist."""
    axis = x.axis(axis)
    size, shape = x.shape[axis], x.shape_with(axis, length)
    if length == 0 or size == 0:
        return b.empty(x.shape_with(axis, 0), x.dtype)
    if start == 0 and length == size and step == 1:
        return x
    if length == 1:
        step = 1
    stop = start + (length - 1) * step + 1
    begin = start if isinstance(start, int) else start - size
    if isinstance(begin, Expr) or not dims.at_least(size, stop) and dims.may_be_empty(length):
        return b.take(x, b.arange(length) * step + start, axis)
    if step > 1:
        if x.rank > MAX_SLICE_RANK or not isinstance(start, int):
            return b.take(x, b.arange(length) * step + start, axis)
        window = (slice(None),) * axis + (slice(start, None, step),)
        rest = [None] * axis
        strided = b.op(
            "slice",
            [x],
            x.shape_with(axis, dims.ceil_divide(size - start, step)),
            fold=lambda x: x[window],
            begin=(*rest, start),
            end=(*rest, None),
            step=(*rest, step),
        )
        return b.narrow(strided, axis, 0, length)
    end = stop - size if isinstance(stop, Expr) else stop
    if isinstance(end, Expr):
        return b.op(
            "slice_like", [b.narrow(x, axis, start, size - start), _along(b, length, axis)], shape, axes=(axis,)
        )
    window = (slice(None),) * axis + (slice(begin, end or None),)
    return b.op("slice_axis", [x], shape, fold=lambda x: x[window], axis=axis, begin=begin, end=end or None)


def _along(b: Builder, length: Dim, axis: int) -> Tensor:
    return b.reshape(b.carrier(length), (*[1] * axis, length))


def select(b: Builder, x: Tensor, axis: int, index: Dim) -> Tensor:
    """One entry of an axis, without that axis."""
    if isinstance(index, int) and index < 0:
        index = x.shape[axis] + index
    return b.squeeze(b.narrow(x, axis, index, 1), axis)


def checked_index(b: Builder, index: Tensor, size: Operand) -> Tensor:
    """A model's indices as int64, counted from the front. One that is out of range stops the run."""
    index, sizes = operands(b, b.cast(index, INT64), size)
    index = index + b.cast(index < 0, INT64) * sizes
    return b.guard(index, (index < 0) | (index >= sizes), "an index is out of range")


def take(b: Builder, x: Tensor, index: Tensor, axis: int = 0) -> Tensor:
    """Entries of one axis. Indices are clipped into range: pass a model's own through `checked_index`."""
    axis = x.axis(axis)
    shape = x.shape_with(axis, *index.shape)
    if index.rank == 0 and x.rank > 1:
        return b.reshape(b.take(x, b.reshape(index, (1,)), axis), shape)

    def fold(x: np.ndarray, index: np.ndarray) -> np.ndarray:
        return np.take(x, index.astype(np.int64), axis, mode="clip")

    return b.op("take", [x, index], shape, fold=fold if index.dims is None else None, axis=axis, mode="clip")


def flat_offsets(b: Builder, shape: dims.Shape, index: Tensor, axis: int) -> Tensor:
    """Offsets into a flattened tensor of `shape`: `index` along `axis`, each element's own position elsewhere."""
    offsets = index * dims.product(shape[axis + 1 :])
    others = b.constant(0, INT64)
    for other in range(len(shape)):
        if other != axis and index.shape[other] != 1:
            others = others + b.positions(index.shape, other) * dims.product(shape[other + 1 :])
    return offsets + others


def take_along(b: Builder, x: Tensor, index: Tensor, axis: int) -> Tensor:
    """GatherElements, for int64 indices that are in range."""
    return b.take(b.flatten(x), b.flat_offsets(x.shape, index, x.axis(axis)))


def put_rows(b: Builder, x: Tensor, index: Tensor, rows: Tensor) -> Tensor:
    """`x` with x[index[i]] = rows[i]. Indices are an int64 vector, in range; of repeated ones, any may win."""
    if index.is_empty:
        return x
    if dims.may_be_empty(index.shape[0]):
        # With no indices, the junk row must change nothing.
        index = b.clip(index, 0, x.shape[0] - 1)
        rows = b.where(b.has_elements(index.shape), rows, b.take(x, index))

    def fold(x: np.ndarray, index: np.ndarray, rows: np.ndarray) -> np.ndarray:
        result = x.copy()
        result[index] = rows
        return result

    size, count = x.shape[0], index.shape[0]
    if dims.at_least(size, count):
        return b.op("_contrib_index_copy", [x, index, rows], fold=fold)
    # MXNet wants no more indices than rows.
    longer = b.op("Concat", [x, rows], x.shape_with(0, size + count), dim=0, num_args=2)
    return b.narrow(b.op("_contrib_index_copy", [longer, index, rows]), 0, 0, size)


def nonzero_positions(b: Builder, mask: Tensor) -> Tensor:
    """Where a vector is not zero. The length of the result depends on data."""
    if mask.value is not None:
        return b.constant(np.flatnonzero(mask.value), INT64)
    chosen = b.cast(mask, BOOL) & b.has_elements(mask.shape)
    ones, (size,) = b.cast(chosen, INT64), mask.shape
    (count,) = b.read_dims(b.reduce("sum", ones), low=0)
    # The positions that are not chosen all land in a spare slot at the end.
    slots = b.where(chosen, b.cumsum(ones, 0) - 1, size)
    packed = b.put_rows(b.full((size + 1,), 0, INT64), slots, b.arange(size))
    length = b.extent(count)
    return b.op("slice_like", [packed, b.carrier(length)], (length,))
