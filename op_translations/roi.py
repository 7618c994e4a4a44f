"""RoiAlign and MaxRoiPool."""

from functools import reduce
from typing import Any

from op_translations.core import Builder, Dim, Ints, InvalidModelError, Tensor, dims, translates
from op_translations.core.dtypes import FLOAT16, FLOAT32, INT64
from op_translations.point_sampling import Tap, interpolate, taps_around, weighted_corners

_FARTHEST = 2.0**30
_MAX_SAMPLES = 2**24  # in one region; MXNet keeps 32 bytes for each


def _check_inputs(b: Builder, x: Tensor, image: Tensor, boxes: Tensor) -> tuple[Tensor, Tensor]:
    """MXNet's kernels trust both, so even the junk of an empty tensor must be harmless."""
    if x.rank != 4:
        raise InvalidModelError("its input must have rank 4")
    is_absent = ~((image >= 0) & (image < x.shape[0]))
    is_wild = ~(b.absolute(boxes) < _FARTHEST)
    return (
        b.guard(b.where(is_absent, 0, image), is_absent, "a batch index is out of range"),
        b.guard(b.where(is_wild, 0, boxes), is_wild, "a region's corner is not finite, or is past 2^30"),
    )


def _widened(b: Builder, x: Tensor) -> Tensor:
    return b.cast(x, FLOAT32) if x.dtype == FLOAT16 else x


@translates("MaxRoiPool")
def max_roi_pool(b: Builder, x: Tensor, rois: Tensor, *, pooled_shape: Ints, spatial_scale: float = 1.0) -> Tensor:
    if len(pooled_shape) != 2 or min(pooled_shape) < 1 or rois.rank != 2:
        raise InvalidModelError("it needs a matrix of regions, and a pooled_shape of two positive sizes")
    rois = b.reshape(_widened(b, rois), (rois.shape[0], 5))
    rois = b.concat(_check_inputs(b, x, b.narrow(rois, 1, 0, 1), b.narrow(rois, 1, 1, 4) * spatial_scale), 1)
    shape = (rois.shape[0], x.shape[1], *pooled_shape)
    return b.op("ROIPooling", [x, rois], shape, pooled_size=tuple(pooled_shape), spatial_scale=1)


@translates(
    "RoiAlign",
    restrictions="`max` takes the largest weighted corner, as onnxruntime does; with `sampling_ratio` 0 it needs "
    "SymbolBlock. A region that needs more than 2^24 samples stops the run.",
)
def roi_align(
    b: Builder,
    x: Tensor,
    rois: Tensor,
    batch_indices: Tensor,
    *,
    coordinate_transformation_mode: str = "half_pixel",
    mode: str = "avg",
    output_height: int = 1,
    output_width: int = 1,
    sampling_ratio: int = 0,
    spatial_scale: float = 1.0,
) -> Tensor:
    bins = (output_height, output_width)
    if mode not in ("avg", "max") or coordinate_transformation_mode not in ("half_pixel", "output_half_pixel"):
        raise InvalidModelError("its mode or its coordinate_transformation_mode is unknown")
    if min(bins) < 1 or sampling_ratio < 0 or rois.rank != 2 or batch_indices.rank != 1:
        raise InvalidModelError("it needs a matrix of regions, a vector of batch indices, and positive sizes")
    count = dims.agree(rois.shape[0], batch_indices.shape[0])
    shape = (count, x.shape[1], *bins)
    if 0 in shape:
        return b.empty(shape, x.dtype)
    boxes = b.reshape(_widened(b, rois), (count, 4)) * spatial_scale
    image, boxes = _check_inputs(b, x, b.reshape(batch_indices, (count, 1)), boxes)
    half_pixel = coordinate_transformation_mode == "half_pixel" and b.call.opset >= 16
    # From here on, each pair is (y, x).
    start, end = (b.flip(b.narrow(boxes, 1, first, 2), 1) - 0.5 * half_pixel for first in (0, 2))
    extent = end - start if half_pixel else b.maximum(end - start, 1)
    step = extent / b.constant(bins, boxes.dtype)
    samples = b.full((1, 2), sampling_ratio, boxes.dtype) if sampling_ratio else b.maximum(b.unary("ceil", step), 0)
    total = b.reduce("prod", b.maximum(samples, 1), [1], keepdims=True) * dims.product(bins)
    too_many = total > _MAX_SAMPLES
    samples = b.guard(b.where(too_many, 0, samples), too_many, "a region needs more than 2^24 samples")
    has_samples = b.reduce("min", samples, [1], keepdims=True) > 0
    if mode == "avg" and not (half_pixel and sampling_ratio):
        # With half_pixel, MXNet kills the process on a region without area. Such a one has no samples here.
        boxes = b.where(has_samples, boxes, b.constant([0, 0, 1, 1], boxes.dtype))
        rois = b.concat([b.cast(image, boxes.dtype), boxes], 1)
        attrs: dict[str, Any] = {"pooled_size": bins, "sample_ratio": sampling_ratio, "aligned": half_pixel}
        y = b.op("_contrib_ROIAlign", [x, rois], shape, spatial_scale=1, **attrs)
    else:
        (most,) = [sampling_ratio] if sampling_ratio else b.read_dims(b.maximum(b.reduce("max", samples), 1), low=1)
        y = _sample_bins(b, x, image, start, step, samples, most, bins, mode)
    if half_pixel and not sampling_ratio:
        return b.where(b.unsqueeze(has_samples, 2, 3), y, 0)
    return y


def _sample_bins(
    b: Builder, x: Tensor, image: Tensor, start: Tensor, step: Tensor, samples: Tensor, most: Dim, bins: Ints, mode: str
) -> Tensor:
    """Every bin gets `most` samples along each axis. One that needs fewer repeats its last, which a maximum allows."""
    count, channels = image.shape[0], x.shape[1]
    taps = []
    for axis, size in enumerate(x.shape[2:]):
        first, width, needed = (b.unsqueeze(b.select(z, 1, axis), 1) for z in (start, step, samples))
        layout = (most, count, bins[axis])
        sample = b.minimum(b.positions(layout, 0, step.dtype), needed - 1)
        coordinate = first + b.arange(bins[axis], step.dtype) * width + (sample + 0.5) * width / b.maximum(needed, 1)
        # The points' axes are: sample row, sample column, region, bin row, bin column.
        coordinate = b.unsqueeze(coordinate, 1 - axis, 4 - axis)
        is_near = (coordinate >= -1) & (coordinate <= size)
        around = taps_around(b, b.clip(coordinate, 0, size - 1))
        taps.append([Tap(b.where(is_near, tap.position, -1), tap.weight) for tap in around])
    image = b.unsqueeze(b.cast(image, INT64), 2)
    if mode == "max":
        y = b.reduce("max", reduce(b.maximum, weighted_corners(b, x, image, taps)), [0, 1])
    else:
        y = b.reduce("mean", interpolate(b, x, image, taps), [0, 1])
    return b.move_axis(b.reshape(y, (count, *bins, channels)), 3, 1)
