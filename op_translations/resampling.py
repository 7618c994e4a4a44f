"""Resamples one axis of a tensor, for Resize. Coordinates are float32 and round as onnxruntime's do."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

import numpy as np

from op_translations.core import Builder, Dim, InvalidModelError, Tensor, dims
from op_translations.core.dtypes import FLOAT32, INT64

_TIE = 1e-6  # onnxruntime takes a coordinate this near to a half for a tie
_RADII = {"linear": 1, "cubic": 2}
_PERIODIC = ("half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "tf_half_pixel_for_nn", "asymmetric")


@dataclass(frozen=True)
class Stretch:
    """What happens to one axis: `size` entries become `length`. The tensors are float32 scalars."""

    axis: int
    size: Dim
    length: Dim
    scale: Tensor
    factor: Dim | None = None  # the scale, where it is known to be whole
    roi: tuple[Tensor, Tensor] | None = None


@dataclass(frozen=True)
class Method:
    """Resize's attributes that say how to sample."""

    mode: str = "nearest"
    coordinate_transformation_mode: str = "half_pixel"
    nearest_mode: str = "round_prefer_floor"
    antialias: int = 0
    cubic_coeff_a: float = -0.75
    exclude_outside: int = 0
    extrapolation_value: float = 0.0


def as_float(b: Builder, dim: Dim) -> Tensor:
    """A dim as a float32 on which arithmetic rounds at each step, instead of staying symbolic."""
    return b.cast(b.dim_value(dim), FLOAT32)


def source_coordinates(b: Builder, s: Stretch, transform: str, position: Tensor | None = None) -> Tensor:
    """Where in the input each output position lies."""
    position = b.arange(s.length, FLOAT32) if position is None else position
    size, length = as_float(b, s.size), as_float(b, s.length)
    match transform:
        case "asymmetric":
            return position / s.scale
        case "tf_half_pixel_for_nn":
            return b.where(b.equal(s.scale, 1), position, (position + 0.5) / s.scale)
        case "half_pixel":
            return (position + 0.5) / s.scale - 0.5
        case "pytorch_half_pixel":
            return b.where(b.from_dims(s.length) > 1, (position + 0.5) / s.scale - 0.5, 0)
        case "half_pixel_symmetric":
            offset = size / 2 * (1 - length / (s.scale * size))
            wide_offset, wide_position, wide_scale = (b.cast(x, np.float64) for x in (offset, position, s.scale))
            return b.cast(wide_offset + (wide_position + 0.5) / wide_scale - 0.5, FLOAT32)
        case "align_corners":
            return position * (size - 1) / b.maximum(length - 1, 1)
        case "tf_crop_and_resize" if s.roi:
            start, end = s.roi
            spread = start * (size - 1) + position * (end - start) * (size - 1) / (length - 1)
            return b.where(length > 1, spread, (start + end) * 0.5 * (size - 1))
    raise InvalidModelError(f"{transform!r} is not a coordinate_transformation_mode")


def resample(b: Builder, x: Tensor, s: Stretch, method: Method) -> Tensor:
    if s.size == 1:
        return b.repeat(x, s.axis, s.length)
    if s.factor is not None and _repeats(b, s, method):
        return b.repeat(x, s.axis, s.factor)
    source = source_coordinates(b, s, method.coordinate_transformation_mode)
    # `take` copies whole rows of a leading axis, and is many times slower on any other.
    rows = b.move_axis(x, s.axis, 0)
    if method.mode == "nearest":
        rows = b.take(rows, _nearest(b, source, s, method.nearest_mode))
    elif method.mode == "linear" and not method.antialias and x.rank <= 3:
        rows = _blend(b, rows, source)
    else:
        rows = b.reshape(_filter(b, b.flatten(rows, 1), source, s, method), rows.shape_with(0, s.length))
    return b.move_axis(rows, 0, s.axis)


def _repeats(b: Builder, s: Stretch, method: Method) -> bool:
    """Whether each entry just comes out `factor` times: it does if the first and the last copy of one do."""
    transform = method.coordinate_transformation_mode
    if method.mode != "nearest" or transform not in _PERIODIC or not isinstance(s.factor, int):
        return False
    period = replace(s, size=1, length=s.factor)
    ends = source_coordinates(b, period, transform, b.constant([0, s.factor - 1], FLOAT32))
    index = _nearest(b, ends, period, method.nearest_mode).value
    return index is not None and not index.any()


