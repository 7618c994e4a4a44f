"""Resize and Upsample: the length and the scale of each axis. `resampling` does the rest."""

import operator
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import reduce
from typing import Any

import numpy as np

from op_translations.core import (
    Builder,
    Dim,
    Floats,
    Ints,
    InvalidModelError,
    Tensor,
    UnsupportedError,
    dims,
    fixed,
    translates,
)
from op_translations.core.dtypes import FLOAT32, FLOAT64, INT64, limits
from op_translations.core.emitter import MAX_ELEMENTS
from op_translations.resampling import Method, Stretch, as_float, resample, source_coordinates

_LONGEST_IMAGE_AXIS, _LONGEST_SIGNAL = 2**13, 2**18  # up to which a fraction must round as the scale does
_RESTRICTIONS = (
    "Sizes and coordinates round in float32, as in onnxruntime. Interpolated integers may differ from its by 1. "
    "Scales that are not constant, or that round like no simple fraction (1.3), make a dynamic axis need SymbolBlock, "
    "and so does keep_aspect_ratio_policy. Antialiasing between unrelated dynamic sizes takes only finite values."
)
_AMBIGUOUS = "with align_corners and a scale that gives a fractional length, ONNX's tests and onnxruntime disagree"


@translates("Upsample")
def upsample_1(b: Builder, x: Tensor, *, height_scale: float, width_scale: float, mode: str = "nearest") -> Tensor:
    return upsample_7(b, x, scales=[1, 1, height_scale, width_scale], mode=mode)


@translates("Upsample", since=7)
def upsample_7(b: Builder, x: Tensor, *, scales: Floats, mode: str = "nearest") -> Tensor:
    return resize_10(b, x, b.constant(scales, FLOAT32), mode=mode)


@translates("Upsample", since=9, restrictions=_RESTRICTIONS)
@translates("Resize", since=10, restrictions=_RESTRICTIONS)
def resize_10(b: Builder, x: Tensor, scales: Tensor, *, mode: str = "nearest") -> Tensor:
    mode = "linear" if mode == "bilinear" else mode
    return resize(
        b, x, None, scales, mode=mode, coordinate_transformation_mode="asymmetric", nearest_mode="before_opset_11"
    )


@translates("Resize", since=11, restrictions=f"{_RESTRICTIONS} From opset 19 it is an error where, {_AMBIGUOUS}.")
def resize(
    b: Builder,
    x: Tensor,
    roi: Tensor | None = None,
    scales: Tensor | None = None,
    sizes: Tensor | None = None,
    *,
    axes: Ints | None = None,
    keep_aspect_ratio_policy: str = "stretch",
    **attributes: Any,
) -> Tensor:
    method, axes = Method(**attributes), x.axes(axes or None)
    transform = method.coordinate_transformation_mode
    if len(set(axes)) < len(axes):
        raise InvalidModelError("its axes repeat")
    scales, sizes = (None if z is None or z.is_empty else z for z in (scales, sizes))
    if sizes is not None and scales is None:
        lengths = [b.read_dims(item)[0] for item in _items(b, sizes, len(axes), "sizes")]
        x = b.guard(x, b.from_dims(lengths) < 0, "its sizes are negative")
        stretches = _from_sizes(b, x, axes, lengths, keep_aspect_ratio_policy)
    elif scales is not None and sizes is None:
        stretches = []
        for axis, scale in zip(axes, _items(b, scales, len(axes), "scales")):
            x, stretch = _from_scale(b, x, axis, scale)
            stretches.append(stretch)
        # PyTorch means what onnxruntime computes.
        if transform == "align_corners" and b.call.opset >= 19 and b.producer != "pytorch":
            x = reduce(lambda x, s: _require_whole_length(b, x, s), stretches, x)
    else:
        raise InvalidModelError("it needs either scales or sizes")
    if scales is not None or keep_aspect_ratio_policy != "stretch":
        groups = [[s] for s in stretches] if method.antialias else [stretches]
        stretches = [s for group in groups for s in _copy_if_same_shape(b, group)]
    if transform == "tf_crop_and_resize" and roi is not None and not roi.is_empty:
        ends = _items(b, b.cast(roi, FLOAT32), 2 * len(axes), "roi")
        stretches = [replace(s, roi=(start, end)) for s, start, end in zip(stretches, ends, ends[len(axes) :])]
    elif transform == "tf_crop_and_resize":
        method = replace(method, coordinate_transformation_mode="align_corners")
    return _apply(b, x, [s for s in stretches if not _is_identity(s)], method)


def _items(b: Builder, vector: Tensor, count: int, name: str) -> list[Tensor]:
    """The elements as scalars. Exporters join constants for the batch and channels to what they compute."""

    def split(x: Tensor) -> list[Tensor]:
        if x.op == "Concat" and x.node and all(part.rank == 1 for part in x.node.inputs):
            return [item for part in x.node.inputs for item in split(part)]
        return [b.select(x, 0, index) for index in range(fixed(x.size, f"the length of its {name}"))]

    if vector.rank != 1 or isinstance(vector.size, int) and vector.size != count:
        raise InvalidModelError(f"its {name} should have {count} entries")
    return split(b.reshape(vector, (count,)) if vector.known is None else b.constant(vector.known))


