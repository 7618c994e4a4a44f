"""Conversions between floats and quantised integers."""

from __future__ import annotations

import numpy as np

from op_translations.core import Builder, InvalidModelError, Tensor, UnsupportedError, dims, dtypes, translates
from op_translations.core.dtypes import FLOAT16, FLOAT32, FLOAT64, INT32, MXNET_TYPE_CODES, UINT8

# A float32 this large has no fraction, so adding it rounds halves to even. MXNet's `around` takes four times as long.
_ROUNDER = 1.5 * 2**23


def centred(b: Builder, x: Tensor, zero_point: Tensor | None) -> Tensor:
    """x - zero_point, in float32."""
    if zero_point is None:
        return b.cast(x, FLOAT32)
    if x.dtype == INT32:
        return b.cast(x - zero_point, FLOAT32)
    return b.cast(x, FLOAT32) - b.cast(zero_point, FLOAT32)


def round_and_clip(b: Builder, x: Tensor, zero_point: Tensor | None, dtype: np.dtype) -> Tensor:
    """round(x) + zero_point, clipped to the integer type."""
    if "int" not in dtype.name:
        raise UnsupportedError(f"MXNet has no {dtype} tensors", "quantise the model's activations to integers.")
    count = 2 ** int(dtype.name.partition("int")[2])  # NumPy does not know the limits of the narrow types
    low = 0 if dtype.name.startswith("u") else -count // 2
    x = x if x.dims is None else b.materialize(x)  # arithmetic on dims never rounds
    offset = -_ROUNDER if zero_point is None else b.cast(zero_point, FLOAT32) - _ROUNDER
    return b.cast_exactly(b.clip(b.cast(x, FLOAT32) + _ROUNDER + offset, low, low + count - 1), dtype)


def _align(
    b: Builder, x: Tensor, scale: Tensor, zero_point: Tensor | None, axis: int, block_size: int
) -> tuple[Tensor, Tensor | None]:
    """The scale and the zero point, shaped to broadcast against `x`."""

    def align(values: Tensor) -> Tensor:
        if values.size == 1 and not block_size:
            return b.reshape(values, ())
        if not block_size:
            return b.reshape(values, (values.size, *[1] * (x.rank - 1 - x.axis(axis))))
        if block_size < 0 or values.rank != x.rank:
            raise InvalidModelError("in blocks, its scale and zero point must have the rank of its data")
        size = x.shape[x.axis(axis)]
        misfit = b.not_equal(b.from_dims(values.shape[axis]), dims.ceil_divide(size, block_size))
        values = b.guard(values, misfit, "it needs one scale and zero point for each block")
        if values.value is not None and x.value is not None:
            # A weight must fold whatever its size, and this is no larger than the result.
            return b.constant(np.take(values.value, np.arange(x.value.shape[axis]) // block_size, axis))
        if values.value is not None and values.dtype not in MXNET_TYPE_CODES:
            values = b.cast(values, FLOAT32)
        return b.take(values, b.arange(size) / block_size, axis)

    return align(scale), None if zero_point is None else align(zero_point)


@translates(
    "QuantizeLinear",
    restrictions="To integer types. A result of 2, 4 or 16 bits must be constant or go straight to DequantizeLinear.",
)
def quantize_linear(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
    precision: int = 0,
    saturate: int = 1,
) -> Tensor:
    dtype = dtypes.from_onnx(output_dtype) if output_dtype else UINT8 if zero_point is None else zero_point.dtype
    if zero_point is not None and zero_point.dtype != dtype:
        raise InvalidModelError(f"its zero point is {zero_point.dtype}, but its output_dtype is {dtype}")
    division = dtypes.from_onnx(precision) if precision else FLOAT64 if scale.dtype == INT32 else scale.dtype
    scale, zero_point = _align(b, x, scale, zero_point, axis, block_size)
    ratio = _in_precision(b, _in_precision(b, x, division) / _in_precision(b, scale, division), division)
    return round_and_clip(b, b.unary("_npi_around", ratio) if division == FLOAT64 else ratio, zero_point, dtype)


def _in_precision(b: Builder, x: Tensor, dtype: np.dtype) -> Tensor:
    x = b.cast(x, FLOAT32 if dtype.name == "float8_e8m0fnu" else dtype)
    return b.round_to_float16(x) if dtype == FLOAT16 and not x.is_empty else x


@translates("DequantizeLinear", restrictions="Data of a type that MXNet lacks is constant, or from QuantizeLinear.")
def dequantize_linear(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    zero_point: Tensor | None = None,
    *,
    axis: int = 1,
    block_size: int = 0,
    output_dtype: int = 0,
) -> Tensor:
    dtype = dtypes.from_onnx(output_dtype) if output_dtype else scale.dtype
    scale, zero_point = _align(b, x, b.cast(scale, FLOAT32), zero_point, axis, block_size)
    return b.cast(centred(b, x, zero_point) * scale, dtype)


@translates(
    "DynamicQuantizeLinear", handles_empty=True, restrictions="An input of zeros has the scale 1, as in onnxruntime."
)
def dynamic_quantize_linear(b: Builder, x: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    low, high = b.minimum(b.reduce("min", x), 0), b.maximum(b.reduce("max", x), 0)
    scale = b.where(b.equal(low, high), 1, (high - low) / 255)
    zero_point = round_and_clip(b, -low / scale, None, UINT8)
    return round_and_clip(b, x / scale, zero_point, UINT8), scale, zero_point
