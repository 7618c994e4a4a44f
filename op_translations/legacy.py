"""Experimental operators of the first opsets, which old files still hold."""

from op_translations.activations import softplus
from op_translations.core import Builder, Floats, Ints, InvalidModelError, Tensor, dtypes, translates
from op_translations.norm import mean_variance_norm


@translates("ConstantFill")
def constant_fill(
    b: Builder,
    x: Tensor | None = None,
    *,
    dtype: int = 1,
    extra_shape: Ints = (),
    input_as_shape: int = 0,
    shape: Ints = (),
    value: float = 0.0,
) -> Tensor:
    sizes = shape if x is None else b.read_dims(x) if input_as_shape else b.onnx_shape(x)
    return b.full([b.extent(size) for size in (*sizes, *extra_shape)], value, dtypes.from_onnx(dtype))


@translates("Affine")
def affine(b: Builder, x: Tensor, *, alpha: float = 1.0, beta: float = 0.0) -> Tensor:
    return x * alpha + beta


@translates("ImageScaler")
def image_scaler(b: Builder, x: Tensor, *, bias: Floats = (0.0,), scale: float = 1.0) -> Tensor:
    return x * scale + b.reshape(b.constant(bias, x.dtype), (len(bias), 1, 1))


@translates("ScaledTanh")
def scaled_tanh(b: Builder, x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return alpha * b.unary("tanh", x * beta)


@translates("ParametricSoftplus")
def parametric_softplus(b: Builder, x: Tensor, *, alpha: float, beta: float) -> Tensor:
    return alpha * softplus(b, x * beta)


@translates("Scale")
def scale(b: Builder, x: Tensor, *, scale: float = 1.0) -> Tensor:
    return x * scale


@translates("Crop")
def crop(b: Builder, x: Tensor, *, border: Ints, scale: Ints | None = None) -> Tensor:
    if x.rank != 4 or len(border) != 4:
        raise InvalidModelError("it takes a 4-D input and four borders")
    left, top, right, bottom = border
    ends = (top + scale[0], left + scale[1]) if scale else (x.shape[2] - bottom, x.shape[3] - right)
    return b.slice(b.slice(x, 2, top, ends[0]), 3, left, ends[1])


@translates("MeanVarianceNormalization")
def old_mean_variance_norm(b: Builder, x: Tensor, *, across_channels: int = 0, normalize_variance: int = 1) -> Tensor:
    axes = [axis for axis in range(x.rank) if across_channels or axis != 1]
    return mean_variance_norm(b, x, axes=axes) if normalize_variance else x - b.reduce("mean", x, axes, True)
