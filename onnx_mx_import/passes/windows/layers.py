"""The layers of a stack: operations on (batch, channels, time) that treat every moment alike."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

import numpy as np

# oneDNN packs channels in blocks of 8 or 16. Convolutions whose channels do not fill blocks are several times slower.
SMALL_BLOCK, BLOCK = 8, 16


@dataclass(frozen=True)
class Weight:
    array: np.ndarray
    name: str  # empty once the values are no longer the model's own
    trains: bool

    def changed(self, array: np.ndarray) -> Weight:
        return Weight(array, "", self.trains)

    def times(self, factor: float) -> Weight:
        return self if factor == 1 else self.changed(self.array * factor)


@dataclass(eq=False)
class Layer:
    """On its own, a signal that comes from outside the stack."""

    inputs: list[Layer]
    channels: int


@dataclass(eq=False)
class Pad(Layer):
    before: int = 0  # a negative width crops
    after: int = 0
    mode: str = "zero"  # or "reflect" or "edge"


@dataclass(eq=False, kw_only=True)
class Conv(Pad):
    """A convolution of stride 1, with the padding of its input."""

    weight: Weight  # (channels, input channels per group, taps)
    bias: Weight | None
    dilation: int = 1
    groups: int = 1

    def scale(self, factor: float) -> None:
        """Multiplies the result."""
        self.weight, self.bias = self.weight.times(factor), self.bias and self.bias.times(factor)

    @property
    def span(self) -> int:
        """How many samples shorter than its padded input the result is."""
        return (self.weight.array.shape[2] - 1) * self.dilation

    @property
    def most_abreast(self) -> int:
        """How many samples a filter with few channels may compute side by side, to fill a block of channels."""
        is_narrow = (
            self.channels < SMALL_BLOCK
            and not BLOCK % self.channels
            and self.groups == self.dilation == 1
            and self.span
        )
        return BLOCK // self.channels if is_narrow else 1


@dataclass(eq=False)
class Interleave(Layer):
    """Moves groups of channels into time: sample t * factor + i is group i at time t."""

    factor: int


@dataclass(eq=False)
class Pointwise(Layer):
    """An MXNet operator that reads one moment at a time. Any axis that it names is 1, the channels."""

    op: str
    attrs: dict[str, Any] = field(default_factory=dict)
    operand: Weight | None = None  # a last input that holds one value, or one for each channel


@dataclass(eq=False)
class Scale(Layer):
    factor: float


@dataclass
class Stack:
    layers: list[Layer]  # each after its inputs, without the outside signals
    outputs: list[Layer]

    def uses(self) -> Counter[Layer]:
        return Counter([*(x for layer in self.layers for x in layer.inputs), *self.outputs])


def outside_inputs(layers: Iterable[Layer]) -> list[Layer]:
    """What the layers read and do not compute, in the order of first use."""
    inside = dict.fromkeys(layers)
    return list(dict.fromkeys(x for layer in inside for x in layer.inputs if x not in inside))


def is_add(layer: Layer) -> bool:
    return isinstance(layer, Pointwise) and layer.op == "elemwise_add"


def transposed_conv(x: Layer, weight: Weight, bias: Weight | None, stride: int, crop: tuple[int, int]) -> list[Layer]:
    """The layers of a transposed convolution in polyphase form, which multiplies no inserted zeros.

    The weight is (input channels, channels, kernel). The crop at the end is negative where the output is padded.
    """
    inputs, channels, kernel = weight.array.shape
    taps = -(-(kernel + max(-crop[1], 0)) // stride)
    spare = taps * stride - kernel
    phases = np.pad(weight.array, ((0, 0), (0, 0), (0, spare))).reshape(inputs, channels, taps, stride)
    phases = phases[:, :, ::-1].transpose(3, 1, 0, 2).reshape(stride * channels, inputs, taps)
    before, after = crop[0], crop[1] + spare
    # Steps that would be cropped whole are never computed.
    skip_before, skip_after = (min(width // stride, taps - 1) for width in (before, after))
    conv = Conv(
        [x],
        stride * channels,
        taps - 1 - skip_before,
        taps - 1 - skip_after,
        weight=weight.changed(phases),
        bias=bias and bias.changed(np.tile(bias.array, stride)),
    )
    samples = Interleave([conv], channels, stride)
    return [conv, samples, Pad([samples], channels, skip_before * stride - before, skip_after * stride - after)]


def repeat(x: Layer, times: int) -> list[Layer]:
    """The layers of a nearest-neighbour upsampling."""
    copies = Pointwise([x] * times, x.channels * times, "Concat", {"dim": 1, "num_args": times})
    return [copies, Interleave([copies], x.channels, times)]
