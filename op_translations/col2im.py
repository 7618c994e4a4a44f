"""Col2Im, which is also the overlap-add of an inverse STFT. MXNet's own takes only a fixed image size."""

from op_translations.conv import per_axis, spatial_pads
from op_translations.core import Builder, Dim, Dims, Ints, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import INT64


@translates("Col2Im")
def col2im(
    b: Builder,
    x: Tensor,
    image_shape: Dims,
    block_shape: Dims,
    *,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    if x.rank != 3 or not 0 < len(image_shape) == len(block_shape):
        raise InvalidModelError("it needs an input of rank 3, and a block_shape as long as its image_shape")
    strides, dilations = per_axis(strides, 1, len(image_shape)), per_axis(dilations, 1, len(image_shape))
    if min(*strides, *dilations) < 1:
        raise InvalidModelError("its strides and dilations must be positive")
    widths = spatial_pads(image_shape, block_shape, strides, dilations, "NOTSET", pads)
    counts = [
        (size + before + after - dilation * (k - 1) - 1) // stride + 1
        for size, (before, after), k, stride, dilation in zip(image_shape, widths, block_shape, strides, dilations)
    ]
    excess = b.from_dims(dims.logical(x.shape[2]) - dims.product(counts))
    x = b.guard(x, b.not_equal(excess, 0), "its number of blocks does not fit its image_shape")
    x = b.guard(x, b.from_dims([*block_shape, *counts]) < 1, "its blocks are empty, or larger than its image")
    sizes, blocks, counts = ([b.extent(dim) for dim in shape] for shape in (image_shape, block_shape, counts))
    planes = (x.shape[0], x.shape[1] // dims.product(blocks))
    y = x if x.dtype.kind != "b" else b.cast(x, INT64)
    for axis, size in enumerate(sizes):
        # The axes before this one are whole already, and those after it are still in blocks.
        done = dims.product((*planes, *sizes[:axis]))
        y = b.reshape(y, (done, blocks[axis], dims.product(blocks[axis + 1 :]), counts[axis], *counts[axis + 1 :]))
        y = b.transpose(b.flatten(y, 4), (1, 3, 0, 2, 4))
        summed = _overlap_add(b, b.flatten(y, 2), strides[axis], dilations[axis])
        y = b.move_axis(b.reshape(b.narrow(summed, 0, widths[axis][0], size), (size, *y.shape[2:])), 0, 1)
    return b.cast(b.reshape(y, (*planes, *sizes)), x.dtype)


def _overlap_add(b: Builder, x: Tensor, stride: int, dilation: int) -> Tensor:
    """Row `block * stride + tap * dilation` of the result gets x[tap, block]. `stride` spare rows of zeros end it."""
    _, count, width = x.shape
    if dilation > 1:
        x = b.flatten(b.pad_axis(b.unsqueeze(x, 1), 1, 0, dilation - 1), 0, 2)
    # Cut each block into hops. Hop h of block n lands on hop n + h of the result.
    hops = dims.ceil_divide(x.shape[0], stride)
    x = b.reshape(b.pad_axis(x, 0, 0, hops * stride - x.shape[0]), (hops, stride, count, width))
    x = b.flatten(b.move_axis(x, 1, 2), 2)
    summed = _sum_antidiagonals(b, b.move_axis(x, 0, 1) if dims.at_least(hops, count + 1) else x)
    return b.reshape(summed, ((count + hops) * stride, width))


def _sum_antidiagonals(b: Builder, x: Tensor) -> Tensor:
    """Read back with one entry fewer in each row, padded rows come out shifted by their number."""
    rows, columns, width = x.shape
    length: Dim = rows + columns
    flat = b.flatten(b.pad_axis(x, 1, 0, rows + 1), 0, 2)
    shifted = b.reshape(b.narrow(flat, 0, 0, rows * length), (rows, length * width))
    # A product with ones is many times faster than MXNet's sum.
    return b.matmul(b.full((rows,), 1, x.dtype), shifted) if x.is_float else b.reduce("sum", shifted, [0])