def _nearest(b: Builder, source: Tensor, s: Stretch, mode: str) -> Tensor:
    below, above = b.unary("floor", source), b.unary("ceil", source)
    match mode:
        case "floor":
            chosen = below
        case "ceil":
            chosen = above
        case "round_prefer_floor":
            chosen = b.where(source - below - 0.5 > _TIE, above, below)
        case "round_prefer_ceil":
            chosen = b.where(source - below - 0.5 < -_TIE, below, above)
        case "before_opset_11":
            chosen = b.where(s.scale < 1, above, below)
        case _:
            raise InvalidModelError(f"{mode!r} is not a nearest_mode")
    return b.cast(chosen, INT64)


def _blend(b: Builder, rows: Tensor, source: Tensor) -> Tensor:
    """Linear interpolation of a signal, whose rows are too short for a matrix product each."""
    source = b.clip(source, 0, as_float(b, rows.shape[0] - 1))
    below = b.unary("floor", source)
    index = b.cast(below, INT64)
    share = b.reshape(b.cast(source - below, rows.dtype), (*source.shape, *[1] * (rows.rank - 1)))
    return b.take(rows, index) * (1 - share) + b.take(rows, index + 1) * share


def _filter(b: Builder, rows: Tensor, source: Tensor, s: Stretch, method: Method) -> Tensor:
    """Each output row as a weighted sum of the input rows around its source. Past an end, that end repeats."""
    if method.mode not in _RADII:
        raise InvalidModelError(f"{method.mode!r} is not a mode")
    source = b.unsqueeze(source, 1)
    radius = _stretched_radius(b, s, _RADII[method.mode]) if method.antialias else _RADII[method.mode]
    if radius is None:
        return _filter_densely(b, rows, source, s, method)
    taps = b.unary("floor", source) + b.cast(b.arange(2 * radius) - (radius - 1), FLOAT32)
    weights = b.cast(_weights(b, taps, source, s, method), rows.dtype)
    return b.squeeze(b.matmul(b.unsqueeze(weights, 1), b.take(rows, b.cast(taps, INT64))), 1)


def _stretched_radius(b: Builder, s: Stretch, radius: int) -> Dim | None:
    """How many rows on each side an antialiasing filter can cover, if carriers can make that size."""
    if s.scale.value is not None:
        return math.ceil(radius / min(float(s.scale.value), 1))
    # Where the length was rounded up, the scale is below length / size, but by less than half.
    if isinstance(s.length, int):
        return radius * dims.ceil_divide(2 * s.size, max(2 * s.length - 1, 1))
    return next((radius * k for k in (2, 4, 8, 16) if dims.at_least(k * (2 * s.length - 1), 2 * s.size)), None)


def _filter_densely(b: Builder, rows: Tensor, source: Tensor, s: Stretch, method: Method) -> Tensor:
    """The same as one matrix product, for a filter that may be as wide as twice the input."""
    margin = 2 * _RADII[method.mode] * s.size
    weights = _weights(b, b.cast(b.arange(s.size + 2 * margin) - margin, FLOAT32), source, s, method)
    first, last = (b.reduce("sum", b.narrow(weights, 1, start, margin), [1], True) for start in (0, margin + s.size))
    position = b.arange(s.size)
    weights = b.narrow(weights, 1, margin, s.size)
    weights = weights + b.where(b.equal(position, 0), first, 0) + b.where(b.equal(position, s.size - 1), last, 0)
    rows = b.guard(rows, b.not_equal(rows - rows, 0), "antialiasing between dynamic sizes needs finite values")
    return b.matmul(b.cast(weights, rows.dtype), rows)


def _weights(b: Builder, taps: Tensor, source: Tensor, s: Stretch, method: Method) -> Tensor:
    distance = b.absolute(taps - source)
    if method.antialias:
        distance = distance * b.minimum(s.scale, 1)
    weights = b.maximum(1 - distance, 0) if method.mode == "linear" else cubic_weight(b, distance, method.cubic_coeff_a)
    if method.exclude_outside:
        weights = b.where((taps >= 0) & (taps < as_float(b, s.size)), weights, 0)
    if method.antialias or method.exclude_outside:
        total = b.reduce("sum", weights, [1], keepdims=True)
        weights = weights / b.where(b.equal(total, 0), 1, total)
    return weights


def cubic_weight(b: Builder, distance: Tensor, a: float = -0.75) -> Tensor:
    """Keys' cubic convolution kernel."""
    near = ((a + 2) * distance - (a + 3)) * distance * distance + 1
    far = ((a * distance - 5 * a) * distance + 8 * a) * distance - 4 * a
    return b.where(distance <= 1, near, b.where(distance < 2, far, 0))
