"""Arithmetic, comparisons, logic and casts."""

from collections.abc import Callable
from functools import reduce

import numpy as np
import onnx

from op_translations.core import Builder, InvalidModelError, Operand, Tensor, UnsupportedError, dtypes, translates
from op_translations.core.arithmetic import as_number
from op_translations.core.dtypes import FLOAT16, FLOAT32, FLOAT64, INT64

_MAX_UNROLLED_EXPONENT = 64

_UNARY = {
    **{name: name.lower() for name in ("Exp", "Log", "Sqrt", "Reciprocal", "Sin", "Cos", "Tan", "Sinh", "Cosh")},
    **{f"A{name}": f"arc{name}" for name in ("sin", "cos", "tan", "sinh", "cosh", "tanh")},
    **{"Floor": "floor", "Ceil": "ceil", "Round": "_npi_around", "Tanh": "tanh", "Sigmoid": "sigmoid"},
}
_BINARY: dict[str, Callable[[Tensor, Tensor], Tensor]] = {
    "Add": lambda x, y: x + y,
    "Sub": lambda x, y: x - y,
    "Mul": lambda x, y: x * y,
    "Div": lambda x, y: x / y,
    "Pow": lambda x, y: power(x.b, x, y),
    "Equal": lambda x, y: x.b.equal(x, y),
    "Less": lambda x, y: x < y,
    "LessOrEqual": lambda x, y: x <= y,
    "Greater": lambda x, y: x > y,
    "GreaterOrEqual": lambda x, y: x >= y,
    "And": lambda x, y: x & y,
    "Or": lambda x, y: x | y,
    "Xor": lambda x, y: x.b.not_equal(x, y),
}


def _register_unary(op_type: str, name: str) -> None:
    @translates(op_type)
    def unary(b: Builder, x: Tensor) -> Tensor:
        return b.unary(name, x)


def _register_binary(op_type: str, function: Callable[[Tensor, Tensor], Tensor]) -> None:
    @translates(op_type)
    def binary(b: Builder, x: Tensor, y: Tensor, *, broadcast: int = 0, axis: int | None = None) -> Tensor:
        # Before opset 7, `axis` says where y's axes start among x's.
        if broadcast and axis is not None and y.size != 1:
            y = b.reshape(y, (*y.shape, *[1] * (x.rank - x.axis(axis) - y.rank)))
        return function(x, y)


for _op_type, _name in _UNARY.items():
    _register_unary(_op_type, _name)
for _op_type, _function in _BINARY.items():
    _register_binary(_op_type, _function)


def power(b: Builder, x: Tensor, y: Tensor) -> Tensor:
    if not x.is_float:
        if y.is_float:
            exponent = as_number(y)
            if exponent is None or exponent % 1 or not 0 <= exponent <= _MAX_UNROLLED_EXPONENT:
                return b.cast(b.binary("power", b.cast(x, FLOAT64), b.cast(y, FLOAT64)), x.dtype)
        return _integer_power(b, x, b.cast(y, INT64))
    if y.rank <= x.rank and (name := {2: "square", 0.5: "sqrt"}.get(as_number(y) or 0)):
        return x * x if name == "square" and x.dims is not None else b.unary(name, x)
    if y.rank <= x.rank and as_number(y) == 3:
        return b.unary("square", x) * x
    return b.binary("power", x, b.cast(y, x.dtype))


def _integer_power(b: Builder, x: Tensor, exponent: Tensor) -> Tensor:
    """By repeated squaring: MXNet's power has only float32's precision."""
    # An exponent past 63 overflows unless the base is 0, 1 or -1, for which only its parity counts.
    count = b.absolute(exponent)
    count = b.where(count > 63, 62 + count % 2, count)
    result, square = b.full(x.shape, 1, x.dtype), x
    for _ in range(6):
        result = b.where(b.cast(count % 2, bool), result * square, result)
        count, square = count / 2, square * square
    return b.where((exponent < 0) & (b.absolute(x) > 1), 0, result)


@translates("Mod")
def mod(b: Builder, x: Tensor, y: Tensor, *, fmod: int = 0) -> Tensor:
    if not x.is_float:
        return x - x / y * y if fmod else x % y
    # The sign comes from a reciprocal, which tells -0 from 0.
    rest = b.where(b.equal(y, 0), np.nan, b.absolute(x) % b.absolute(y))
    rest = b.where((x < 0) | (1 / x < 0), -rest, rest)
    if fmod:
        return rest
    shifted = b.where(b.not_equal(rest < 0, y < 0), rest + y, rest)
    return b.where(b.equal(rest, 0), b.where(y < 0, b.constant(-0.0, x.dtype), 0), shifted)


