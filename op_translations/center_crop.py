"""CenterCropPad."""

from op_translations.core import Builder, Dims, Ints, InvalidModelError, Tensor, dims, translates


@translates("CenterCropPad", handles_empty=True)
def center_crop_pad(b: Builder, x: Tensor, shape: Dims, *, axes: Ints | None = None) -> Tensor:
    axes = x.axes(axes)
    if not len(shape) == len(axes) == len(set(axes)):
        raise InvalidModelError("its shape needs one entry for each of its axes")
    x = b.guard(x, b.from_dims(list(shape)) < 0, "its shape is negative")
    for axis, length in zip(axes, shape):
        growth = length - dims.logical(x.shape[axis])
        before = dims.maximum(growth, 0) // 2 - dims.maximum(-growth, 0) // 2
        x = b.pad_maybe_empty(x, axis, before, growth - before)
    return x
