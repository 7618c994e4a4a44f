"""Normalisation layers."""

from collections.abc import Sequence

from op_translations.core import Builder, Ints, InvalidModelError, Tensor, UnsupportedError, dims, dtypes, translates
from op_translations.core.dtypes import FLOAT32, FLOAT64, held

_SMALLEST_EPSILON = 1e-30  # MXNet cannot parse a subnormal attribute


def _per_channel(b: Builder, values: Tensor, x: Tensor) -> Tensor:
    return b.reshape(b.cast(values, x.dtype), (*values.shape, *[1] * (x.rank - 1 - values.rank)))


def _moments(b: Builder, x: Tensor, axes: Sequence[int]) -> tuple[Tensor, Tensor]:
    mean = b.reduce("mean", x, axes, True)
    return mean, b.reduce("mean", b.unary("square", x - mean), axes, True)


def _normalise(
    b: Builder, x: Tensor, start: int, epsilon: float, scale: Tensor | None = None, bias: Tensor | None = None
) -> Tensor:
    """Zero mean and unit variance over the axes from `start` on, then a scale and bias that broadcast."""
    flat = b.flatten(x, start)
    size, tail = flat.shape[-1], x.shape[start:]
    if x.node is None or held(x.dtype) != FLOAT32 or not epsilon >= _SMALLEST_EPSILON:
        mean, variance = _moments(b, flat, [-1])
        y = b.reshape((flat - mean) / b.unary("sqrt", variance + epsilon), x.shape)
    else:
        fused_bias = bias is None or bias.shape == tail
        gamma, beta = b.full((size,), 1, x.dtype), b.full((size,), 0, x.dtype)
        if scale is not None and scale.shape == tail and fused_bias:
            gamma, beta, scale, bias = b.flatten(scale), beta if bias is None else b.flatten(bias), None, None
        y = b.reshape(b.op("LayerNorm", [flat, gamma, beta], axis=-1, eps=epsilon), x.shape)
    y = y if scale is None else y * scale
    return y if bias is None else y + bias


@translates("BatchNormalization")
def batch_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor,
    mean: Tensor,
    variance: Tensor,
    *,
    epsilon: float = 1e-5,
    momentum: float = 0.9,
    training_mode: int = 0,
    is_test: int = 0,
    spatial: int = 1,
) -> Tensor | tuple[Tensor, ...]:
    if b.call.opset < 14 and any(b.call.outputs[1:]):
        raise UnsupportedError("its training outputs are supported from opset 14", "export the model for inference.")
    if x.rank < 2:
        return b.reshape(batch_norm(b, b.unsqueeze(x, 1), scale, bias, mean, variance, epsilon=epsilon), x.shape)  # type: ignore[arg-type]
    parameters = [scale, bias, mean, variance]
    if spatial and any(z.rank != 1 or not dims.agree(z.size, x.shape[1]) and not x.is_empty for z in parameters):
        raise InvalidModelError("its scale, bias, mean and variance must have one entry for each channel")
    running: list[Tensor] = []
    if training_mode:
        moments = _moments(b, x, [0, *range(2, x.rank)])
        moments = tuple(b.cast(b.reshape(z, mean.shape), mean.dtype) for z in moments)  # type: ignore[assignment]
        running = [old * momentum + new * (1 - momentum) for old, new in zip((mean, variance), moments)]
        if not b.trainable:
            mean, variance = moments
    # The statistics become auxiliary states, which only variables of the main graph can be.
    is_native = (
        x.node and not b.scope.parent and scale.rank == 1 and x.dtype == FLOAT32 and epsilon >= _SMALLEST_EPSILON
    )
    if is_native and all(z.known is not None and z.dtype == FLOAT32 for z in (scale, bias, mean, variance)):
        y = b.op(
            "BatchNorm",
            [x, *parameters],
            eps=epsilon,
            momentum=momentum,
            fix_gamma=False,
            axis=1,
            use_global_stats=not b.trainable,
        )
    else:
        if b.trainable:
            mean, variance = (z if z.known is None else b.constant(z.known) for z in (mean, variance))
        scale, bias, mean, variance = (_per_channel(b, z, x) for z in (scale, bias, mean, variance))
        y = (x - mean) * (scale / b.unary("sqrt", variance + epsilon)) + bias
    return (y, *running) if running else y


