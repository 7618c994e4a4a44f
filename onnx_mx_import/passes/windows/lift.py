"""Reads MXNet nodes as the layers of stacks, starting from each convolution over time."""

from __future__ import annotations

from dataclasses import dataclass, replace

import numpy as np

from op_translations.core import dims
from op_translations.core.dims import Dim
from op_translations.core.dtypes import FLOAT32
from op_translations.core.values import Node, Tensor, fixed

from ..polynomials import scale_of
from ..sets import DisjointSets
from .borders import read_padding
from .layers import Conv, Layer, Pad, Pointwise, Scale, Weight, repeat, transposed_conv

# A signal of fixed length has no new lengths to set up, so windows pay only when it is long.
SHORTEST_FIXED = 1024

UNARY = frozenset(
    ("relu", "sigmoid", "tanh", "Activation", "LeakyReLU", "hard_sigmoid", "softsign", "clip", "abs", "negative")
    + ("exp", "expm1", "log", "log1p", "sin", "cos", "erf", "sqrt", "rsqrt", "square", "reciprocal")
    + ("_plus_scalar", "_minus_scalar", "_rminus_scalar", "_rdiv_scalar", "_power_scalar", "_contrib_quadratic")
)
BINARY = frozenset(f"broadcast_{name}" for name in ("add", "sub", "mul", "div", "maximum", "minimum"))


@dataclass(frozen=True)
class Signal:
    """A tensor that holds a layer's values in the order (batch, channels, time), perhaps between axes of size 1."""

    layer: Layer
    batch: Dim
    length: Dim
    has_neighbours: bool = False  # whether a convolution with several taps lies behind it

    @property
    def shape(self) -> tuple[Dim, Dim, Dim]:
        return self.batch, self.layer.channels, self.length


@dataclass
class Lifted:
    """A node as layers. `reads` pairs each tensor that it needs with the signal that it takes the tensor for."""

    layers: list[Layer]
    reads: list[tuple[Tensor, Signal]]
    result: Signal


