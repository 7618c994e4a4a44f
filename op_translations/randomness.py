"""Random operators and Dropout."""

import numpy as np

from op_translations.core import Builder, Ints, InvalidModelError, Shape, Tensor, dtypes, translates
from op_translations.core.dtypes import BOOL, FLOAT32, FLOAT64, INT32

_SEED = "`seed` is ignored: the numbers follow `mx.random.seed`."


def _draw(b: Builder, distribution: str, shape: Shape, dtype: np.dtype) -> Tensor:
    """Standard "normal" or "uniform" numbers. MXNet could misread or refuse other parameters."""
    if dtype.kind != "f":
        dtypes.held(dtype)
        raise InvalidModelError(f"it cannot draw numbers of the type {dtype}")
    return b.op(f"_random_{distribution}_like", [b.cast(b.template(shape or (1,)), dtype)], shape)


@translates("RandomNormal", restrictions=_SEED)
def random_normal(
    b: Builder, *, shape: Ints, dtype: int = 1, mean: float = 0.0, scale: float = 1.0, seed: float = 0
) -> Tensor:
    return _draw(b, "normal", tuple(shape), dtypes.from_onnx(dtype)) * scale + mean


@translates("RandomUniform", restrictions=_SEED)
def random_uniform(
    b: Builder, *, shape: Ints, dtype: int = 1, low: float = 0.0, high: float = 1.0, seed: float = 0
) -> Tensor:
    return _draw(b, "uniform", tuple(shape), dtypes.from_onnx(dtype)) * (high - low) + low


@translates("RandomNormalLike", restrictions=_SEED)
def random_normal_like(b: Builder, x: Tensor, *, dtype: int = 0, **parameters: float) -> Tensor:
    return random_normal(b, shape=x.shape, dtype=dtype or dtypes.to_onnx(x.dtype), **parameters)  # type: ignore[arg-type]


@translates("RandomUniformLike", restrictions=_SEED)
def random_uniform_like(b: Builder, x: Tensor, *, dtype: int = 0, **parameters: float) -> Tensor:
    return random_uniform(b, shape=x.shape, dtype=dtype or dtypes.to_onnx(x.dtype), **parameters)  # type: ignore[arg-type]


def _happens(b: Builder, chance: Tensor, shape: Shape) -> Tensor:
    """In float64, as MXNet's float32 numbers can reach 1."""
    return _draw(b, "uniform", shape, FLOAT64) < b.cast(chance, FLOAT64)


@translates("Bernoulli", restrictions=_SEED)
def bernoulli(b: Builder, x: Tensor, *, dtype: int = 0, seed: float = 0) -> Tensor:
    return b.cast(_happens(b, x, x.shape), dtypes.from_onnx(dtype) if dtype else x.dtype)


@translates("Multinomial", restrictions=_SEED)
def multinomial(b: Builder, logits: Tensor, *, dtype: int = 6, sample_size: int = 1, seed: float = 0) -> Tensor:
    batch, classes = logits.shape
    chances = b.op("BlockGrad", [b.softmax(b.cast(logits, FLOAT64), 1)])
    samples = b.op("_sample_multinomial", [chances], (batch, sample_size), INT32, shape=(sample_size,), dtype="int32")
    # When rounding leaves a draw past every class, MXNet gives the last one, even if that is ruled out.
    last = b.reduce("max", b.where(chances > 0, b.arange(classes, INT32), 0), [1], keepdims=True)
    return b.cast(b.minimum(samples, last), dtypes.from_onnx(dtype))


@translates("Dropout", restrictions=_SEED)
def dropout_with_attributes(b: Builder, x: Tensor, *, ratio: float = 0.5, is_test: int = 0) -> tuple[Tensor, Tensor]:
    y, mask = dropout(b, x, b.constant(ratio, FLOAT32), b.constant(b.call.opset < 7 and not is_test))
    return y, mask if b.call.opset >= 10 else b.cast(mask, x.dtype)


@translates("Dropout", since=12, restrictions=_SEED)
def dropout(
    b: Builder, x: Tensor, ratio: Tensor | None = None, training_mode: Tensor | None = None, *, seed: int = 0
) -> tuple[Tensor, Tensor]:
    ratio = b.constant(0.5) if ratio is None else b.cast(b.reshape(ratio, ()), FLOAT64)
    training = b.constant(False) if training_mode is None else b.reshape(training_mode, ())
    is_invalid = ~((ratio >= 0) & (ratio < 1))
    if b.trainable and training.value is not None and ratio.value is not None and not is_invalid.value:
        scale = b.op("Dropout", [b.op("ones_like", [x])], p=float(ratio.value))
        return x * scale, scale > 0
    ratio = b.guard(b.where(training, ratio, 0), training & is_invalid, "its ratio must be at least 0 and below 1")
    if ratio.value is not None and ratio.value == 0:
        return x, b.full(x.shape, True, BOOL)
    mask = _happens(b, 1 - ratio, x.shape)
    return x * b.cast(mask, x.dtype) * b.cast(1 / (1 - ratio), x.dtype), mask
