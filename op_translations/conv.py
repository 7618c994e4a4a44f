"""Conv and ConvTranspose."""

from collections.abc import Sequence

from op_translations.core import Builder, Dim, Ints, InvalidModelError, Tensor, dims, translates

_RESTRICTIONS = "One to three spatial axes. The weight's shape must be fixed."


def per_axis(values: Ints | None, default: int, count: int) -> Sequence[int]:
    if values and len(values) != count:
        raise InvalidModelError(f"{list(values)} should have {count} entries")
    return values or [default] * count


def spatial_pads(
    sizes: Sequence[Dim], kernel: Sequence[Dim], strides: Ints, dilations: Ints, auto_pad: str, pads: Ints | None
) -> list[tuple[Dim, Dim]]:
    """(before, after) for each spatial axis of a convolution or a pooling."""
    if auto_pad in ("NOTSET", ""):
        pads = per_axis(pads, 0, 2 * len(sizes))
        if min(pads, default=0) < 0:
            raise InvalidModelError("its pads are negative")
        return list(zip(pads, pads[len(sizes) :]))
    if auto_pad == "VALID":
        return [(0, 0)] * len(sizes)
    totals = [
        dims.maximum((dims.ceil_divide(size, stride) - 1) * stride + dilation * (k - 1) + 1 - size, 0)
        for size, k, stride, dilation in zip(sizes, kernel, strides, dilations)
    ]
    return [_halves(total, auto_pad) for total in totals]


def _halves(total: Dim, auto_pad: str) -> tuple[Dim, Dim]:
    if auto_pad not in ("SAME_UPPER", "SAME_LOWER", "NOTSET", "VALID", ""):
        raise InvalidModelError(f"{auto_pad!r} is not a value of auto_pad")
    half = total // 2
    return (half, total - half) if auto_pad == "SAME_UPPER" else (total - half, half)


def with_kernel(b: Builder, weight: Tensor, kernel_shape: Ints | None) -> Tensor:
    if kernel_shape and len(kernel_shape) != weight.rank - 2:
        raise InvalidModelError("its kernel_shape does not fit its weight")
    return b.reshape(weight, (*weight.shape[:2], *map(dims.agree, weight.shape[2:], kernel_shape or weight.shape[2:])))


@translates("Conv", restrictions=_RESTRICTIONS)
def conv(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    weight = with_kernel(b, weight, kernel_shape)
    strides, dilations = per_axis(strides, 1, x.rank - 2), per_axis(dilations, 1, x.rank - 2)
    widths = spatial_pads(x.shape[2:], weight.shape[2:], strides, dilations, auto_pad, pads)
    return b.convolve(x, weight, bias, strides, dilations, widths, group)


@translates("ConvTranspose", restrictions=f"{_RESTRICTIONS} SAME_* never adds cells, as in onnxruntime.")
def conv_transpose(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    *,
    auto_pad: str = "NOTSET",
    dilations: Ints | None = None,
    group: int = 1,
    kernel_shape: Ints | None = None,
    output_padding: Ints | None = None,
    output_shape: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> Tensor:
    count = x.rank - 2
    weight = with_kernel(b, weight, kernel_shape)
    strides, dilations = per_axis(strides, 1, count), per_axis(dilations, 1, count)
    extras = per_axis(output_padding, 0, count)
    crops: list[tuple[Dim, Dim]] = []
    if output_shape or auto_pad.startswith("SAME"):
        for axis, (size, k, stride, dilation) in enumerate(zip(x.shape[2:], weight.shape[2:], strides, dilations)):
            full = (size - 1) * stride + dilation * (k - 1) + 1 + extras[axis]
            wanted = output_shape[axis - count] if output_shape else dims.minimum(size * stride, full)
            before, _ = _halves(dims.maximum(full - wanted, 0), auto_pad)
            crops.append((before, full - wanted - before))
    else:
        crops = spatial_pads(x.shape[2:], weight.shape[2:], strides, dilations, auto_pad, pads)
    # ONNX's pads remove output, and output_padding gives some of it back at the end.
    crops = [(before, after - extra) for (before, after), extra in zip(crops, extras)]
    return b.deconvolve(x, weight, bias, strides, dilations, crops, group)