def _from_sizes(b: Builder, x: Tensor, axes: Ints, lengths: Sequence[Dim], policy: str) -> list[Stretch]:
    stretches = [_stretch_to(b, axis, x.shape[axis], length) for axis, length in zip(axes, lengths)]
    if policy == "stretch":
        return stretches
    if policy not in ("not_larger", "not_smaller"):
        raise InvalidModelError(f"{policy!r} is not a keep_aspect_ratio_policy")
    scale = reduce(b.minimum if policy == "not_larger" else b.maximum, (s.scale for s in stretches))
    exact = [b.cast(scale * as_float(b, s.size), FLOAT64) for s in stretches]
    return [Stretch(s.axis, s.size, _length(b, length + 0.5), scale) for s, length in zip(stretches, exact)]


def _stretch_to(b: Builder, axis: int, size: Dim, length: Dim) -> Stretch:
    if size == 0 and length != 0:
        raise InvalidModelError("it resizes an empty axis to one that is not empty")
    factor = 1 if size == 0 else dims.exact_quotient(length, dims.logical(size))
    if isinstance(factor, int) and factor > 0:
        return Stretch(axis, size, size * factor, b.constant(factor, FLOAT32), factor)
    return Stretch(axis, size, b.extent(length), as_float(b, length) / as_float(b, size))


def _from_scale(b: Builder, x: Tensor, axis: int, scale: Tensor) -> tuple[Tensor, Stretch]:
    """The stretch, and `x` behind the checks that it needs."""
    size = x.shape[axis]
    scale = b.materialize(scale)
    is_valid = (scale > 0) & (scale < MAX_ELEMENTS)
    x = b.guard(x, ~is_valid, "its scales must be positive and finite")
    product = as_float(b, dims.logical(size)) * b.where(is_valid, scale, 1)
    if scale.value is not None and scale.value % 1 == 0:
        return x, _stretch_to(b, axis, size, dims.logical(size) * int(scale.value))
    longest = _LONGEST_SIGNAL if x.rank <= 3 else _LONGEST_IMAGE_AXIS
    if scale.value is None or isinstance(size, int) or not (fraction := _as_fraction(scale.value, longest)):
        return x, Stretch(axis, size, _length(b, product), scale)
    length = dims.logical(size) * fraction.numerator // fraction.denominator
    differs = b.not_equal(b.cast(product, INT64), b.dim_value(length))
    x = b.guard(x, differs, "an axis is so long that float32 cannot tell its scaled length; export with sizes")
    return x, Stretch(axis, size, b.extent(length), scale)


def _as_fraction(scale: np.ndarray, longest: int) -> Fraction | None:
    """A fraction that gives the lengths that the scale gives in float32. Shape inference can follow a fraction."""
    fraction = Fraction(float(scale)).limit_denominator(2**12)
    sizes = np.arange(longest)
    expected = (sizes.astype(FLOAT32) * scale).astype(INT64)
    return fraction if np.array_equal(sizes * fraction.numerator // fraction.denominator, expected) else None


def _length(b: Builder, length: Tensor) -> Dim:
    return b.extent(b.read_dims(b.cast(length, INT64), low=0)[0])


def _require_whole_length(b: Builder, x: Tensor, s: Stretch) -> Tensor:
    if s.factor is not None:
        return x
    differs = b.not_equal(as_float(b, s.size) * s.scale, as_float(b, s.length))
    if differs.value is not None and differs.value:
        raise UnsupportedError(_AMBIGUOUS, "export with sizes instead of scales, or at opset 18.")
    return b.guard(x, differs, f"{_AMBIGUOUS}; export with sizes instead of scales, or at opset 18")


def _copy_if_same_shape(b: Builder, stretches: list[Stretch]) -> list[Stretch]:
    """onnxruntime and PyTorch copy when scales are too near to 1 to change the shape; with antialias, axis by axis."""
    changes = [dims.logical(s.length) - dims.logical(s.size) for s in stretches]
    if any(dims.at_least(change, 1) or dims.at_least(-1, change) for change in changes):
        return stretches
    all_same = reduce(operator.and_, (b.equal(b.dim_value(change), 0) for change in changes), b.constant(True))
    return [s if s.factor else replace(s, scale=b.where(all_same, 1, s.scale)) for s in stretches]


def _is_identity(s: Stretch) -> bool:
    values = [x.value for x in (s.scale, *(s.roi or ()))]
    return s.length == s.size and values in ([1], [1, 0, 1])


def _apply(b: Builder, x: Tensor, stretches: list[Stretch], method: Method) -> Tensor:
    lengths = {s.axis: s.length for s in stretches}
    shape = tuple(lengths.get(axis, size) for axis, size in enumerate(x.shape))
    if 0 in shape:
        return b.empty(shape, x.dtype)
    y = x if x.is_float or method.mode == "nearest" else b.cast(x, FLOAT64)
    # The last axis is the slowest to move, so it goes when the tensor is smallest.
    shrinking = [s for s in stretches if dims.at_least(s.size, s.length)]
    for s in shrinking + [s for s in reversed(stretches) if not dims.at_least(s.size, s.length)]:
        y = resample(b, y, s, method)
    for s in stretches:
        if s.roi:
            source = source_coordinates(b, s, "tf_crop_and_resize", b.positions(shape, s.axis, FLOAT32))
            y = b.where((source < 0) | (source > as_float(b, s.size - 1)), method.extrapolation_value, y)
    if y.dtype != x.dtype:
        # onnxruntime truncates a plain linear blend, and rounds the rest.
        rounded = y if method.mode == "linear" and not method.antialias else b.unary("_npi_around", y)
        y = b.cast(b.clip(rounded, *limits(x.dtype)), x.dtype)
    return y
