"""DeformConv: reads each kernel tap at its own offset, then multiplies by the weight."""

from op_translations.conv import per_axis, spatial_pads, with_kernel
from op_translations.core import Builder, Ints, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import FLOAT16, FLOAT32
from op_translations.point_sampling import interpolate, taps_around


@translates("DeformConv")
def deform_conv(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    offset: Tensor,
    bias: Tensor | None = None,
    mask: Tensor | None = None,
    *,
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    offset_group: int = 1,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    if not 3 <= x.rank == weight.rank == offset.rank:
        raise InvalidModelError("its input, weight and offset must have one rank, of at least 3")
    (batch, channels, *sizes), (filters, per_group, *kernel) = x.shape, with_kernel(b, weight, kernel_shape).shape
    strides, dilations = per_axis(strides, 1, len(sizes)), per_axis(dilations, 1, len(sizes))
    if min(group, offset_group, *strides, *dilations) < 1:
        raise InvalidModelError("its groups, strides and dilations must be positive")
    widths = spatial_pads(sizes, kernel, strides, dilations, "NOTSET", pads)
    lengths = tuple(
        (size + before + after - dilation * (k - 1) - 1) // stride + 1
        for size, (before, after), k, stride, dilation in zip(sizes, widths, kernel, strides, dilations)
    )
    channels, images = dims.agree(channels, per_group * group), batch * offset_group
    points = (images, dims.product(kernel), dims.product(lengths))
    offset = b.reshape(offset, (*points[:2], len(sizes), points[2]))
    offset = b.cast(offset, FLOAT32 if offset.dtype == FLOAT16 else offset.dtype)
    taps = []
    for axis, size in enumerate(sizes):
        in_kernel = b.reshape(b.expand(b.positions(tuple(kernel), axis), kernel), (points[1], 1))
        in_output = b.flatten(b.expand(b.positions(lengths, axis), lengths))
        regular = in_kernel * dilations[axis] + in_output * strides[axis] - widths[axis][0]
        coordinate = b.cast(regular, offset.dtype) + b.select(offset, 2, axis)
        taps.append(taps_around(b, b.clip(coordinate, -1, size)))
    values = interpolate(b, b.reshape(x, (images, channels // offset_group, *sizes)), b.positions(points, 0), taps)
    if mask is not None:
        values = values * b.reshape(mask, (*points, 1))
    columns = b.reshape(b.move_axis(values, 3, 1), (batch, group, per_group * points[1], points[2]))
    y = b.matmul(b.reshape(weight, (group, filters // group, per_group * points[1])), columns)
    y = b.reshape(y, (batch, filters, *lengths))
    return y if bias is None else y + b.reshape(bias, (filters, *[1] * len(sizes)))
