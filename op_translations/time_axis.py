"""Operators that treat each batch entry's time axis by a length or an offset of its own."""

from op_translations.core import Builder, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import INT64
from op_translations.scatter import scatter_rows


def _per_entry(b: Builder, values: Tensor, shape: dims.Shape, axis: int) -> Tensor:
    """A vector along the batch axis, shaped to broadcast against `shape`."""
    return b.reshape(values, [size if i == axis else 1 for i, size in enumerate(shape)])


@translates("ReverseSequence")
def reverse_sequence(b: Builder, x: Tensor, lengths: Tensor, *, batch_axis: int = 1, time_axis: int = 0) -> Tensor:
    if {batch_axis, time_axis} != {0, 1} or x.rank < 2:
        raise InvalidModelError("batch_axis and time_axis must be the first two axes")
    grid = x.shape[:2]
    lengths = _per_entry(b, lengths, grid, batch_axis)
    lengths = b.guard(lengths, (lengths < 0) | (lengths > grid[time_axis]), "a length is out of range")
    time = b.positions(grid, time_axis)
    source = b.where(time < lengths, lengths - 1 - time, time)
    return b.take(b.flatten(x, 0, 2), b.flat_offsets(grid, source, time_axis))


@translates("TensorScatter", handles_empty=True)
def tensor_scatter(
    b: Builder, cache: Tensor, update: Tensor, starts: Tensor | None = None, *, axis: int = -2, mode: str = "linear"
) -> Tensor:
    axis = cache.axis(axis)
    if axis == 0 or mode not in ("linear", "circular"):
        raise InvalidModelError("its axis must not be 0, and its mode must be linear or circular")
    if cache.is_empty or update.is_empty:
        return cache
    room, length = cache.shape[axis], update.shape[axis]
    written = cache.shape_with(axis, length)[: axis + 1]
    first = b.constant(0, INT64) if starts is None else _per_entry(b, starts, written, 0)
    if mode == "circular":
        first = first % room
    overflows = (first < 0) | (first > room - length) if mode == "linear" else b.from_dims(length - room) > 0
    first = b.guard(first, overflows & b.has_elements(written), "the update does not fit into the cache")
    time = b.expand((first + b.arange(length)) % room, written)
    offsets = b.flat_offsets(cache.shape[: axis + 1], time, axis)
    return b.reshape(scatter_rows(b, b.flatten(cache, 0, axis + 1), offsets, update), cache.shape)
