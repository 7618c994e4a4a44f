"""Pooling over sliding windows or whole images, and MaxUnpool."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial, reduce
from typing import Any

from op_translations.conv import per_axis, spatial_pads
from op_translations.core import Builder, Dim, Dims, Ints, InvalidModelError, Tensor, UnsupportedError, dims, translates
from op_translations.core.dtypes import FLOAT32, limits

_PAST_EVERY_INDEX = 2**31
_MAX_UNROLLED = 32
_EXACT_IN_FLOAT32 = 2**24
_MAX = "Max pooling skips NaN, and may turn -inf into the lowest finite number, as onnxruntime does."
_AMBIGUOUS = (
    "ONNX's tests and onnxruntime read the indices differently where output_shape is not the size that the kernel gives"
)
_WINDOWS = "A dynamic axis that is shorter than the kernel, pads included, stops the run. SAME_* never crops."


@dataclass(frozen=True)
class Window:
    """How a kernel slides along one axis."""

    axis: int
    size: Dim
    kernel: int
    stride: int
    dilation: int
    before: Dim
    after: Dim
    ceil_mode: int

    @property
    def span(self) -> int:
        return (self.kernel - 1) * self.dilation + 1

    @property
    def reach(self) -> Dim:
        """How far past the input a window may end. With `ceil_mode` it may overhang the pad, but not start in it."""
        return dims.minimum(self.after + self.stride - 1, self.span - 1) if self.ceil_mode else self.after

    @property
    def count(self) -> Dim:
        return self.count_within(self.reach)

    def count_within(self, reach: Dim) -> Dim:
        return (self.before + self.size + reach - self.span) // self.stride + 1


def _windows(
    x: Tensor,
    *,
    kernel_shape: Ints,
    auto_pad: str = "NOTSET",
    ceil_mode: int = 0,
    dilations: Ints | None = None,
    pads: Ints | None = None,
    strides: Ints | None = None,
) -> list[Window]:
    if not 0 < len(kernel_shape) == x.rank - 2:
        raise InvalidModelError("its kernel_shape does not fit its input")
    strides, dilations = per_axis(strides, 1, x.rank - 2), per_axis(dilations, 1, x.rank - 2)
    if not all(0 < number < _PAST_EVERY_INDEX for number in (*kernel_shape, *strides, *dilations)):
        raise InvalidModelError("its kernel_shape, strides and dilations must be positive and below 2^31")
    widths = spatial_pads(x.shape[2:], kernel_shape, strides, dilations, auto_pad, pads)
    ceil_mode = 0 if auto_pad.startswith("SAME") else ceil_mode
    return [
        Window(axis, x.shape[axis], kernel, stride, dilation, before, after, ceil_mode)
        for axis, (kernel, stride, dilation, (before, after)) in enumerate(
            zip(kernel_shape, strides, dilations, widths), 2
        )
    ]


def _has_native_form(x: Tensor) -> bool:
    """A constant takes the other path, which folds."""
    return x.node is not None and x.is_float and 3 <= x.rank <= 5


def _native(b: Builder, x: Tensor, windows: Sequence[Window], kind: str, count_pads: bool = False) -> Tensor | None:
    """One Pooling node, where its windows are ONNX's. It pads both ends alike."""
    if not _has_native_form(x):
        return None
    for w in windows:
        if w.dilation > 1 or not isinstance(w.before, int) or w.before >= w.kernel:
            return None
        if count_pads and w.before != w.after or dims.at_least(0, w.count_within(w.before)):
            return None
    if all(w.count == w.count_within(w.before) for w in windows):
        convention = "valid"
    elif all(w.count == w.count_within(w.before + w.stride - 1) for w in windows):
        # MXNet rounds up in float32, and only a signal can be too long for that.
        if x.rank == 3 and not dims.at_least(_EXACT_IN_FLOAT32, x.shape[2]):
            return None
        convention = "full"
    else:
        return None
    return b.op(
        "Pooling",
        [x],
        (*x.shape[:2], *(w.count for w in windows)),
        pool_type=kind,
        kernel=tuple(w.kernel for w in windows),
        stride=tuple(w.stride for w in windows),
        pad=tuple(w.before for w in windows),
        pooling_convention=convention,
        count_include_pad=count_pads,
    )


