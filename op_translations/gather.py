"""Operators that read elements by index or by mask."""

from op_translations.core import Builder, Dims, InvalidModelError, Tensor, dims, fixed, translates
from op_translations.core.dtypes import INT64


@translates("Gather")
def gather(b: Builder, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    axis = x.axis(axis)
    size = x.shape[axis]
    if indices.value is not None and indices.value.size == 1:
        # MXNet's slice checks its own bounds.
        index = int(indices.value.item())
        if isinstance(size, int) and not -size <= index < size:
            raise InvalidModelError(f"the index {index} is out of range for an axis of {size}")
        return b.reshape(b.select(x, axis, index), x.shape_with(axis, *indices.shape))
    return b.take(x, b.checked_index(indices, size), axis)


@translates("GatherElements")
def gather_elements(b: Builder, x: Tensor, indices: Tensor, *, axis: int = 0) -> Tensor:
    return b.take(b.flatten(x), element_offsets(b, x, indices, axis))


def element_offsets(b: Builder, x: Tensor, indices: Tensor, axis: int) -> Tensor:
    """Where, in the flattened `x`, the indices of GatherElements or ScatterElements point."""
    axis = x.axis(axis)
    if indices.rank != x.rank:
        raise InvalidModelError("its data and indices must have one rank")
    excess = [index_dim - dim for i, (index_dim, dim) in enumerate(zip(indices.shape, x.shape)) if i != axis]
    indices = b.guard(indices, b.from_dims(excess) > 0, "its indices are larger than its data along another axis")
    return b.flat_offsets(x.shape, b.checked_index(indices, x.shape[axis]), axis)


@translates("GatherND")
def gather_nd(b: Builder, x: Tensor, indices: Tensor, *, batch_dims: int = 0) -> Tensor:
    rows, offsets = nd_offsets(b, x, indices, batch_dims)
    return b.take(rows, offsets)


def nd_offsets(b: Builder, x: Tensor, indices: Tensor, batch_dims: int = 0) -> tuple[Tensor, Tensor]:
    """`x` with its indexed axes merged into one, and the rows of it that GatherND's or ScatterND's indices name."""
    depth = batch_dims + fixed(indices.shape[-1], "the last dim of its indices")
    if not 0 <= batch_dims < indices.rank or depth > x.rank:
        raise InvalidModelError("its indices name more axes than its data has")
    sizes = x.shape[batch_dims:depth]
    strides = [dims.product(sizes[axis + 1 :]) for axis in range(len(sizes))]
    offsets = b.reduce("sum", b.checked_index(indices, b.from_dims(list(sizes))) * b.from_dims(strides), [-1])
    if batch_dims:
        batch = x.shape[:batch_dims]
        starts = b.arange(dims.product(batch)) * dims.product(sizes)
        offsets = offsets + b.reshape(starts, (*batch, *[1] * (offsets.rank - batch_dims)))
    return b.flatten(x, 0, depth), offsets


@translates("NonZero", handles_empty=True)
def nonzero(b: Builder, x: Tensor) -> Tensor:
    if x.is_empty:
        return b.empty((x.rank, 0), INT64)
    flat = b.nonzero_positions(b.flatten(x))
    if x.rank < 2:
        return b.unsqueeze(flat, 0)
    strides = b.from_dims([[dims.product(x.shape[axis + 1 :])] for axis in range(x.rank)])
    rows, sizes = flat / strides, b.from_dims([[dim] for dim in x.shape])
    return rows - rows / sizes * sizes


@translates("Compress", handles_empty=True)
def compress(b: Builder, x: Tensor, condition: Tensor, *, axis: int | None = None) -> Tensor:
    x, axis = (b.flatten(x), 0) if axis is None else (x, x.axis(axis))
    return b.take(x, b.nonzero_positions(b.slice(condition, 0, 0, dims.logical(x.shape[axis]))), axis)


@translates("OneHot")
def one_hot(b: Builder, indices: Tensor, depth: Dims, values: Tensor, *, axis: int = -1) -> Tensor:
    axis = indices.axis(axis, 1)
    (classes,) = depth
    index = b.unsqueeze(b.cast(indices, INT64), axis)
    if b.call.opset >= 11:
        index = b.where(index < 0, index + classes, index)
    hot = b.equal(index, b.positions(index.shape_with(axis, b.extent(classes)), axis))
    return b.where(hot, b.select(values, 0, 1), b.select(values, 0, 0))
