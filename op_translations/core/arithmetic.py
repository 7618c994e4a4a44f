"""Elementwise primitives, with NumPy's broadcasting and ONNX's integer rules."""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

import numpy as np

from op_translations.core import dims, symbolic
from op_translations.core.dims import Expr
from op_translations.core.dtypes import BOOL, FLOAT16, FLOAT32, FLOAT64, MXNET_TYPE_CODES, held
from op_translations.core.errors import InvalidModelError
from op_translations.core.values import Operand, Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

MAX_BROADCAST_RANK = 5


def _divide_arrays(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    return x / y if x.dtype.kind == "f" else (x - np.fmod(x, y)) // y


# The NumPy twin, then MXNet's operators for a number on the right and on the left.
_BINARY: dict[str, tuple[Callable[..., Any], str | None, str | None]] = {
    "add": (np.add, "_plus_scalar", "_plus_scalar"),
    "sub": (np.subtract, "_minus_scalar", "_rminus_scalar"),
    "mul": (np.multiply, "_mul_scalar", "_mul_scalar"),
    "div": (_divide_arrays, "_div_scalar", "_rdiv_scalar"),
    "mod": (np.mod, None, None),
    "power": (np.power, "_power_scalar", "_rpower_scalar"),
    "maximum": (np.maximum, "_maximum_scalar", "_maximum_scalar"),
    "minimum": (np.minimum, "_minimum_scalar", "_minimum_scalar"),
    "equal": (np.equal, "_equal_scalar", "_equal_scalar"),
    "not_equal": (np.not_equal, "_not_equal_scalar", "_not_equal_scalar"),
    "greater": (np.greater, "_greater_scalar", "_lesser_scalar"),
    "greater_equal": (np.greater_equal, "_greater_equal_scalar", "_lesser_equal_scalar"),
    "lesser": (np.less, "_lesser_scalar", "_greater_scalar"),
    "lesser_equal": (np.less_equal, "_lesser_equal_scalar", "_greater_equal_scalar"),
    **{name: (getattr(np, name), None, None) for name in ("bitwise_and", "bitwise_or", "bitwise_xor")},
}
_COMPARISONS = ("equal", "not_equal", "greater", "greater_equal", "lesser", "lesser_equal")
_NEUTRAL = {"add": 0, "sub": 0, "mul": 1, "div": 1, "power": 1}

_UNARY: dict[str, Callable[..., Any]] = {
    **{name: getattr(np, name) for name in ("abs", "ceil", "floor", "trunc", "sqrt", "square", "reciprocal", "sign")},
    **{name: getattr(np, name) for name in ("exp", "expm1", "log", "log1p", "sin", "cos", "tan", "sinh", "cosh")},
    **{name: getattr(np, name) for name in ("tanh", "arcsin", "arccos", "arctan", "arcsinh", "arccosh", "arctanh")},
    "_npi_around": np.rint,
    "erf": np.vectorize(math.erf, otypes=[float]),
    "relu": lambda x: np.maximum(x, 0),
    "rsqrt": lambda x: 1 / np.sqrt(x),
    "sigmoid": lambda x: 1 / (1 + np.exp(-x)),
}


def operands(b: Builder, *items: Operand) -> list[Tensor]:
    """Tensors of one dtype, which numbers, arrays and dims take from the first tensor among them."""
    dtype = next((item.dtype for item in items if isinstance(item, Tensor)), None)
    if dtype is None:
        raise TypeError("one operand must be a tensor")
    tensors = [
        item if isinstance(item, Tensor) else (b.from_dims if isinstance(item, Expr) else b.constant)(item, dtype)
        for item in items
    ]
    if any(x.dtype != dtype for x in tensors):
        raise InvalidModelError(f"it mixes the dtypes {' and '.join(str(x.dtype) for x in tensors)}")
    return tensors


def as_number(x: Tensor) -> float | None:
    """The one value of a constant that MXNet reads exactly from a scalar operator's attribute."""
    if x.value is None or x.value.size != 1 or x.is_weight:
        return None
    number = x.value.item()
    if x.dtype in (FLOAT32, FLOAT16):
        return number if number == 0 or 1e-30 < abs(number) < 1e30 else None
    if x.dtype == FLOAT64:
        return number if abs(number) < 2**24 and number.is_integer() else None
    return int(number) if x.dtype.kind in "biu" and abs(number) < 2**24 else None


def unary(b: Builder, name: str, x: Tensor) -> Tensor:
    """An MXNet operator of one tensor, such as "exp"."""
    result = symbolic.evaluate(b, name, [x], x.dtype)
    return b.op(name, [x], fold=_UNARY[name]) if result is None else result


def binary(b: Builder, name: str, left: Operand, right: Operand) -> Tensor:
    """`broadcast_<name>`. Comparisons give bool. For "div" and "mod" use `divide` and `modulo`, which are safe."""
    x, y = operands(b, left, right)
    dtype = BOOL if name in _COMPARISONS else x.dtype
    shape = dims.broadcast_shapes(x.shape, y.shape)
    fold, with_right_number, with_left_number = _BINARY[name]
    rule = "truncating_div" if name == "div" and not x.is_float else name
    if (result := symbolic.evaluate(b, rule, [x, y], dtype)) is not None:
        return result
    if x.value is None or y.value is None:
        for tensor, other, op in (x, y, with_right_number), (y, x, with_left_number):
            number = as_number(other)
            if number is None or op is None:
                continue
            if number == _NEUTRAL.get(name) and op == with_right_number:
                return b.reshape(tensor, shape)
            if name in ("maximum", "minimum") and tensor.is_float:
                break  # the scalar forms drop a NaN
            return _retype(b, b.reshape(b.op(op, [tensor], scalar=number), shape), dtype)
    if len(shape) > MAX_BROADCAST_RANK and x.shape != y.shape:
        x, y = b.expand(x, shape), b.expand(y, shape)
    op = f"_npi_{name}" if name.startswith("bitwise") else f"broadcast_{name}"
    return _retype(b, b.op(op, [x, y], shape, fold=fold), dtype)


def _retype(b: Builder, x: Tensor, dtype: np.dtype) -> Tensor:
    """MXNet's comparisons give 0 and 1 in the dtype of their inputs."""
    return x if x.dtype == dtype else b.op("Cast", [x], None, dtype, fold=lambda x: x, dtype=held(dtype).name)


def divide(b: Builder, left: Operand, right: Operand) -> Tensor:
    """Integers round toward zero."""
    x, y = operands(b, left, right)
    if x.is_float or _is_safe_divisor(y):
        return b.binary("div", x, y)
    # A divisor of 0, or of -1 under the lowest integer, kills the process in MXNet.
    shape = dims.broadcast_shapes(x.shape, y.shape)
    y = b.guard(y, b.expand(b.equal(y, 0), shape), "it divides an integer by zero")
    negates = b.equal(y, -1) if y.dtype.kind == "i" else b.constant(False)
    return b.where(negates, -x, b.binary("div", x, b.where(negates | b.equal(y, 0), 1, y)))


def _is_safe_divisor(y: Tensor) -> bool:
    if y.dims is not None:
        return all(dims.at_least(dim, 1) for dim in y.dims.flat)
    return y.value is not None and not np.isin(y.value, (0, -1)).any()


def floor_divide(b: Builder, left: Operand, right: Operand) -> Tensor:
    x, y = operands(b, left, right)
    if x.is_float:
        return b.unary("floor", x / y)
    if (result := symbolic.evaluate(b, "floor_div", [x, y], x.dtype)) is not None:
        return result
    quotient = x / y
    rest = x - quotient * y
    return quotient - b.cast(b.not_equal(rest, 0) & b.not_equal(rest < 0, y < 0), x.dtype)


def modulo(b: Builder, left: Operand, right: Operand) -> Tensor:
    """The result has the divisor's sign. A float modulo 0 is 0."""
    x, y = operands(b, left, right)
    return b.binary("mod", x, y) if x.is_float else x - x // y * y


def equal(b: Builder, x: Operand, y: Operand) -> Tensor:
    return b.binary("equal", x, y)


def not_equal(b: Builder, x: Operand, y: Operand) -> Tensor:
    return b.binary("not_equal", x, y)


def minimum(b: Builder, x: Operand, y: Operand) -> Tensor:
    return b.binary("minimum", x, y)


def maximum(b: Builder, x: Operand, y: Operand) -> Tensor:
    return b.binary("maximum", x, y)


def clip(b: Builder, x: Tensor, low: Operand, high: Operand) -> Tensor:
    _, lows, highs = operands(b, x, low, high)
    bounds = as_number(lows), as_number(highs)
    # MXNet's own clip may misread a bound's last digit, unless the bound is whole.
    if x.node and x.is_float and all(bound is not None and abs(bound) < 2**16 and bound % 1 == 0 for bound in bounds):
        a_min, a_max = bounds
        if a_min < a_max:  # type: ignore[operator]
            return b.op("clip", [x], a_min=a_min, a_max=a_max)
    return b.minimum(b.maximum(x, lows), highs)


def absolute(b: Builder, x: Tensor) -> Tensor:
    if x.is_float:
        return b.unary("abs", x)
    return b.maximum(x, -x) if x.dtype.kind == "i" else x  # MXNet's abs loses bits of an int64


def where(b: Builder, condition: Tensor, if_true: Operand, if_false: Operand) -> Tensor:
    x, y = operands(b, if_true, if_false)
    shape = dims.broadcast_shapes(condition.shape, x.shape, y.shape)
    if condition.value is not None and (condition.value.all() or not condition.value.any()):
        chosen = x if condition.value.all() else y
        if dims.broadcast_shapes(condition.shape, chosen.shape) == shape:
            return b.expand(chosen, shape)
    if (result := symbolic.evaluate(b, "where", [condition, x, y], x.dtype)) is not None:
        return result
    if len(shape) > MAX_BROADCAST_RANK:
        return b.reshape(b.where(*(b.flatten(b.expand(z, shape)) for z in (condition, x, y))), shape)
    result = b.op("_npi_where", [condition, x, y], shape, x.dtype, fold=np.where)
    # Its backward pass fails on integers.
    return b.op("BlockGrad", [result]) if b.trainable and result.node and not x.is_float else result


def cast(b: Builder, x: Tensor, dtype: Any) -> Tensor:
    dtype = np.dtype(dtype)
    if x.dtype == dtype:
        return x
    if dtype.kind in "OSU" or x.dtype.kind in "OSU":
        held(x.dtype), held(dtype)
    if dtype == BOOL:
        return b.not_equal(x, 0)
    if (result := symbolic.evaluate(b, "to_float" if dtype.kind == "f" else "to_int", [x], dtype)) is not None:
        return result
    if x.value is not None:
        return b.op("Cast", [x], None, dtype, fold=lambda x: x)
    if (original := b.recall(("cast", x, dtype))) is not None:
        return original
    return b.op("Cast", [x], None, dtype, dtype=held(dtype).name)


def cast_exactly(b: Builder, x: Tensor, dtype: np.dtype) -> Tensor:
    """A cast that the caller knows to lose nothing, so that casting back costs nothing either.

    If MXNet lacks the dtype, it goes on holding the old one, and any operator that computes in the new one is refused.
    """
    if x.node is None or dtype in MXNET_TYPE_CODES:
        result = b.cast(x, dtype)
    else:
        (result,) = b.node("Cast", [x], [(x.shape, x.dtype)], {"dtype": held(x.dtype).name}).outputs
        result.dtype = dtype
    if result.node:
        b.once(("cast", result, x.dtype), lambda: x)
    return result


def round_to_float16(b: Builder, x: Tensor) -> Tensor:
    """Drop the extra precision that a float16 tensor has from being computed in float32."""
    if x.value is not None:
        with np.errstate(all="ignore"):
            return Tensor(b, FLOAT16, x.shape, value=x.value.astype(FLOAT16, copy=False), is_weight=x.is_weight)
    return b.op("Cast", [b.op("Cast", [x], dtype="float16")], dtype="float32")
