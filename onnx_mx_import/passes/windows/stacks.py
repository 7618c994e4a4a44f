"""Finds the stacks in a graph and replaces each by loops over windows."""

from __future__ import annotations

import math
from typing import Any

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import dims
from op_translations.core.builder import Builder
from op_translations.core.dims import Dim
from op_translations.core.dtypes import FLOAT32
from op_translations.core.values import Node, Tensor

from .costs import TYPICAL_FRAMES
from .groups import find_groups
from .layers import Conv, Layer, Stack
from .lift import Lifter, Signal
from .loop import Joins, run_in_windows
from .marks import SAME_LENGTH
from .plan import plan
from .reach import Reach, reach_of
from .simplify import simplify

# A lone convolution with fewer weights is not worth a loop.
LONE_WEIGHTS = 2**14


def window_stacks(graph: SymbolGraph) -> None:
    lifter = Lifter()
    for node in graph.nodes():
        if node.scope is graph.b.scope:
            lifter.visit(node)
    for group in find_groups(lifter, graph.outputs) if lifter.lifted else ():
        with graph.at(group.nodes[0]) as b:
            _window_stack(b, lifter, group.nodes, group.results)


def _window_stack(b: Builder, lifter: Lifter, group: list[Node], results: list[Node]) -> None:
    layers = [layer for node in group for layer in lifter.lifted[node].layers]
    if not _is_worth_it(layers):
        return
    sources = _detach(lifter, group)
    stack = simplify(Stack(layers, [lifter.lifted[node].result.layer for node in results]))
    length = {layer: lifter.equal_lengths.find(signal.length) for layer, (_, signal) in sources.items()}
    for layer in stack.layers:
        step = reach_of(layer, [Reach()])
        assert step
        length[layer] = lifter.equal_lengths.find(step.rate * length[layer.inputs[0]] + step.extra)
    segments = plan(stack, dict(length), {layer: _rate(size) for layer, size in length.items()})
    if not segments:
        return
    signals = {layer: _time_major(b, x, signal) for layer, (x, signal) in sources.items()}
    joins: Joins = {}
    for segment in segments:
        inputs = _of_one_length(b, [signals[x] for x in segment.inputs], length[segment.inputs[0]])
        signals.update(zip(segment.outputs, run_in_windows(b, segment, length, inputs, joins)))
    for node, layer in zip(results, stack.outputs):
        shape = lifter.lifted[node].result.shape
        (y,) = b.node("transpose", [signals[layer]], [(shape, FLOAT32)], {"axes": (0, 2, 1)}).outputs
        new = b.reshape(y, node.outputs[0].shape).node
        assert new
        # The node's output keeps its name and its readers, the later stacks among them.
        node.op, node.attrs, node.inputs = new.op, new.attrs, new.inputs


def _is_worth_it(layers: list[Layer]) -> bool:
    convs = [layer for layer in layers if isinstance(layer, Conv)]
    return any(conv.span for conv in convs) and (len(convs) > 1 or convs[0].weight.array.size >= LONE_WEIGHTS)


def _detach(lifter: Lifter, group: list[Node]) -> dict[Layer, tuple[Tensor, Signal]]:
    """Gives the group's layers sources of their own for all that comes from outside it."""
    inside = {layer for node in group for layer in lifter.lifted[node].layers}
    own: dict[Layer, Layer] = {}
    sources = {}
    for node in group:
        for x, signal in lifter.lifted[node].reads:
            if signal.layer not in inside and signal.layer not in own:
                own[signal.layer] = Layer([], signal.layer.channels)
                sources[own[signal.layer]] = x, signal
        for layer in lifter.lifted[node].layers:
            layer.inputs = [own.get(x, x) for x in layer.inputs]
    return sources


def _rate(length: Dim) -> int:
    """Samples for each frame of the model's input."""
    if isinstance(length, int):
        return max(length // TYPICAL_FRAMES, 1)
    return math.gcd(*(factor for monomial, factor in dims.terms(length).items() if monomial))


def _time_major(b: Builder, x: Tensor, signal: Signal) -> Tensor:
    """(batch, time, channels)."""
    batch, channels, length = signal.shape
    if x.size != batch * channels * length:
        padded = (1,) * (3 - x.rank) + x.shape
        x = b.expand(b.reshape(x, (*padded[:2], dims.product(padded[2:]))), signal.shape)
    return b.transpose(b.reshape(x, signal.shape), (0, 2, 1))


def _of_one_length(b: Builder, signals: list[Tensor], length: Dim) -> list[Tensor]:
    """Where the dims do not prove that the lengths are equal, a run stops unless they are."""
    model = next((x for x in signals if x.shape[1] == length), signals[0])
    ranges: dict[str, Any] = {"lhs_begin": 1, "lhs_end": 2, "rhs_begin": 1, "rhs_end": 2, SAME_LENGTH: 1}
    return [
        x
        if x.shape[1] == model.shape[1]
        else b.op("reshape_like", [x, model], x.shape_with(1, model.shape[1]), **ranges)
        for x in signals
    ]
