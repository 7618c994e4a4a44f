"""Operators that make tensors from sizes, and sizes from tensors."""

from typing import Any

import numpy as np

from op_translations.core import Builder, Dims, InvalidModelError, Tensor, dims, dtypes, translates
from op_translations.core.dtypes import FLOAT32, FLOAT64, INT64

_VALUE_DTYPES: dict[str, Any] = {"float": FLOAT32, "int": INT64, "string": object}


@translates("Constant")
def constant(b: Builder, **attributes: Any) -> Tensor:
    if len(attributes) != 1:
        raise InvalidModelError("it must have exactly one attribute")
    ((name, value),) = attributes.items()
    return b.stored(np.asarray(value, _VALUE_DTYPES.get(name.removeprefix("value_").removesuffix("s"))))


@translates("Identity", handles_empty=True)
def identity(b: Builder, x: Any) -> tuple[Any]:
    return (x,)


@translates("Shape", handles_empty=True)
def shape(b: Builder, x: Tensor, *, start: int = 0, end: int | None = None) -> Tensor:
    return b.from_dims(list(b.onnx_shape(x)[start:end]))


@translates("Size", handles_empty=True)
def size(b: Builder, x: Tensor) -> Tensor:
    return b.from_dims(dims.product(b.onnx_shape(x)))


@translates("ConstantOfShape")
def constant_of_shape(b: Builder, shape: Dims, *, value: np.ndarray | None = None) -> Tensor:
    value = np.zeros((), FLOAT32) if value is None else value.reshape(())
    return b.full([b.extent(size) for size in shape], value, value.dtype)


@translates("Range")
def range_(b: Builder, start: Tensor, limit: Tensor, delta: Tensor, *, stash_type: int = 1) -> Tensor:
    dtype = start.dtype
    start, limit, delta = (b.reshape(x, ()) for x in (start, limit, delta))
    delta = b.guard(delta, b.equal(delta, 0), "its delta is 0")
    if not start.is_float:
        start, limit, delta = (b.cast(x, INT64) for x in (start, limit, delta))
        count = -((start - limit) // delta)
    else:
        span, step = b.cast(limit - start, FLOAT64), b.cast(delta, FLOAT64)
        count = b.unary("ceil", span / step)
    (length,) = b.read_dims(count)
    positions = b.arange(b.extent(max(length, 0) if isinstance(length, int) else length), start.dtype)
    return b.cast(positions * delta + start, dtype)


@translates("EyeLike", handles_empty=True)
def eye_like(b: Builder, x: Tensor, *, dtype: int | None = None, k: int = 0) -> Tensor:
    if x.rank != 2:
        raise InvalidModelError("its input must be a matrix")
    diagonal = b.equal(b.positions(x.shape, 0) + k, b.positions(x.shape, 1))
    return b.cast(diagonal, x.dtype if dtype is None else dtypes.from_onnx(dtype))
