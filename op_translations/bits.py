"""Operators on the bits of numbers."""

import numpy as np

from op_translations.core import Builder, InvalidModelError, Tensor, dtypes, translates
from op_translations.core.dtypes import FLOAT64, INT64


def _register(op_type: str, name: str) -> None:
    @translates(op_type)
    def bitwise(b: Builder, x: Tensor, y: Tensor) -> Tensor:
        return b.binary(name, x, y)


for _kind in ("And", "Or", "Xor"):
    _register(f"Bitwise{_kind}", f"bitwise_{_kind.lower()}")


@translates("BitwiseNot")
def bitwise_not(b: Builder, x: Tensor) -> Tensor:
    return ~np.zeros((), x.dtype) - x


@translates("BitShift")
def bit_shift(b: Builder, x: Tensor, amount: Tensor, *, direction: str) -> Tensor:
    if direction not in ("LEFT", "RIGHT"):
        raise InvalidModelError(f"its direction must be LEFT or RIGHT, not {direction!r}")
    # A signed number has nothing but copies of its sign to the right of its last bit.
    limit = 8 * x.dtype.itemsize - (direction == "RIGHT" and x.dtype.kind == "i")
    amount = b.cast(amount, INT64)
    in_range = (amount >= 0) & (amount < limit)
    factor = b.take(b.constant(1 << np.arange(limit, dtype=np.uint64), x.dtype), amount)
    if direction == "LEFT":
        return b.where(in_range, x * factor, 0)
    return b.where(in_range, x // factor, -b.cast(x < 0, x.dtype))


@translates(
    "BitCast",
    restrictions="Between the dtypes that MXNet stores, or wider integers if the input is constant. "
    "Reading the bits of a NaN stops the run, and a NaN that is made has no payload.",
)
def bit_cast(b: Builder, x: Tensor, *, to: int) -> Tensor:
    dtype = dtypes.from_onnx(to)
    if dtype.itemsize != x.dtype.itemsize:
        raise InvalidModelError(f"{x.dtype} and {dtype} differ in width")
    if dtype == x.dtype:
        return x
    if x.value is not None and not {dtype.kind, x.dtype.kind} - set("iufc"):
        return b.constant(x.value.view(dtype))
    dtypes.held(dtype), dtypes.held(x.dtype)
    if x.is_float:
        return _bits_of(b, x, dtype)
    return _from_bits(b, x, dtype) if dtype.kind == "f" else b.cast(x, dtype)


def _layout(b: Builder, dtype: np.dtype) -> tuple[int, int, Tensor]:
    """Of a float type: the weight of the exponent's lowest bit, infinity's bits, and what each exponent stands for."""
    info = np.finfo(dtype)
    powers = np.append(np.ldexp(1.0, [info.minexp, *range(info.minexp, info.maxexp)]), np.inf)
    return 2**info.nmant, (powers.size - 1) * 2**info.nmant, b.constant(powers)


def _bits_of(b: Builder, x: Tensor, dtype: np.dtype) -> Tensor:
    """MXNet cannot reinterpret memory, so this takes the number apart."""
    unit, infinity, powers = _layout(b, x.dtype)
    x = b.guard(x, b.not_equal(x, x), "MXNet cannot read the bits of a NaN")
    size = b.absolute(b.cast(x, FLOAT64))
    # The logarithm may round across a power of two.
    exponent = b.cast(
        b.clip(b.unary("log", size) / np.log(2) + (2 - np.finfo(x.dtype).minexp), 1, infinity // unit), INT64
    )
    for _ in range(2):
        exponent = exponent - b.cast((size < b.take(powers, exponent)) & (exponent > 1), INT64)
    bits = (exponent - 1) * unit + b.cast(size / b.take(powers, exponent) * unit, INT64)
    bits = b.cast(b.where(size < np.inf, bits, infinity), dtype)
    return b.where((x < 0) | (1 / x < 0), bits + np.iinfo(dtype).min, bits)


def _from_bits(b: Builder, x: Tensor, dtype: np.dtype) -> Tensor:
    unit, infinity, powers = _layout(b, dtype)
    bits = b.cast(b.where(x < 0, x - np.iinfo(x.dtype).min, x), INT64)
    exponent = b.maximum(bits / unit, 1)
    size = b.cast(bits - (exponent - 1) * unit, FLOAT64) / unit * b.take(powers, exponent)
    return b.cast(b.where(bits > infinity, np.nan, b.where(x < 0, -size, size)), dtype)
