"""Operators that write elements by index."""

import numpy as np

from op_translations.core import Builder, InvalidModelError, Tensor, translates
from op_translations.core.dtypes import FLOAT64, INT64
from op_translations.gather import element_offsets, nd_offsets

_COMBINATIONS = {"add": "add", "mul": "mul", "max": "maximum", "min": "minimum"}
_REPEATS = "With `reduction` none and repeated indices, any of the updates may win, as ONNX allows."


@translates("ScatterElements", "Scatter", handles_empty=True, restrictions=_REPEATS)
def scatter_elements(
    b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, axis: int = 0, reduction: str = "none"
) -> Tensor:
    offsets = element_offsets(b, x, indices, axis)
    return b.reshape(scatter_rows(b, b.flatten(x), offsets, updates, reduction), x.shape)


@translates("ScatterND", handles_empty=True, restrictions=_REPEATS)
def scatter_nd(b: Builder, x: Tensor, indices: Tensor, updates: Tensor, *, reduction: str = "none") -> Tensor:
    return b.reshape(scatter_rows(b, *nd_offsets(b, x, indices), updates, reduction), x.shape)


def scatter_rows(b: Builder, x: Tensor, offsets: Tensor, updates: Tensor, reduction: str = "none") -> Tensor:
    """Write or combine updates into the rows of `x`. Offsets are int64, in range, and of any shape."""
    if offsets.is_empty or x.is_empty:
        return x
    index = b.flatten(offsets)
    rows = b.reshape_maybe_empty(updates, (*index.shape, *x.shape[1:]))
    if reduction == "none":
        return b.put_rows(x, index, rows)
    if reduction not in _COMBINATIONS:
        raise InvalidModelError(f"{reduction!r} is not a reduction")
    if index.value is not None and np.unique(index.value).size == index.value.size:
        return b.put_rows(x, index, b.binary(_COMBINATIONS[reduction], b.take(x, index), rows))
    return _combine(b, x, index, rows, _COMBINATIONS[reduction])


def _combine(b: Builder, x: Tensor, index: Tensor, rows: Tensor, operation: str) -> Tensor:
    """MXNet has no scatter that accumulates. So sort the updates, and combine each run of equal indices by doubling."""
    (count,) = index.shape
    position = b.arange(count)
    # The position breaks ties, and float64 holds the key exactly for any tensor that fits in memory.
    key = b.cast(index * count + position, FLOAT64)
    order = b.op("argsort", [key], None, INT64, fold=np.argsort, dtype="int64")
    index, rows = b.take(index, order), b.take(rows, order)
    column = (count, *[1] * (x.rank - 1))

    def double(distance: Tensor, rows: Tensor) -> Tensor:
        in_run = (position >= distance) & b.equal(b.take(index, position - distance), index)
        return b.where(b.reshape(in_run, column), b.binary(operation, b.take(rows, position - distance), rows), rows)

    rows = b.by_doubling(count, rows, double)
    # The last update of a run holds its total, and the others go to a spare row.
    is_last = b.not_equal(b.take(index, position + 1), index) | b.equal(position, count - 1)
    totals = b.binary(operation, b.take(x, index), rows)
    widened = b.op("Concat", [x, b.narrow(x, 0, 0, 1)], x.shape_with(0, x.shape[0] + 1), dim=0, num_args=2)
    return b.narrow(b.put_rows(widened, b.where(is_last, index, x.shape[0]), totals), 0, 0, x.shape[0])