class Lifter:
    def __init__(self) -> None:
        self.lifted: dict[Node, Lifted] = {}
        self.equal_lengths: DisjointSets[Dim] = DisjointSets()
        self.outside: dict[tuple[Tensor, Dim, int, Dim], Signal] = {}

    def visit(self, node: Node) -> None:
        """Nodes must come in order."""
        if len(node.outputs) != 1 or node.outputs[0].dtype != FLOAT32:
            return
        if node.op in ("Convolution", "Deconvolution"):
            result = self._convolution(node)
        else:
            known = next(((x, signal) for x in node.inputs if (signal := self.signal(x))), None)
            result = self._follower(node, *known) if known else self._leading_pad(node)
        if result:
            self.lifted[node] = result

    def signal(self, x: Tensor) -> Signal | None:
        return self.lifted[x.node].result if x.node in self.lifted else None

    def _read(self, x: Tensor, batch: Dim, channels: int, length: Dim) -> Signal:
        """`x` as a signal of this shape, to which it broadcasts."""
        signal = self.signal(x)
        if signal and signal.shape == (batch, channels, length):
            return signal
        return self.outside.setdefault((x, batch, channels, length), Signal(Layer([], channels), batch, length))

    def _convolution(self, node: Node) -> Lifted | None:
        x, attrs = node.inputs[0], node.attrs
        weights = [weight for weight in map(_weight, node.inputs[1:]) if weight]
        if x.rank != 4 or x.node is None or len(weights) != len(node.inputs) - 1:
            return None
        axis = 0 if x.shape[3] == 1 else 1  # of time, among the kernel's two
        channels, across, length, groups = x.shape[1], x.shape[3 - axis], x.shape[2 + axis], attrs["num_group"]
        is_flat = [attrs[name][1 - axis] for name in ("kernel", "stride", "pad")] == [1, 1, 0]
        if not is_flat or not isinstance(across, int) or not isinstance(channels, int) or length == 1:
            return None
        if isinstance(length, int) and length < SHORTEST_FIXED and node.op == "Convolution" and not self.signal(x):
            return None
        weights[0] = replace(weights[0], array=weights[0].array.squeeze(3 - axis))
        if across != 1:
            if channels != 1 or attrs["num_filter"] != 1:
                return None
            # One filter slides along every row of a one-channel image.
            channels = groups = across
            weights = [weight.changed(np.repeat(weight.array, across, 0)) for weight in weights]
        weight, bias = weights[0], weights[1] if weights[1:] else None
        stride, dilation, pad = (attrs[name][axis] for name in ("stride", "dilate", "pad"))
        source = self._read(x, x.shape[0], channels, length)
        layers: list[Layer]
        if node.op == "Convolution" and stride == 1:
            filters = len(weight.array)
            layers = [
                Conv([source.layer], filters, pad, pad, weight=weight, bias=bias, dilation=dilation, groups=groups)
            ]
        elif node.op == "Deconvolution" and groups == dilation == 1 and attrs["adj"][1 - axis] == 0:
            layers = transposed_conv(source.layer, weight, bias, stride, (pad, pad - attrs["adj"][axis]))
        else:
            return None
        has_neighbours = source.has_neighbours or weight.array.shape[2] > 1
        result = Signal(layers[-1], source.batch, node.outputs[0].shape[2 + axis], has_neighbours)
        return Lifted(layers, [(x, source)], result)

    def _leading_pad(self, node: Node) -> Lifted | None:
        """The padding before a stack's first convolution belongs to the stack."""
        if node.op == "Concat" and node.attrs["dim"] == 2 and node.outputs[0].rank == 3:
            for x in node.inputs[:2]:
                batch, channels, length = x.shape
                if isinstance(channels, int) and not isinstance(length, int) and x.node and read_padding(node, x, 2):
                    return self._follower(node, x, self._read(x, batch, channels, length))
        return None

    def _follower(self, node: Node, x: Tensor, signal: Signal) -> Lifted | None:
        """A node that reads the signal `x`."""
        y, time = node.outputs[0], _time_axis(x, signal)
        layer, channels = signal.layer, signal.layer.channels
        if node.op in ("Reshape", "reshape_like") and x is node.inputs[0]:
            return Lifted([], [(x, signal)], signal) if _time_axis(y, signal) is not None else None
        if time is None:
            return None
        if node.op in UNARY and len(node.inputs) == 1 and node.attrs.get("act_type") != "rrelu":
            return _after(x, signal, [Pointwise([layer], channels, node.op, node.attrs)])
        if scale := scale_of(y):
            return _after(x, signal, [Scale([layer], channels, scale)])
        if node.op in BINARY:
            return self._binary(node, x, signal, time)
        if node.op == "broadcast_to" and time == x.rank - 2 and x.shape[:-1] == y.shape[:-1]:
            times = y.shape[-1]
            return _after(x, signal, repeat(layer, times), signal.length * times) if isinstance(times, int) else None
        axes = node.attrs.get("axes") or (node.attrs.get("axis", node.attrs.get("dim")),)
        if axes == (time,):
            return _along_time(node, x, signal, time)
        if axes == (1,) and x.shape[:2] == signal.shape[:2]:
            return self._along_channels(node, x, signal)
        return None

    def _along_channels(self, node: Node, x: Tensor, signal: Signal) -> Lifted | None:
        layer, channels = signal.layer, node.outputs[0].shape[1]
        if not isinstance(channels, int):
            return None
        if node.op == "reverse":
            return _after(x, signal, [Pointwise([layer], channels, node.op, node.attrs)])
        if node.op == "slice_axis":
            begin = node.attrs["begin"] % layer.channels
            attrs = {"axis": 1, "begin": begin, "end": begin + channels}
            return _after(x, signal, [Pointwise([layer], channels, node.op, attrs)])
        if node.op == "Concat" and all(z.node and z.shape_with(1) == x.shape_with(1) for z in node.inputs):
            parts = [(z, self._read(z, signal.batch, fixed(z.shape[1], "a size"), signal.length)) for z in node.inputs]
            return _joined(parts, Pointwise([], channels, node.op, node.attrs), signal.length)
        return None

    def _binary(self, node: Node, x: Tensor, signal: Signal, time: int) -> Lifted | None:
        y, name = node.outputs[0], node.op.partition("_")[2]
        if x.rank != y.rank or y.rank < 3 or y.shape[0] != signal.batch or not isinstance(channels := y.shape[1], int):
            return None
        if time < 2 or any(dim != 1 for axis, dim in enumerate(y.shape) if axis not in (0, 1, time)):
            return None
        other = node.inputs[1] if x is node.inputs[0] else node.inputs[0]
        shape = (1,) * (y.rank - other.rank) + other.shape
        if not isinstance(shape[1], int):
            return None
        constant = _weight(other)
        if constant and constant.array.size == shape[1] and (x is node.inputs[0] or name in ("add", "mul")):
            layer = Pointwise([], channels, f"broadcast_{name}", operand=constant)
            return _joined([(x, signal)], layer, signal.length)
        second = self.signal(other)
        if second and second.shape == (signal.batch, shape[1], shape[time]) and other.rank == y.rank:
            if not self._same_length(signal, second, y.shape[time]):
                return None
        elif y.rank in (3, other.rank) and all(dim in (1, size) for dim, size in zip(shape, y.shape)):
            if y.shape[time] != signal.length:
                return None
            second = self._read(other, signal.batch, shape[1], signal.length)
        else:
            return None
        parts = [(x, signal), (other, second)]
        kind = "elemwise" if signal.layer.channels == shape[1] and name in ("add", "sub", "mul", "div") else "broadcast"
        return _joined(
            parts if x is node.inputs[0] else parts[::-1], Pointwise([], channels, f"{kind}_{name}"), y.shape[time]
        )

    def _same_length(self, first: Signal, second: Signal, length: Dim) -> bool:
        """Whether two signals that meet have the same length, which the windows then check on each run.

        ONNX would also let one have length 1. That is not meant for a signal that has been through a filter.
        """
        find = self.equal_lengths.find
        if not all(
            find(x.length) == find(length) or x.has_neighbours or dims.at_least(x.length, 2) for x in (first, second)
        ):
            return False
        self.equal_lengths.join(first.length, length)
        self.equal_lengths.join(second.length, length)
        return True