@translates("InstanceNormalization")
def instance_norm(b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, epsilon: float = 1e-5) -> Tensor:
    return _normalise(b, x, 2, epsilon) * _per_channel(b, scale, x) + _per_channel(b, bias, x)


@translates("GroupNormalization")
def group_norm(
    b: Builder, x: Tensor, scale: Tensor, bias: Tensor, *, num_groups: int, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    grouped = b.reshape(x, x.shape_with(1, num_groups, x.shape[1] // num_groups))
    y = _normalise(b, grouped, 2, epsilon)
    # Opset 18 has one scale for each group, and later ones have one for each channel.
    y = y if b.call.opset < 21 else b.reshape(y, x.shape)
    return b.reshape(y * _per_channel(b, scale, y) + _per_channel(b, bias, y), x.shape)


@translates("LayerNormalization")
def layer_norm(
    b: Builder,
    x: Tensor,
    scale: Tensor,
    bias: Tensor | None = None,
    *,
    axis: int = -1,
    epsilon: float = 1e-5,
    stash_type: int = 1,
) -> list[Tensor]:
    axis = x.axis(axis)
    results = [_normalise(b, x, axis, epsilon, scale, bias)]
    if any(b.call.outputs[1:]):
        mean, variance = _moments(b, x, range(axis, x.rank))
        results += [b.cast(z, dtypes.from_onnx(stash_type)) for z in (mean, b.unary("rsqrt", variance + epsilon))]
    return results


@translates("RMSNormalization")
def rms_norm(
    b: Builder, x: Tensor, scale: Tensor, *, axis: int = -1, epsilon: float = 1e-5, stash_type: int = 1
) -> Tensor:
    mean_square = b.reduce("mean", b.unary("square", x), range(x.axis(axis), x.rank), True)
    return b.cast(x / b.unary("sqrt", mean_square + epsilon), scale.dtype) * scale


@translates("MeanVarianceNormalization", since=9)
def mean_variance_norm(b: Builder, x: Tensor, *, axes: Ints = (0, 2, 3)) -> Tensor:
    mean, variance = _moments(b, x, axes)
    return (x - mean) / (b.unary("sqrt", variance) + 1e-9)


@translates("LpNormalization")
def lp_norm(b: Builder, x: Tensor, *, axis: int = -1, p: int = 2) -> Tensor:
    if p not in (1, 2):
        raise InvalidModelError("p must be 1 or 2")
    norm = b.reduce("sum", b.absolute(x) if p == 1 else b.unary("square", x), [axis], True)
    norm = b.where(b.equal(norm, 0), 1, norm)
    return x / (norm if p == 1 else b.unary("sqrt", norm))


@translates("LRN")
def lrn(b: Builder, x: Tensor, *, size: int, alpha: float = 1e-4, beta: float = 0.75, bias: float = 1.0) -> Tensor:
    if not 0 < size <= 2**12:
        raise InvalidModelError(f"{size} is not a plausible window size")
    if size % 2 and x.rank == 4 and x.node and x.dtype != FLOAT64 and min(alpha, beta, bias) > _SMALLEST_EPSILON:
        return b.op("LRN", [x], nsize=size, alpha=alpha, beta=beta, knorm=bias)
    squares = b.pad_axis(b.unary("square", x), 1, (size - 1) // 2, size // 2)
    total = sum(b.narrow(squares, 1, offset, x.shape[1]) for offset in range(size))
    return x / b.binary("power", total * (alpha / size) + bias, beta)
