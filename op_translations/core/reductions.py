"""Primitives that combine the entries along axes."""

from __future__ import annotations

import functools
from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from op_translations.core import dims
from op_translations.core.arithmetic import MAX_BROADCAST_RANK
from op_translations.core.dtypes import FLOAT32, FLOAT64, INT64, limits
from op_translations.core.values import Tensor

if TYPE_CHECKING:
    from op_translations.core.builder import Builder

_PAIRWISE = {"sum": "add", "prod": "mul", "max": "maximum", "min": "minimum"}


def reduce(b: Builder, kind: str, x: Tensor, axes: Sequence[int] | None = None, keepdims: bool = False) -> Tensor:
    """ "sum", "mean", "prod", "max" or "min" over `axes`; None means all of them."""
    axes = sorted(set(x.axes(axes)))
    reduced = tuple(x.shape[axis] for axis in axes)
    shape = [1 if axis in axes else dim for axis, dim in enumerate(x.shape) if keepdims or axis not in axes]
    if kind == "mean" and not x.is_float:
        count = dims.product(reduced) or 1
        return b.cast(b.reduce("sum", b.cast(x, INT64), axes, keepdims) / count, x.dtype)
    if 0 in reduced:
        return b.full(shape, _of_nothing(kind, x.dtype), x.dtype)
    if all(dim == 1 for dim in reduced):
        return b.reshape(x, shape)
    if x.dims is not None and x.rank == 1 and kind in _PAIRWISE:
        items = [b.select(x, 0, index) for index in range(x.dims.size)]
        return b.reshape(functools.reduce(functools.partial(b.binary, _PAIRWISE[kind]), items), shape)
    if x.rank > MAX_BROADCAST_RANK and len(axes) > 1:
        rest = b.reduce(kind, x, axes[-1:], keepdims)
        return b.reduce(kind, rest, axes[:-1], keepdims)

    def fold(x: np.ndarray) -> np.ndarray:
        wide = {"dtype": FLOAT64} if x.dtype == FLOAT32 and kind in ("sum", "mean") else {}
        return getattr(np, kind)(x, tuple(axes), **wide)

    result = b.op(kind, [x], shape, fold=fold, axis=tuple(axes), keepdims=keepdims)
    return b.where(b.has_elements(reduced), result, _of_nothing(kind, x.dtype))


def _of_nothing(kind: str, dtype: np.dtype) -> float:
    low, high = limits(dtype)
    return {"sum": 0, "mean": 0, "prod": 1, "max": low, "min": high}[kind]


def cumsum(b: Builder, x: Tensor, axis: int) -> Tensor:
    axis = x.axis(axis)
    return b.op("cumsum", [x], fold=lambda x: np.cumsum(x, axis), axis=axis)


def softmax(b: Builder, x: Tensor, axis: int, log: bool = False) -> Tensor:
    axis = x.axis(axis)

    def fold(x: np.ndarray) -> np.ndarray:
        shifted = x - x.max(axis, keepdims=True)
        total = np.exp(shifted).sum(axis, keepdims=True)
        return shifted - np.log(total) if log else np.exp(shifted) / total

    # A temperature keeps it away from oneDNN, whose softmax can crash after a convolution.
    return b.op("log_softmax" if log else "softmax", [x], fold=fold, axis=axis, temperature=1.0)
