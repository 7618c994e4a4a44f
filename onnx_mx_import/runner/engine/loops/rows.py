"""Reads and writes planes as rows, where it can without a transposition.

With AVX-512, oneDNN keeps a convolution's (1, channels, 1, time) in memory as (time, channels). MXNet does not tell an
array's layout, so it is found by experiment.
"""

from __future__ import annotations

import math
from functools import cache
from typing import Any

import numpy as np

from onnx_mx_import.mxnet_runtime import import_mxnet
from onnx_mx_import.passes.windows.layers import BLOCK
from onnx_mx_import.passes.windows.marks import TO_PLANES, TO_ROWS

from ..crew import Task
from ..native import view
from .turning import AXES

PIECE = 64  # a convolution this narrow sets up quickly


class Rows:
    """Planes, and `values` that hold them as (1, 1, time, channels)."""

    def __init__(self, shape: tuple[int, ...], ctx: Any) -> None:
        self.planes = import_mxnet().nd.empty(shape, ctx)
        # Later, asking for the memory would take the layout away.
        self.values = view(self.planes).reshape(1, 1, -1, shape[1])
        self.copy: Any = None  # where the planes do not lie as rows

    def settle(self) -> Task[None]:
        """Call it once the planes have their layout. It overwrites them."""
        yield [self.planes]
        self.planes.wait_to_read()  # raises what went wrong
        self.values.ravel()[:] = np.arange(self.values.size, dtype=np.float32)
        copy = import_mxnet().nd.transpose(self.planes, AXES[TO_ROWS])
        yield [copy]
        if not np.array_equal(view(copy), self.values):
            self.copy, self.values = copy, view(copy)

    def send(self) -> None:
        """Brings the planes up to date."""
        if self.copy is not None:
            import_mxnet().nd.transpose(self.copy, AXES[TO_PLANES], out=self.planes)

    def fetch(self) -> list[Any]:
        """Brings the values up to date. Gives what to wait for, besides the planes."""
        return [] if self.copy is None else [import_mxnet().nd.transpose(self.planes, AXES[TO_ROWS], out=self.copy)]


def fill_like_a_convolution(planes: Any) -> None:
    """Fills them with zeros, in the layout that convolutions use."""
    nd, (_, channels, _, length) = import_mxnet().nd, planes.shape
    step = math.gcd(channels, BLOCK)  # for some other widths, oneDNN picks a kernel with another layout
    weight = nd.zeros((step, BLOCK, 1, 3), planes.context)

    def piece(width: int) -> Any:
        x = nd.zeros((1, BLOCK, 1, width + 2), planes.context)
        block = nd.Convolution(x, weight, kernel=(1, 3), num_filter=step, no_bias=True)
        return nd.concat(*[block] * (channels // step), dim=1)

    count, rest = divmod(length - 1, PIECE)
    nd.concat(*[piece(PIECE)] * count, piece(rest + 1), dim=3, out=planes)


@cache
def convolutions_use_rows() -> bool:
    rows = Rows((1, 2 * BLOCK, 1, 2), import_mxnet().cpu())
    fill_like_a_convolution(rows.planes)
    for _ in rows.settle():
        pass
    return rows.copy is None
