"""Activation functions and softmax."""

import math

from op_translations.core import Builder, InvalidModelError, Tensor, translates
from op_translations.core.dtypes import FLOAT64


def _leaky_relu(b: Builder, x: Tensor, act_type: str, **attrs: float) -> Tensor | None:
    """MXNet's own operator, where it is exact enough and there is nothing to fold."""
    if x.node is None or x.dtype == FLOAT64 or not all(1e-20 < abs(value) < 1e20 for value in attrs.values()):
        return None
    return b.op("LeakyReLU", [x], act_type=act_type, **attrs)  # type: ignore[arg-type]


@translates("Relu")
def relu(b: Builder, x: Tensor) -> Tensor:
    return b.unary("relu", x) if x.is_float else b.maximum(x, 0)


@translates("LeakyRelu")
def leaky_relu(b: Builder, x: Tensor, *, alpha: float = 0.01) -> Tensor:
    y = _leaky_relu(b, x, "leaky", slope=alpha)
    return b.where(x < 0, x * alpha, x) if y is None else y


@translates("PRelu")
def prelu(b: Builder, x: Tensor, slope: Tensor) -> Tensor:
    if b.call.opset < 7 and slope.rank == 1 and x.rank > 2:  # one slope for each channel
        slope = b.reshape(slope, (*slope.shape, *[1] * (x.rank - 2)))
    return b.where(x < 0, x * slope, x)


@translates("Elu")
def elu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    # The minimum keeps an overflow on the unused side out of the gradient.
    return b.where(x < 0, alpha * b.unary("expm1", b.minimum(x, 0)), x)


@translates("Celu")
def celu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return b.where(x < 0, alpha * b.unary("expm1", b.minimum(x, 0) / alpha), x)


@translates("Selu")
def selu(b: Builder, x: Tensor, *, alpha: float | None = None, gamma: float | None = None) -> Tensor:
    defaults = (1.6732, 1.0507) if b.call.opset < 6 else (1.67326319217681884765625, 1.05070102214813232421875)
    return (defaults[1] if gamma is None else gamma) * elu(b, x, alpha=defaults[0] if alpha is None else alpha)


@translates("ThresholdedRelu")
def thresholded_relu(b: Builder, x: Tensor, *, alpha: float = 1.0) -> Tensor:
    return b.where(x > alpha, x, 0)


@translates("HardSigmoid")
def hard_sigmoid(b: Builder, x: Tensor, *, alpha: float = 0.2, beta: float = 0.5) -> Tensor:
    return b.clip(x * alpha + beta, 0, 1)


@translates("HardSwish")
def hard_swish(b: Builder, x: Tensor) -> Tensor:
    return x * hard_sigmoid(b, x, alpha=1 / 6)


@translates("Softplus")
def softplus(b: Builder, x: Tensor) -> Tensor:
    # MXNet's softrelu goes negative. This form has the right gradient at 0 too.
    magnitude = b.where(x < 0, -x, x)
    return b.where(x < 0, 0, x) + b.unary("log1p", b.unary("exp", -magnitude))


@translates("Softsign")
def softsign(b: Builder, x: Tensor) -> Tensor:
    return x / (1 + b.absolute(x))


@translates("Mish")
def mish(b: Builder, x: Tensor) -> Tensor:
    return x * b.unary("tanh", softplus(b, x))


@translates("Gelu")
def gelu(b: Builder, x: Tensor, *, approximate: str = "none") -> Tensor:
    if approximate == "tanh":
        return x * 0.5 * (b.unary("tanh", (x + b.unary("square", x) * x * 0.044715) * math.sqrt(2 / math.pi)) + 1)
    if approximate != "none":
        raise InvalidModelError(f"{approximate!r} is not an approximation of Gelu")
    y = _leaky_relu(b, x, "gelu")
    return x * 0.5 * (b.unary("erf", x / math.sqrt(2)) + 1) if y is None else y


@translates("Shrink")
def shrink(b: Builder, x: Tensor, *, bias: float = 0.0, lambd: float = 0.5) -> Tensor:
    y = x if x.is_float else b.cast(x, FLOAT64)
    return b.cast(b.where(y < -lambd, y + bias, b.where(y > lambd, y - bias, 0)), x.dtype)


def softmax_axis(b: Builder, x: Tensor, axis: int | None) -> tuple[Tensor, int]:
    """Before opset 13, Softmax and its relatives work on all the axes from `axis` on, as one."""
    if b.call.opset >= 13:
        return x, x.axis(-1 if axis is None else axis)
    start = 1 if axis is None else axis if axis == x.rank else x.axis(axis)
    return b.flatten(x, start), start


@translates("Softmax")
def softmax(b: Builder, x: Tensor, *, axis: int | None = None) -> Tensor:
    return b.reshape(b.softmax(*softmax_axis(b, x, axis)), x.shape)


@translates("LogSoftmax")
def log_softmax(b: Builder, x: Tensor, *, axis: int | None = None) -> Tensor:
    return b.reshape(b.softmax(*softmax_axis(b, x, axis), log=True), x.shape)
