"""Matrix products and convolutions of quantised integers.

MXNet multiplies only floats quickly. These are exact all the same, as float32 serves only where no sum can pass 2^24.
"""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from op_translations.conv import conv
from op_translations.core import Builder, Dim, Ints, Tensor, dims, translates
from op_translations.core.dtypes import FLOAT32, FLOAT64, INT32, INT64, held
from op_translations.quantization import centred, round_and_clip

_LARGEST = 255  # of a byte less its zero point
_STORAGE = "Exact. Constant weights are stored as floats."


def _exact_operands(b: Builder, x: Tensor, weight: Tensor, summed_axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    if weight.value is not None:
        total: Dim = int(np.abs(weight.value).sum(tuple(summed_axes), FLOAT64).max(initial=0))
    else:
        total = _LARGEST * dims.product(weight.shape[axis] for axis in summed_axes)
    dtype = FLOAT32 if dims.at_least(2**24, _LARGEST * total) else FLOAT64
    return b.cast(x, dtype), b.cast(weight, dtype)


def _as_int32(b: Builder, sums: Tensor) -> Tensor:
    """Through int64, a sum that overflows wraps around."""
    return b.cast_exactly(sums, INT32) if sums.dtype == FLOAT32 else b.cast(b.cast(sums, INT64), INT32)


def _along(b: Builder, values: Tensor, axes_after: int) -> Tensor:
    """A vector of scales or zero points, shaped to broadcast along one axis. Other ranks broadcast as they are."""
    if values.size == 1:
        return b.reshape(values, ())
    return b.reshape(values, (*values.shape, *[1] * axes_after)) if values.rank == 1 else values


def _centred(b: Builder, x: Tensor, zero_point: Tensor | None, axes_after: int = 0) -> Tensor:
    return centred(b, x, None if zero_point is None else _along(b, zero_point, axes_after))


@translates("MatMulInteger", handles_empty=True, restrictions=_STORAGE)
def matmul_integer(
    b: Builder, x: Tensor, y: Tensor, x_zero_point: Tensor | None = None, y_zero_point: Tensor | None = None
) -> Tensor:
    x, y = _centred(b, x, x_zero_point, 1), _centred(b, y, y_zero_point)
    return _as_int32(b, b.matmul(*_exact_operands(b, x, y, [max(y.rank - 2, 0)])))


@translates("ConvInteger", restrictions=f"As Conv. {_STORAGE}")
def conv_integer(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    x_zero_point: Tensor | None = None,
    weight_zero_point: Tensor | None = None,
    **geometry: Ints | int | str,
) -> Tensor:
    x, weight = _centred(b, x, x_zero_point), _centred(b, weight, weight_zero_point, weight.rank - 1)
    return _as_int32(b, conv(b, *_exact_operands(b, x, weight, range(1, weight.rank)), **geometry))  # type: ignore[arg-type]


def _requantize(
    b: Builder, sums: Tensor, x_scale: Tensor, y_scale: Tensor, scale: Tensor, zero_point: Tensor
) -> Tensor:
    factor = b.cast(x_scale, FLOAT32) * b.cast(y_scale, FLOAT32) / b.cast(_along(b, scale, 1), FLOAT32)
    return round_and_clip(b, b.cast(sums, FLOAT32) * factor, _along(b, zero_point, 1), zero_point.dtype)


@translates("QLinearMatMul", handles_empty=True, restrictions=f"For 8-bit integers. {_STORAGE}")
def qlinear_matmul(
    b: Builder,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    y: Tensor,
    y_scale: Tensor,
    y_zero_point: Tensor,
    scale: Tensor,
    zero_point: Tensor,
) -> Tensor:
    held(x.dtype), held(y.dtype)
    sums = matmul_integer(b, x, y, x_zero_point, y_zero_point)
    return _requantize(b, sums, _along(b, x_scale, min(y.rank - 1, 1)), _along(b, y_scale, 0), scale, zero_point)


@translates("QLinearConv", restrictions=f"As Conv. {_STORAGE}")
def qlinear_conv(
    b: Builder,
    x: Tensor,
    x_scale: Tensor,
    x_zero_point: Tensor,
    weight: Tensor,
    weight_scale: Tensor,
    weight_zero_point: Tensor,
    scale: Tensor,
    zero_point: Tensor,
    bias: Tensor | None = None,
    **geometry: Ints | int | str,
) -> Tensor:
    sums = conv_integer(b, x, weight, x_zero_point, weight_zero_point, **geometry)
    sums = sums if bias is None else sums + _along(b, bias, x.rank - 2)
    return _requantize(b, sums, _along(b, x_scale, 0), _along(b, weight_scale, x.rank - 2), scale, zero_point)
