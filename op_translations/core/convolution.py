"""Convolution and its transpose, with any padding."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import chain
from typing import TYPE_CHECKING, Any

import numpy as np

from op_translations.core import dims
from op_translations.core.arithmetic import operands
from op_translations.core.dims import Dim
from op_translations.core.dtypes import FLOAT64
from op_translations.core.errors import InvalidModelError, UnsupportedError
from op_translations.core.values import Tensor, fixed

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

Pads = Sequence[tuple[Dim, Dim]]


def convolve(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Sequence[int],
    dilations: Sequence[int],
    pads: Pads,
    groups: int = 1,
) -> Tensor:
    """`pads` holds (before, after) for each spatial axis."""
    kernel = _kernel(x, weight, strides, dilations, pads)
    dims.agree(x.shape[1], weight.shape[1] * groups)
    native = []
    for axis, (before, after) in enumerate(pads, 2):
        both = max(min(before, after), 0) if isinstance(before, int) and isinstance(after, int) else 0
        x = b.pad_axis(x, axis, before - both, after - both)
        native.append(both)
    sizes = [
        (size + 2 * pad - dilation * (k - 1) - 1) // stride + 1
        for size, pad, k, stride, dilation in zip(x.shape[2:], native, kernel, strides, dilations)
    ]
    if any(isinstance(size, int) and size < 1 for size in sizes):
        raise InvalidModelError("its kernel is larger than its padded input")
    shape = (x.shape[0], weight.shape[0], *sizes)
    return _emit(
        b, "Convolution", x, weight, bias, shape, groups, kernel=kernel, stride=strides, dilate=dilations, pad=native
    )


def deconvolve(
    b: Builder,
    x: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    strides: Sequence[int],
    dilations: Sequence[int],
    crops: Pads,
    groups: int = 1,
) -> Tensor:
    """`crops` holds what to remove from each end of the full output; a negative amount adds cells."""
    kernel = _kernel(x, weight, strides, dilations, crops)
    dims.agree(x.shape[1], weight.shape[0])
    # Deconvolution is sound only through oneDNN and on a stored weight: the other kernel mixes up dilation and stride,
    # and the backward pass crashes on a computed weight. oneDNN lacks dilation in 3-D.
    is_native = weight.node is None and x.dtype != FLOAT64 and not (x.rank == 5 and max(dilations) > 1)
    if not is_native or _varies(weight, bias) or not all(isinstance(crop, int) for pair in crops for crop in pair):
        y = _by_phases(b, x, weight, strides, dilations, crops, groups)
        return y if bias is None else y + b.reshape(bias, (y.shape[1], *[1] * len(kernel)))
    pads, adjustments, sizes = [], [], []
    for axis, ((before, after), k, stride, dilation) in enumerate(zip(crops, kernel, strides, dilations), 2):
        sizes.append((x.shape[axis] - 1) * stride + dilation * (k - 1) + 1 - before - after)
        # MXNet crops both ends alike, then gives back `adj` < stride cells. Each zero added to the input makes
        # `stride` more cells at that end, which evens out the rest.
        zeros_before = dims.ceil_divide(dims.maximum(dims.maximum(after, 0) - before, 0), stride)
        pad = before + zeros_before * stride
        x = b.pad_axis(x, axis, zeros_before, (pad - after) // stride)
        pads.append(pad)
        adjustments.append((pad - after) % stride)
    if any(isinstance(size, int) and size < 1 for size in sizes):
        raise InvalidModelError("its pads remove the whole output")
    shape = (x.shape[0], weight.shape[1] * groups, *sizes)
    return _emit(
        b,
        "Deconvolution",
        x,
        weight,
        bias,
        shape,
        groups,
        kernel=kernel,
        stride=strides,
        dilate=dilations,
        pad=pads,
        adj=adjustments,
    )


def _by_phases(
    b: Builder, x: Tensor, weight: Tensor, strides: Sequence[int], dilations: Sequence[int], crops: Pads, groups: int
) -> Tensor:
    """The transpose as a convolution with a channel for each phase of the stride, and then an interleave."""
    channels, per_group, *kernel = weight.shape
    count = len(kernel)
    spans = [dilation * (k - 1) + 1 for k, dilation in zip(kernel, dilations)]
    taps = [dims.ceil_divide(span, stride) for span, stride in zip(spans, strides)]
    for axis, (k, dilation, m, stride) in enumerate(zip(kernel, dilations, taps, strides), 2):
        weight = b.flatten(b.pad_axis(b.unsqueeze(weight, axis + 1), axis + 1, 0, dilation - 1), axis, axis + 2)
        weight = b.pad_axis(weight, axis, 0, m * stride - k * dilation)
    weight = b.reshape(weight, (groups, channels // groups, per_group, *chain(*zip(taps, strides))))
    weight = b.transpose(weight, (0, 2, *range(4, weight.rank, 2), 1, *range(3, weight.rank, 2)))
    weight = b.flatten(weight, 0, 2 + count)
    for axis in range(2, weight.rank):
        weight = b.flip(weight, axis)
    y = b.convolve(x, weight, None, [1] * count, [1] * count, [(m - 1, m - 1) for m in taps], groups)
    y = b.reshape(y, y.shape_with(1, groups * per_group, *strides))
    y = b.transpose(y, (0, 1, *chain(*zip(range(2 + count, y.rank), range(2, 2 + count)))))
    for axis, ((before, after), span, m, stride) in enumerate(zip(crops, spans, taps, strides), 2):
        y = b.pad_axis(b.flatten(y, axis, axis + 2), axis, -before, span - m * stride - after)
    return y


def _kernel(x: Tensor, weight: Tensor, strides: Sequence[int], dilations: Sequence[int], pads: Pads) -> list[int]:
    if x.rank > 5:
        raise UnsupportedError("MXNet convolves over at most three axes")
    if x.rank < 3 or {weight.rank - 2, len(strides), len(dilations), len(pads)} != {x.rank - 2}:
        raise InvalidModelError("its input, weight, strides, dilations and pads must agree in rank")
    if min(*strides, *dilations) < 1:
        raise InvalidModelError("strides and dilations must be positive")
    return [fixed(size, "the kernel's size") for size in weight.shape[2:]]


def _varies(weight: Tensor, bias: Tensor | None) -> bool:
    return weight.varies or bias is not None and bias.varies


def _emit(
    b: Builder, op: str, x: Tensor, weight: Tensor, bias: Tensor | None, shape: dims.Shape, groups: int, **per_axis: Any
) -> Tensor:
    inputs = operands(b, x, weight) if bias is None else operands(b, x, weight, bias)
    filters = fixed(shape[1], "the number of output channels")
    if groups < 1 or filters % groups or bias is not None and (bias.rank != 1 or not dims.agree(bias.size, filters)):
        raise InvalidModelError(f"its bias or its {groups} groups do not fit {filters} output channels")
    if _varies(weight, bias):
        # oneDNN keeps the first call's weights. It has no float64 kernels, so MXNet's own run.
        inputs = [b.cast(z, FLOAT64) for z in inputs]
    held_shape = shape
    if x.rank == 3:
        # oneDNN's set-up time and memory grow with the output's width, on each new length: so time goes on the height.
        inputs[:2] = b.unsqueeze(inputs[0], 3), b.unsqueeze(inputs[1], 3)
        per_axis = {name: (*sizes, int(name not in ("pad", "adj"))) for name, sizes in per_axis.items()}
        held_shape = (*shape, 1)
    attrs = {name: tuple(sizes) for name, sizes in per_axis.items()}
    twin = _convolve_arrays if op == "Convolution" else _deconvolve_arrays

    def fold(x: np.ndarray, weight: np.ndarray, bias: np.ndarray | None = None) -> np.ndarray:
        y = np.zeros(held_shape, x.dtype)  # type: ignore[arg-type]
        twin(np.stack(np.split(x, groups, 1)), np.stack(np.split(weight, groups)), y, attrs)
        return y if bias is None else y + bias.reshape(-1, *[1] * (y.ndim - 2))

    y = b.op(op, inputs, held_shape, fold=fold, **attrs, num_filter=filters, num_group=groups, no_bias=bias is None)
    return b.cast(b.reshape(y, shape), x.dtype)


def _window(tap: tuple[int, ...], sizes: Sequence[int], attrs: dict[str, Any]) -> tuple[Any, ...]:
    steps = zip(tap, sizes, attrs["stride"], attrs["dilate"])
    return (
        ...,
        *(slice(k * dilation, k * dilation + (n - 1) * stride + 1, stride) for k, n, stride, dilation in steps),
    )


def _convolve_arrays(x: np.ndarray, weight: np.ndarray, y: np.ndarray, attrs: dict[str, Any]) -> None:
    """`x` and `weight` have the groups on a first axis."""
    x = np.pad(x, [(0, 0)] * 3 + [(pad, pad) for pad in attrs["pad"]])
    for tap in np.ndindex(*attrs["kernel"]):
        part = np.einsum("gnc...,goc->ngo...", x[_window(tap, y.shape[2:], attrs)], weight[(..., *tap)], optimize=True)
        y += part.reshape(y.shape)


def _deconvolve_arrays(x: np.ndarray, weight: np.ndarray, y: np.ndarray, attrs: dict[str, Any]) -> None:
    full = np.pad(y, [(0, 0)] * 2 + [(pad, pad) for pad in attrs["pad"]])
    for tap in np.ndindex(*attrs["kernel"]):
        part = np.einsum("gnc...,gco->ngo...", x, weight[(..., *tap)], optimize=True)
        full[_window(tap, x.shape[3:], attrs)] += part.reshape(*y.shape[:2], *x.shape[3:])
    y += full[(..., *(slice(pad, pad + size) for pad, size in zip(attrs["pad"], y.shape[2:])))]
