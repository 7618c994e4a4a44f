"""The MXNet nodes that run a segment on a few windows side by side, the lanes.

Windows arrive and leave as rows, (1, lanes, time, channels), which are cheap to gather and to join. Convolutions work
on planes, (1, channels, lanes, time). Fusion never looks inside a loop, so its traps do not apply here.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from op_translations.core import dims
from op_translations.core.builder import Builder
from op_translations.core.dims import Dim
from op_translations.core.dtypes import FLOAT32, INT32
from op_translations.core.values import Tensor

from .layers import BLOCK, SMALL_BLOCK, Conv, Interleave, Layer, Pad, Pointwise, Scale, Stack, Weight
from .plan import Segment

# With AVX2, a convolution that pads by more than this falls back to a slow kernel.
NATIVE_PAD = 3


class Body:
    def __init__(self, b: Builder, segment: Segment, length: dict[Layer, Dim], windows: Sequence[Tensor]) -> None:
        self.b, self.segment, self.length = b, segment, length
        self._uses = Stack(segment.layers, []).uses()
        self._lanes = windows[0]
        self._rows = dict(zip(segment.inputs, windows))
        self._planes: dict[Layer, Tensor] = {}
        for layer in segment.layers:
            self._add(layer)

    def rows(self, layer: Layer) -> Tensor:
        if layer not in self._rows:
            self._rows[layer] = self._to_rows(self._planes[layer])
        return self._rows[layer]

    def planes(self, layer: Layer) -> Tensor:
        if layer not in self._planes:
            planes = self._op("transpose", self._rows[layer], axes=(0, 3, 1, 2))
            if self._uses[layer] > 1 and not layer.channels % SMALL_BLOCK:
                # Through a filter that changes nothing, it takes on the convolutions' layout once for all its readers.
                ones = self.b.constant(np.ones((layer.channels, 1, 1, 1), FLOAT32))
                planes = self._convolution([planes, ones], num_group=layer.channels)
            self._planes[layer] = planes
        return self._planes[layer]

    def _add(self, layer: Layer) -> None:
        x = layer.inputs[0]
        if isinstance(layer, Conv):
            self._convolve(layer)
        elif isinstance(layer, Pad):
            self._crop_and_pad(layer)
        elif isinstance(layer, Interleave):
            self._rows[layer] = self._op("Reshape", self.rows(x), shape=(0, 0, -1, layer.channels))
        elif isinstance(layer, Scale):
            self._planes[layer] = self._op("_mul_scalar", self.planes(x), scalar=layer.factor)
        else:
            assert isinstance(layer, Pointwise)
            self._planes[layer] = self._pointwise(layer)

    def _pointwise(self, layer: Pointwise) -> Tensor:
        inputs = [self.planes(x) for x in layer.inputs]
        if layer.operand:
            inputs.append(self._weight(layer.operand, layer.operand.array.reshape(1, -1, 1, 1)))
        if layer.op in ("sigmoid", "tanh"):  # not "relu": oneDNN's turns NaN into 0
            return self._op("Activation", *inputs, act_type=layer.op)
        if layer.op == "slice_axis":
            begin, end = layer.attrs["begin"], layer.attrs["end"]
            if not any(size % BLOCK for size in (begin, end, layer.inputs[0].channels)):
                # This form reads only the blocks it needs, and crashes on parts of a block.
                return self._op("slice", *inputs, begin=(None, begin), end=(None, end))
        return self._op(layer.op, *inputs, **layer.attrs)

    def _crop_and_pad(self, layer: Pad) -> None:
        x = layer.inputs[0]
        begin, end = max(-layer.before, 0), min(layer.after, 0) or None
        grows = max(layer.before, layer.after) > 0
        if x in self._rows and not grows:
            rows = self._rows[x]
            self._rows[layer] = self._op("slice_axis", rows, axis=2, begin=begin, end=end) if begin or end else rows
            return
        kept = self._cut(self.planes(x), begin, end) if begin or end else self.planes(x)
        self._planes[layer] = self._pad(kept, x.channels, layer.mode, max(layer.before, 0), max(layer.after, 0))

    def _convolve(self, layer: Conv) -> None:
        x, channels = self.planes(layer.inputs[0]), layer.inputs[0].channels
        weight, bias = layer.weight.array, layer.bias.array if layer.bias else None
        before, after, stride, native = layer.before, layer.after, self._abreast(layer), 0
        if stride > 1:
            shifted = [np.pad(weight, ((0, 0), (0, 0), (i, stride - 1 - i))) for i in range(stride)]
            weight, bias = np.concatenate(shifted), None if bias is None else np.tile(bias, stride)
        elif (layer.mode, before, after, layer.span, layer.groups) == ("zero", 1, 1, 1, 1):
            # Two taps are too few for oneDNN's kernels, so they go side by side into the channels.
            taps = [self._pad(x, channels, "zero", *widths) for widths in ((1, 0), (0, 1))]
            x, before, after = self._op("Concat", *taps, dim=1, num_args=2), 0, 0
            weight = weight.transpose(0, 2, 1).reshape(len(weight), -1, 1)
        elif layer.mode == "zero" and before == after <= NATIVE_PAD:
            native, before, after = before, 0, 0
        inputs = [self._pad(x, channels, layer.mode, before, after), self._weight(layer.weight, weight[:, :, None])]
        if layer.bias and bias is not None:
            inputs.append(self._weight(layer.bias, bias))
        y = self._convolution(
            inputs, stride=(1, stride), dilate=(1, layer.dilation), pad=(0, native), num_group=layer.groups
        )
        if stride > 1:
            self._rows[layer] = self._op("Reshape", self._to_rows(y), shape=(0, 0, -1, layer.channels))
        else:
            self._planes[layer] = y

    def _abreast(self, layer: Conv) -> int:
        """The samples that go side by side must divide the length of every window and of the whole signal."""
        return math.gcd(layer.most_abreast, self.segment.reach[layer].extra, *dims.terms(self.length[layer]).values())

    def _pad(self, x: Tensor, channels: int, mode: str, before: int, after: int) -> Tensor:
        pieces = [x]
        if before:
            pieces.insert(0, self._border(x, channels, mode, before, first=True))
        if after:
            pieces.append(self._border(x, channels, mode, after, first=False))
        return self._op("Concat", *pieces, dim=3, num_args=len(pieces)) if before or after else x

    def _border(self, x: Tensor, channels: int, mode: str, width: int, first: bool) -> Tensor:
        if mode == "zero":
            if channels % BLOCK:
                return self._zero_planes(channels, width)
            # Made by a convolution, the zeros are in the layout that convolutions use, and joining is a plain copy.
            return self._convolution([self._zero_planes(BLOCK, width), self._zeros(channels, BLOCK, 1, 1)])
        count = width + 1 if mode == "reflect" else 1
        inward = np.arange(1, count) if mode == "reflect" else np.zeros(width)
        edge, index = (
            (self._cut(x, 0, count), inward[::-1]) if first else (self._cut(x, -count, None), count - 1 - inward)
        )
        # A signal that is too short to reflect stops the run, as it does in onnxruntime.
        return self._op("take", edge, self._op("BlockGrad", self.b.constant(index, INT32)), axis=3, mode="raise")

    def _convolution(self, inputs: list[Tensor], **attrs: Any) -> Tensor:
        filters, _, *kernel = inputs[1].shape
        return self._op(
            "Convolution", *inputs, kernel=tuple(kernel), num_filter=filters, no_bias=len(inputs) < 3, **attrs
        )

    def _cut(self, x: Tensor, begin: int, end: int | None) -> Tensor:
        return self._op("slice", x, begin=(None, None, None, begin), end=(None, None, None, end))

    def _to_rows(self, planes: Tensor) -> Tensor:
        return self._op("transpose", planes, axes=(0, 2, 3, 1))

    def _zero_planes(self, channels: int, width: int) -> Tensor:
        return self._op("broadcast_like", self._zeros(1, channels, 1, width), self._lanes, lhs_axes=(2,), rhs_axes=(1,))

    def _zeros(self, *shape: int) -> Tensor:
        return self.b.once(("zeros", shape), lambda: self.b.constant(np.zeros(shape, FLOAT32)))

    def _weight(self, weight: Weight, array: np.ndarray) -> Tensor:
        tensor = self.b.constant(array, FLOAT32)
        is_unchanged = np.may_share_memory(array, weight.array)
        tensor.name, tensor.is_weight = weight.name if is_unchanged else "", weight.trains
        return tensor

    def _op(self, name: str, *inputs: Tensor, **attrs: Any) -> Tensor:
        key = name, repr(attrs), *inputs
        return self.b.once(key, lambda: self.b.node(name, inputs, [((None,) * 4, inputs[0].dtype)], attrs).outputs[0])