def _pool(b: Builder, x: Tensor, windows: Sequence[Window], kind: str) -> Tensor:
    """The "max" or the "avg" of each window. What lies outside the input counts as the lowest value, or as 0."""
    if any(dims.at_least(0, w.count) for w in windows):
        raise InvalidModelError("its kernel is larger than its padded input")
    if (kind == "max" or all(w.reach == w.after for w in windows)) and (
        y := _native(b, x, windows, kind, count_pads=kind == "avg")
    ) is not None:
        return y
    for w in windows:
        x = b.pad_axis(x, w.axis, w.before, w.reach, value=limits(x.dtype)[0] if kind == "max" else 0)
    windows = [Window(w.axis, x.shape[w.axis], w.kernel, w.stride, w.dilation, 0, 0, 0) for w in windows]
    if (y := _native(b, x, windows, kind)) is not None:
        return y
    if kind == "max":
        x = _without_nan(b, x)
    for w in windows:
        x = _combine(b, x, w, "max") if kind == "max" else _combine(b, x, w, "sum") / w.kernel
    return x


def _without_nan(b: Builder, x: Tensor) -> Tensor:
    return b.where(b.equal(x, x), x, limits(x.dtype)[0]) if x.is_float else x


def _taps(b: Builder, padded: Tensor, w: Window) -> Tensor:
    """The axis replaced by two: the windows, and the entries of each."""
    index = b.positions((w.count, w.kernel), 0) * w.stride + b.arange(w.kernel) * w.dilation
    return b.take(padded, index, w.axis)


def _combine(b: Builder, padded: Tensor, w: Window, kind: str) -> Tensor:
    if w.kernel > _MAX_UNROLLED:
        return b.reduce(kind, _taps(b, padded, w), [w.axis + 1])
    shifted = (b.narrow(padded, w.axis, tap * w.dilation, w.count, w.stride) for tap in range(w.kernel))
    return reduce(partial(b.binary, "maximum" if kind == "max" else "add"), shifted)


@translates("MaxPool", restrictions=f"{_MAX} {_WINDOWS}")
def max_pool(b: Builder, x: Tensor, *, storage_order: int = 0, **attributes: Any) -> list[Tensor]:
    windows = _windows(x, **attributes)
    floats = x if x.is_float else b.cast(x, FLOAT32)
    results = [b.cast(_pool(b, floats, windows, "max"), x.dtype)]
    if any(b.call.outputs[1:]):
        index = _first_maxima(b, _without_nan(b, floats), windows)
        results.append(_in_storage_order(b, index, x.shape) if storage_order else index)
        b.scope.memo["pooled from", results[1]] = x.shape
    return results


def _first_maxima(b: Builder, x: Tensor, windows: Sequence[Window]) -> Tensor:
    """Where each window's maximum is in the flattened `x`. Of equal ones, the first has the lowest offset."""
    index = b.reshape(b.arange(x.size), x.shape)
    for w in windows:
        values = _taps(b, b.pad_axis(x, w.axis, w.before, w.reach, value=limits(x.dtype)[0]), w)
        offsets = _taps(b, b.pad_axis(index, w.axis, w.before, w.reach, value=_PAST_EVERY_INDEX), w)
        x = b.reduce("max", values, [w.axis + 1])
        is_maximum = b.equal(values, b.unsqueeze(x, w.axis + 1))
        index = b.reduce("min", b.where(is_maximum, offsets, _PAST_EVERY_INDEX), [w.axis + 1])
    return index


def _in_storage_order(b: Builder, index: Tensor, shape: dims.Shape) -> Tensor:
    """Offsets into the same tensor with its spatial axes laid out in reverse."""
    mirrored = b.reshape(b.arange(dims.product(shape)), (*shape[:2], *shape[:1:-1]))
    return b.take(b.flatten(b.transpose(mirrored, (0, 1, *range(len(shape) - 1, 1, -1)))), index)


