"""Slice, Split, Pad and Trilu."""

from op_translations.core import Builder, Dim, Dims, Ints, InvalidModelError, Tensor, dims, translates


@translates("Slice", "DynamicSlice")
def slice_(
    b: Builder, x: Tensor, starts: Dims, ends: Dims, axes: Ints | None = None, steps: Ints | None = None
) -> Tensor:
    axes = x.axes(range(len(starts)) if axes is None else axes)
    steps = [1] * len(axes) if steps is None else steps
    if {len(starts), len(ends), len(steps), len(set(axes))} != {len(axes)}:
        raise InvalidModelError("it needs one start, end and step for each of its axes, and no axis twice")
    for axis, start, end, step in zip(axes, starts, ends, steps):
        x = b.slice(x, axis, start, end, step)
    return x


@translates("Split")
def split(
    b: Builder, x: Tensor, split: Dims | None = None, *, axis: int = 0, num_outputs: int | None = None
) -> list[Tensor]:
    size, count = x.shape[x.axis(axis)], len(b.call.outputs)
    if not split:
        if num_outputs is None:
            x = b.guard(x, b.from_dims(size % count) > 0, f"the axis does not split into {count} equal parts")
        each = size // count if num_outputs is None else dims.ceil_divide(size, count)
        split = [each] * (count - 1) + [each if num_outputs is None else size - each * (count - 1)]
    if len(split) != count or num_outputs not in (None, count):
        raise InvalidModelError(f"it has {count} outputs, and another number of parts")
    return split_sizes(b, x, axis, split)


def split_sizes(b: Builder, x: Tensor, axis: int, sizes: Dims) -> list[Tensor]:
    size = x.shape[axis]
    if sum(sizes) not in (size, dims.logical(size)):
        x = b.guard(x, b.not_equal(b.from_dims(sum(sizes)), dims.logical(size)), "its parts do not add up to the axis")
    parts = []
    start: Dim = 0
    for length in sizes:
        parts.append(b.narrow(x, axis, start, b.extent(length)))
        start += length
    return parts


@translates("Pad", handles_empty=True)
def pad_with_attributes(
    b: Builder, x: Tensor, *, pads: Ints = (), paddings: Ints = (), mode: str = "constant", value: float = 0.0
) -> Tensor:
    return pad(b, x, pads or paddings, b.constant(value, x.dtype), mode=mode)


@translates("Pad", since=11, handles_empty=True)
def pad(
    b: Builder, x: Tensor, pads: Dims, value: Tensor | None = None, axes: Ints | None = None, *, mode: str = "constant"
) -> Tensor:
    axes = x.axes(axes)
    if len(pads) != 2 * len(axes):
        raise InvalidModelError(f"it needs {2 * len(axes)} pads, not {len(pads)}")
    value = None if value is None or value.is_empty else value
    for axis, before, after in zip(axes, pads, pads[len(axes) :]):
        if mode == "constant":
            x = b.pad_maybe_empty(x, axis, before, after, value)
        elif before != 0 or after != 0:
            x = b.guard(x, ~b.has_elements(x.shape[axis : axis + 1]), "it has no entries to pad with")
            x = b.pad_axis(x, axis, before, after, mode)
    return x


@translates("Trilu")
def trilu(b: Builder, x: Tensor, k: Tensor | None = None, *, upper: int = 1) -> Tensor:
    if x.rank < 2:
        raise InvalidModelError("its input needs at least two axes")
    offsets = b.positions(x.shape, -1) - b.positions(x.shape, -2)
    diagonal = 0 if k is None else b.reshape(k, ())
    return b.where(offsets >= diagonal if upper else offsets <= diagonal, x, 0)
