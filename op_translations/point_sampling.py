"""Reads images between their pixels, for GridSample, DeformConv and RoiAlign."""

from __future__ import annotations

import itertools
import operator
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import reduce

from op_translations.core import Builder, Tensor, dims
from op_translations.core.dtypes import INT64
from op_translations.resampling import cubic_weight


@dataclass(frozen=True)
class Tap:
    """For each point, one of the pixels around it along one axis. Outside the image, pixels are 0."""

    position: Tensor  # a float with a whole value
    weight: Tensor


def taps_around(b: Builder, coordinate: Tensor, mode: str = "linear") -> list[Tap]:
    if mode == "nearest":
        return [Tap(b.unary("_npi_around", coordinate), b.constant(1, coordinate.dtype))]
    below = b.unary("floor", coordinate)
    share = coordinate - below
    if mode == "linear":
        return [Tap(below, 1 - share), Tap(below + 1, share)]
    return [Tap(below + step, cubic_weight(b, b.absolute(share - step))) for step in (-1, 0, 1, 2)]


def weighted_corners(b: Builder, x: Tensor, image: Tensor, taps: Sequence[Sequence[Tap]]) -> Iterator[Tensor]:
    """Each corner's part in the points' values, with the channels last.

    `image` says which entry of the batch each point reads, and `taps` has an item for each spatial axis.
    """
    # With the channels last a pixel is a row, which `take` copies whole. One more row holds the zeros outside.
    pixels = b.flatten(b.move_axis(x, 1, -1), 0, x.rank - 1)
    outside = pixels.shape[0]
    pixels = b.pad_axis(pixels, 0, 0, 1)

    def offset(axis: int, tap: Tap) -> Tensor:
        """`take` clips every offset past the end to that last row."""
        inside = (tap.position >= 0) & (tap.position < x.shape[axis])
        return b.where(inside, b.cast(tap.position, INT64) * dims.product(x.shape[axis + 1 :]), outside)

    start = image * dims.product(x.shape[2:])
    for corner in itertools.product(*taps):
        index = sum((offset(axis, tap) for axis, tap in enumerate(corner, 2)), start)
        weight = reduce(operator.mul, (tap.weight for tap in corner))
        yield b.take(pixels, index) * b.unsqueeze(b.cast(weight, x.dtype), -1)


def interpolate(b: Builder, x: Tensor, image: Tensor, taps: Sequence[Sequence[Tap]]) -> Tensor:
    return reduce(operator.add, weighted_corners(b, x, image, taps))
