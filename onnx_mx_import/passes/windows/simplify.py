"""Rewrites of a stack that leave fewer passes over its signals."""

from __future__ import annotations

from collections import defaultdict

from .gates import split_convolutions
from .layers import Conv, Layer, Pad, Pointwise, Scale, Stack, is_add

# A scale that is left pending makes the stored signal larger or smaller by as much; float32 has room for this.
LARGEST_PENDING = 1e8


def simplify(stack: Stack) -> Stack:
    return _add_early(_fold_scales(split_convolutions(_merge_pads(stack))))


def _merge_pads(stack: Stack) -> Stack:
    """Joins pads and crops to each other and to the convolution beside them."""
    uses = stack.uses()
    kept: dict[Layer, None] = {}
    merged: dict[Layer, Layer] = {}
    for layer in stack.layers:
        layer.inputs = [merged.get(x, x) for x in layer.inputs]
        x = layer.inputs[0]
        private = x in kept and uses[x] == 1
        if isinstance(layer, Pad) and isinstance(x, Pad) and private:
            if not isinstance(x, Conv) and _pads_add_up(x, layer):
                layer.mode = x.mode if x.before or x.after else layer.mode
                layer.inputs, layer.before, layer.after = x.inputs, x.before + layer.before, x.after + layer.after
                del kept[x]
            elif not isinstance(layer, Conv) and 0 <= -layer.before <= x.before and 0 <= -layer.after <= x.after:
                x.before, x.after, uses[x] = x.before + layer.before, x.after + layer.after, uses[layer]
                merged[layer] = x
                continue
        kept[layer] = None
    return Stack(list(kept), [merged.get(x, x) for x in stack.outputs])


def _pads_add_up(first: Pad, second: Pad) -> bool:
    if min(first.before, first.after, second.before, second.after) < 0:
        return not (first.before or first.after)
    return (
        first.mode == second.mode != "reflect"
        or not (first.before or first.after)
        or not (second.before or second.after)
    )


def _fold_scales(stack: Stack) -> Stack:
    """Carries each multiplication by a number forward until a convolution takes it into its weight."""
    uses = stack.uses()
    layers: list[Layer] = []
    pending: dict[Layer, tuple[Layer, float]] = {}  # the true signal is this layer times this number

    def stored(x: Layer) -> tuple[Layer, float]:
        return pending.get(x, (x, 1.0))

    def settled(x: Layer) -> Layer:
        layer, scale = stored(x)
        if scale != 1:
            layer = Scale([layer], layer.channels, scale)
            layers.append(layer)
            pending[x] = layer, 1.0
        return layer

    for layer in stack.layers:
        x, scale = stored(layer.inputs[0])
        if isinstance(layer, Scale) and 1 / LARGEST_PENDING < scale * layer.factor < LARGEST_PENDING:
            pending[layer] = x, scale * layer.factor
            continue
        if isinstance(layer, Conv):
            layer.inputs, layer.weight = [x], layer.weight.times(scale)
        elif _commutes_with_scale(layer):
            layer.inputs, pending[layer] = [x], (layer, scale)
        elif is_add(layer) and (shared := _share_scale(layer, [stored(x) for x in layer.inputs], uses)):
            layer.inputs, pending[layer] = [stored(x)[0] for x in layer.inputs], (layer, shared)
        else:
            layer.inputs = [settled(x) for x in layer.inputs]
        layers.append(layer)
    outputs = [settled(x) for x in stack.outputs]
    return Stack(layers, outputs)


def _commutes_with_scale(layer: Layer) -> bool:
    if isinstance(layer, Pointwise):
        return layer.op == "relu" or (layer.op == "LeakyReLU" and layer.attrs.get("act_type") == "leaky")
    return isinstance(layer, Pad)


def _share_scale(add: Layer, terms: list[tuple[Layer, float]], uses: dict[Layer, int]) -> float | None:
    """Brings both terms to one pending scale, where a convolution that only this sum reads allows it."""
    if terms[0][1] == terms[1][1]:
        return terms[0][1]
    for term, (_, scale) in zip(add.inputs, reversed(terms)):
        if isinstance(term, Conv) and uses[term] == 1 and terms[add.inputs.index(term)] == (term, 1.0):
            term.scale(1 / scale)
            return scale
    return None


def _add_early(stack: Stack) -> Stack:
    """Moves each sum up to its terms, so that few signals are alive where the stack is cut."""
    position: dict[Layer, int] = {}
    groups: dict[int, list[Layer]] = defaultdict(list)
    for index, layer in enumerate(stack.layers):
        position[layer] = max(position.get(x, -1) for x in layer.inputs) if is_add(layer) else index
        groups[position[layer]].append(layer)
    return Stack([layer for index in sorted(groups) for layer in groups[index]], stack.outputs)