@translates("AveragePool", restrictions=_WINDOWS)
def average_pool(b: Builder, x: Tensor, *, count_include_pad: int = 0, **attributes: Any) -> Tensor:
    windows = _windows(x, **attributes)
    if (y := _native(b, x, windows, "avg", bool(count_include_pad))) is not None:
        return y
    y = _pool(b, x, windows, "avg")
    for w in windows:
        first, end = (-w.before, w.size + w.after) if count_include_pad else (0, w.size)
        if (first, end) != (-w.before, w.size + w.reach):
            position = b.positions(y.shape, w.axis) * w.stride - w.before
            # The number of taps from `first` up to `end`.
            upto = [b.clip((edge - position + w.dilation - 1) // w.dilation, 0, w.kernel) for edge in (first, end)]
            y = y * (w.kernel / b.cast(b.maximum(upto[1] - upto[0], 1), y.dtype))
    return y


@translates("LpPool", restrictions=_WINDOWS)
def lp_pool(b: Builder, x: Tensor, *, p: float = 2, **attributes: Any) -> Tensor:
    windows = _windows(x, **attributes)
    means = _pool(b, _powers(b, x, p), windows, "avg")
    return b.binary("power", means * dims.product(w.kernel for w in windows), 1 / p)


def _powers(b: Builder, x: Tensor, p: float) -> Tensor:
    """MXNet's own Lp pooling leaves out the absolute value."""
    if p <= 0:
        raise InvalidModelError("its p must be positive")
    return b.unary("square", x) if p == 2 else b.binary("power", b.absolute(x), p)


def _global_pool(b: Builder, x: Tensor, kind: str) -> Tensor:
    if x.rank > 3 and _has_native_form(x) and not x.is_empty:
        ones = (1,) * (x.rank - 2)
        return b.op("Pooling", [x], (*x.shape[:2], *ones), pool_type=kind, kernel=ones, global_pool=True)
    axes = range(2, x.rank)
    return b.reduce("max", _without_nan(b, x), axes, True) if kind == "max" else b.reduce("mean", x, axes, True)


@translates("GlobalAveragePool")
def global_average_pool(b: Builder, x: Tensor) -> Tensor:
    return _global_pool(b, x, "avg")


@translates("GlobalMaxPool", restrictions=_MAX)
def global_max_pool(b: Builder, x: Tensor) -> Tensor:
    return _global_pool(b, x, "max")


@translates("GlobalLpPool")
def global_lp_pool(b: Builder, x: Tensor, *, p: float = 2) -> Tensor:
    return b.binary("power", b.reduce("sum", _powers(b, x, p), range(2, x.rank), True), 1 / p)


@translates("MaxUnpool", restrictions=f"{_AMBIGUOUS}: that is an error unless they come straight from a MaxPool.")
def max_unpool(b: Builder, x: Tensor, indices: Tensor, output_shape: Dims | None = None, **attributes: Any) -> Tensor:
    sizes = [(w.size - 1) * w.stride + w.kernel - w.before - w.after for w in _windows(x, **attributes)]
    shape = (*x.shape[:2], *sizes)
    if output_shape is not None:
        if len(output_shape) != x.rank:
            raise InvalidModelError("its output_shape does not fit its input")
        if b.recall(("pooled from", indices)) is None:
            differs = b.not_equal(b.from_dims([new - dims.logical(old) for new, old in zip(output_shape, shape)]), 0)
            if differs.value is not None and differs.value.any():
                raise UnsupportedError(_AMBIGUOUS, "pass it the indices of a MaxPool, or export it as a scatter.")
            x = b.guard(x, differs, f"{_AMBIGUOUS}; pass it the indices of a MaxPool")
        shape = tuple(map(b.extent, output_shape))
    size, index = dims.product(shape), b.flatten(b.reshape(indices, x.shape))
    index = b.guard(index, (index < 0) | (index >= size), "an index is out of range")
    return b.reshape(b.put_rows(b.full((size,), 0, x.dtype), index, b.flatten(x)), shape)
