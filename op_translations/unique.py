"""Unique."""

from op_translations.core import Builder, Tensor, translates
from op_translations.core.dtypes import INT64
from op_translations.sorting import differs_from_previous, ranked_order, stable_order


@translates(
    "Unique", handles_empty=True, restrictions="The result's size depends on data. All NaNs count as one largest value."
)
def unique(b: Builder, x: Tensor, *, axis: int | None = None, sorted: int = 1) -> tuple[Tensor, ...]:
    x, axis = (b.flatten(x), 0) if axis is None else (x, x.axis(axis))
    size = x.shape[axis]
    if size == 0:
        return x, *[b.empty((0,), INT64)] * 3
    keys = x if x.rank == 1 else _row_keys(b, b.flatten(b.move_axis(x, axis, 0), 1))
    order = stable_order(b, keys)
    is_first = differs_from_previous(b, b.take(_ranks(b, keys), order)) | b.equal(b.arange(size), 0)
    starts = b.nonzero_positions(is_first)
    groups = b.arange(starts.shape[0])
    counts = b.where(groups < starts.shape[0] - 1, b.take(starts, groups + 1), size) - starts
    indices = b.take(order, starts)
    inverse = _undo(b, order, b.cumsum(b.cast(is_first, INT64), 0) - 1)
    if not sorted:
        by_occurrence = stable_order(b, indices)
        indices, counts = b.take(indices, by_occurrence), b.take(counts, by_occurrence)
        inverse = b.take(_undo(b, by_occurrence, groups), inverse)
    return b.take(x, indices, axis), indices, inverse, counts


def _undo(b: Builder, order: Tensor, values: Tensor) -> Tensor:
    """Put the entries of a vector that `order` sorted back in their places."""
    return b.put_rows(values, order, values)


def _ranks(b: Builder, x: Tensor) -> Tensor:
    """Integers below twice the size that compare as the elements do."""
    return b.reshape(_undo(b, *ranked_order(b, b.flatten(x))), x.shape)


def _row_keys(b: Builder, rows: Tensor) -> Tensor:
    """Integers that compare as the rows do. Each step doubles the stretch of a row that a rank stands for."""
    if rows.is_empty:
        return b.full(rows.shape[:1], 0, INT64)
    width = rows.shape[1]

    def extend(distance: Tensor, ranks: Tensor) -> Tensor:
        return _ranks(b, ranks * (2 * rows.size) + b.take(ranks, b.arange(width) + distance, 1))

    return b.select(b.by_doubling(width, _ranks(b, rows), extend), 1, 0) * b.cast(b.has_elements((width,)), INT64)