def _along_time(node: Node, x: Tensor, signal: Signal, time: int) -> Lifted | None:
    layer, length = signal.layer, node.outputs[0].shape[time]
    if node.op == "Concat" and (padding := read_padding(node, x, time)):
        return _after(x, signal, [Pad([layer], layer.channels, *padding)], length)
    if node.op in ("slice_axis", "slice_like") and x is node.inputs[0]:
        begin = node.attrs.get("begin", 0)
        rest = signal.length - begin - length
        if begin >= 0 and isinstance(rest, int) and rest >= 0:
            return _after(x, signal, [Pad([layer], layer.channels, -begin, -rest)], length)
    return None


def _after(x: Tensor, signal: Signal, layers: list[Layer], length: Dim = 0) -> Lifted:
    return Lifted(layers, [(x, signal)], replace(signal, layer=layers[-1], length=length or signal.length))


def _joined(parts: list[tuple[Tensor, Signal]], layer: Layer, length: Dim) -> Lifted:
    layer.inputs = [signal.layer for _, signal in parts]
    has_neighbours = any(signal.has_neighbours for _, signal in parts)
    return Lifted([layer], parts, Signal(layer, parts[0][1].batch, length, has_neighbours))


def _time_axis(x: Tensor, signal: Signal) -> int | None:
    """None unless the tensor has the signal's dims in their order, and only ones beside them."""
    if signal.length == 1 or [dim for dim in x.shape if dim != 1] != [dim for dim in signal.shape if dim != 1]:
        return None
    return max(axis for axis, dim in enumerate(x.shape) if dim != 1)


def _weight(x: Tensor) -> Weight | None:
    return None if x.value is None or x.dtype != FLOAT32 else Weight(x.value, x.name, x.is_weight)
