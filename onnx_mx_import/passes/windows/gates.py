"""Rewrites of a stack for gated layers, tanh(a) * sigmoid(b), where a and b are halves of one convolution."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace

from .layers import BLOCK, Conv, Layer, Pointwise, Stack, is_add

NARROWEST_PART = 2 * BLOCK


def split_convolutions(stack: Stack) -> Stack:
    """A convolution that is read only in slices computes each by itself, which spares the copies and lets it fuse."""
    uses = stack.uses()
    slices: dict[Layer, list[Pointwise]] = defaultdict(list)
    for layer in stack.layers:
        if isinstance(layer, Pointwise) and layer.op == "slice_axis":
            slices[layer.inputs[0]].append(layer)
    parts: dict[Layer, list[Layer]] = {}  # the layers that take a layer's place
    for whole, readers in slices.items():
        edges = [edge for x in sorted(readers, key=lambda x: x.attrs["begin"]) for edge in _range(x)]
        is_disjoint = edges == sorted(edges) and all(x.channels >= NARROWEST_PART for x in readers)
        if is_disjoint and len(readers) == uses[whole] and (terms := _sum_of_convolutions(whole, uses)):
            parts.update({term: [] for term in terms})
            parts.update({reader: _sliced(terms, slice(*_range(reader))) for reader in readers})
    return _replaced(stack, parts)


def _sum_of_convolutions(total: Layer, uses: dict[Layer, int], most: int = 4) -> list[Layer]:
    """The convolutions and sums that make `total` and serve nothing else, in order. Empty if it has other terms."""
    if isinstance(total, Conv):
        return [total] if total.groups == 1 else []
    if not (most and is_add(total)) or any(uses[x] > 1 for x in total.inputs):
        return []
    first, second = (_sum_of_convolutions(x, uses, most - 1) for x in total.inputs)
    return [*first, *second, total] if first and second else []


def _range(layer: Pointwise) -> tuple[int, int]:
    return layer.attrs["begin"], layer.attrs["end"]


def _sliced(terms: list[Layer], part: slice) -> list[Layer]:
    made: dict[Layer, Layer] = {}
    for term in terms:
        made[term] = new = replace(term, inputs=[made.get(x, x) for x in term.inputs], channels=part.stop - part.start)
        if isinstance(new, Conv):
            new.weight = new.weight.changed(new.weight.array[part])
            new.bias = new.bias and new.bias.changed(new.bias.array[part])
    return list(made.values())


def _replaced(stack: Stack, parts: dict[Layer, list[Layer]]) -> Stack:
    """The last of a layer's parts takes over its readers."""
    layers = [part for layer in stack.layers for part in parts.get(layer, [layer])]
    for layer in layers:
        layer.inputs = [parts.get(x, [x])[-1] for x in layer.inputs]
    return Stack(layers, [parts.get(x, [x])[-1] for x in stack.outputs])
