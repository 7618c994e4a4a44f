"""The MXNet nodes that run a segment on a few windows side by side, the lanes.

Windows arrive and leave as rows, (1, lanes, time, channels), which are cheap to gather and to join. Convolutions work
on planes, (1, channels, time, lanes): along that axis oneDNN pads for free on every processor, and sets up quickly.
Fusion never looks inside a loop, so its traps do not apply here.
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
from .marks import BORDER, LAYOUT_COPY, PRODUCT, TO_PLANES, TO_ROWS, ZEROS
from .plan import Segment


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
            self._rows[layer] = self._turned(self._planes[layer], layer.channels, TO_ROWS)
        return self._rows[layer]

    def planes(self, layer: Layer) -> Tensor:
        if layer not in self._planes:
            planes = self._turned(self._rows[layer], layer.channels, TO_PLANES)
            if self._uses[layer] > 1 and not layer.channels % SMALL_BLOCK:
                # Through a filter that changes nothing, it takes on the convolutions' layout once for all its readers.
                ones = self.b.constant(np.ones((layer.channels, 1, 1, 1), FLOAT32))
                mark = _mark(LAYOUT_COPY, layer.channels)
                planes = self._convolution([planes, ones], num_group=layer.channels, **mark)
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
        mark = _mark(PRODUCT, layer.channels) if layer.op == "elemwise_mul" else {}
        return self._op(layer.op, *inputs, **layer.attrs, **mark)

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
            spare = -stride * layer.channels % BLOCK
            weight = np.pad(np.concatenate(shifted), ((0, spare), (0, 0), (0, 0)))
            bias = None if bias is None else np.pad(np.tile(bias, stride), (0, spare))
        if layer.mode == "zero" and before == after <= layer.span:
            native, before, after = before, 0, 0
        inputs = [self._pad(x, channels, layer.mode, before, after), self._weight(layer.weight, weight[..., None])]
        if layer.bias and bias is not None:
            inputs.append(self._weight(layer.bias, bias))
        y = self._convolution(
            inputs, stride=(stride, 1), dilate=(layer.dilation, 1), pad=(native, 0), num_group=layer.groups
        )
        if stride > 1:
            rows = self._turned(y, BLOCK, TO_ROWS)
            if spare:
                rows = self._op("slice_axis", rows, axis=3, begin=0, end=BLOCK - spare)
            self._rows[layer] = self._op("Reshape", rows, shape=(0, 0, -1, layer.channels))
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
        mark: dict[str, Any] = {BORDER: before} if before == after else {}
        if mode == "zero":
            mark = _mark(ZEROS, channels, (before, after))
        return self._op("Concat", *pieces, dim=2, num_args=len(pieces), **mark) if before or after else x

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
        return self._op("take", edge, self._op("BlockGrad", self.b.constant(index, INT32)), axis=2, mode="raise")

    def _convolution(self, inputs: list[Tensor], **attrs: Any) -> Tensor:
        filters, _, *kernel = inputs[1].shape
        return self._op(
            "Convolution", *inputs, kernel=tuple(kernel), num_filter=filters, no_bias=len(inputs) < 3, **attrs
        )

    def _cut(self, x: Tensor, begin: int, end: int | None) -> Tensor:
        return self._op("slice", x, begin=(None, None, begin), end=(None, None, end))

    def _turned(self, x: Tensor, channels: int, mark: str) -> Tensor:
        return self._op("transpose", x, axes=(0, 3, 2, 1), **{mark: channels})

    def _zero_planes(self, channels: int, width: int) -> Tensor:
        return self._op("broadcast_like", self._zeros(1, channels, width, 1), self._lanes, lhs_axes=(3,), rhs_axes=(1,))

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


def _mark(name: str, channels: int, value: Any = 1) -> dict[str, Any]:
    return {} if channels % BLOCK else {name: value}