@translates("Neg")
def neg(b: Builder, x: Tensor) -> Tensor:
    return -x


@translates("Abs")
def absolute(b: Builder, x: Tensor) -> Tensor:
    return b.absolute(x)


@translates("Sign")
def sign(b: Builder, x: Tensor) -> Tensor:
    signs = b.cast(x > 0, x.dtype) - b.cast(x < 0, x.dtype)
    return b.where(is_nan(b, x), x, signs) if x.is_float else signs


@translates("Erf")
def erf(b: Builder, x: Tensor) -> Tensor:
    return b.cast(b.unary("erf", x if x.is_float else b.cast(x, FLOAT32)), x.dtype)


@translates("Not")
def logical_not(b: Builder, x: Tensor) -> Tensor:
    return ~x


@translates("IsNaN")
def is_nan(b: Builder, x: Tensor) -> Tensor:
    return b.not_equal(x, x)


@translates("IsInf")
def is_inf(b: Builder, x: Tensor, *, detect_negative: int = 1, detect_positive: int = 1) -> Tensor:
    negative, positive = b.equal(x, -np.inf), b.equal(x, np.inf)
    return negative & b.constant(bool(detect_negative)) | positive & b.constant(bool(detect_positive))


@translates("Sum")
def add_all(b: Builder, *inputs: Tensor) -> Tensor:
    return reduce(lambda x, y: x + y, inputs)


@translates("Mean")
def mean(b: Builder, *inputs: Tensor) -> Tensor:
    return add_all(b, *inputs) / len(inputs)


@translates("Max")
def maximum(b: Builder, *inputs: Tensor) -> Tensor:
    return reduce(b.maximum, inputs)


@translates("Min")
def minimum(b: Builder, *inputs: Tensor) -> Tensor:
    return reduce(b.minimum, inputs)


@translates("Clip")
def clip(b: Builder, x: Tensor, min: Tensor | None = None, max: Tensor | None = None) -> Tensor:
    # Before opset 11 the bounds are attributes. A missing one is the dtype's largest finite number.
    low: Operand | None
    high: Operand | None
    low, high = (b.reshape(bound, ()) if isinstance(bound, Tensor) else bound for bound in (min, max))
    if x.is_float and x.dims is None and b.call.opset >= 6:
        largest = float(np.finfo(x.dtype).max)
        low, high = -largest if low is None else low, largest if high is None else high
    if low is not None and high is not None:
        return b.clip(x, low, high)
    x = x if low is None else b.maximum(x, low)
    return x if high is None else b.minimum(x, high)


@translates("Where")
def where(b: Builder, condition: Tensor, x: Tensor, y: Tensor) -> Tensor:
    return b.where(condition, x, y)


@translates("Cast", restrictions="Only between the dtypes that MXNet stores, unless the input is constant.")
def cast(b: Builder, x: Tensor, *, to: int | str, saturate: int = 1, round_mode: str = "up") -> Tensor:
    if isinstance(to, str) and to not in onnx.TensorProto.DataType.keys():  # noqa: SIM118
        raise InvalidModelError(f"{to!r} is not an ONNX element type")
    dtype = dtypes.from_onnx(onnx.TensorProto.DataType.Value(to) if isinstance(to, str) else to)
    return _cast(b, x, dtype)


@translates("CastLike", handles_empty=True, restrictions="As Cast.")
def cast_like(b: Builder, x: Tensor, target: Tensor, *, saturate: int = 1, round_mode: str = "up") -> Tensor:
    return _cast(b, x, target.dtype)


def _cast(b: Builder, x: Tensor, dtype: np.dtype) -> Tensor:
    # `saturate` and `round_mode` concern only these targets, which NumPy rounds in another way.
    if x.dtype != dtype and dtype.name.startswith(("float8_", "float6_", "float4_")):
        raise UnsupportedError(f"MXNet has no {dtype} tensors", "export the model with float16 or float32 there.")
    if x.dtype == dtype or x.is_empty:
        return b.cast(x, dtype)
    y = b.cast(b.round_to_float16(x) if x.dtype == FLOAT16 else x, dtype)
    return b.round_to_float16(y) if dtype == FLOAT16 else y
