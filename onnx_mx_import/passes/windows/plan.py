"""Cuts a stack into segments, and gives each the window that wastes least."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from .costs import TYPICAL_FRAMES, Choice, Costs
from .layers import Conv, Interleave, Layer, Pad, Stack, outside_inputs
from .reach import Reach, reach_of, shortest_window

LONGEST_SEGMENT = 160  # layers; keeps planning linear


@dataclass
class Segment:
    """Layers that run together on one window after another. All inputs have the same length."""

    layers: list[Layer]
    inputs: list[Layer]
    outputs: list[Layer]
    reach: dict[Layer, Reach]
    samples: int  # in a typical input
    window: int
    lanes: int
    runner_window: int
    shortest: int  # the least window that is exact

    @property
    def overlap(self) -> int:
        return max(self.reach[x].overlap for x in self.outputs)


def plan(stack: Stack, length: dict[Layer, Hashable], rate: dict[Layer, int]) -> list[Segment] | None:
    """The cheapest segments, or None if the stack cannot be cut so that each has inputs of one length.

    `length` is equal for signals of equal length; `rate` is a signal's samples for each frame of the stack's input.
    """
    layers = stack.layers
    last_use = {x: index for index, layer in enumerate(layers) for x in layer.inputs}
    last_use.update(dict.fromkeys(stack.outputs, len(layers)))
    cuts = _cuts(layers, last_use, length, rate)
    # For each end: the cost so far, and the last segment's start, choice and shortest window.
    best: dict[int, tuple[float, int, Choice, int]] = {0: (0, 0, Choice(0, 0, 0), 0)}
    for start in sorted(cuts)[:-1]:
        if start in best:
            for end, cost, choice, shortest in _options(layers, start, cuts, last_use, length, rate):
                if end not in best or best[start][0] + cost < best[end][0]:
                    best[end] = best[start][0] + cost, start, choice, shortest
    if len(layers) not in best:
        return None
    segments, end = [], len(layers)
    while end:
        _, start, choice, shortest = best[end]
        run = layers[start:end]
        inputs, outputs = outside_inputs(run), [x for x in run if last_use[x] >= end]
        samples = TYPICAL_FRAMES * rate[inputs[0]]
        segments.append(Segment(run, inputs, outputs, _reaches(run, inputs), samples, *choice, shortest))
        end = start
    return segments[::-1]


def _cuts(
    layers: list[Layer], last_use: dict[Layer, int], length: dict[Layer, Hashable], rate: dict[Layer, int]
) -> set[int]:
    """The places worth trying: the narrowest before each filter, and those that a change of length may force."""
    cuts = {0, len(layers)}
    seen: set[Layer] = set()  # since the length last changed
    alive, narrowest, since = 0, (math.inf, 0), 0
    for index, layer in enumerate(layers):
        if not seen.issuperset(layer.inputs):
            cuts.add(index)
        if _may_start(layer):
            narrowest = min(narrowest, (alive, index))
        if (isinstance(layer, Conv) and layer.span) or index - since > LONGEST_SEGMENT // 4:
            cuts.add(narrowest[1])
            narrowest, since = (math.inf, 0), index
        if length[layer] != length[layers[index - 1]]:
            seen.clear()
        seen.update(layer.inputs, [layer])
        alive += layer.channels * rate[layer]
        alive -= sum(x.channels * rate[x] for x in set(layer.inputs) if last_use[x] == index)
    return cuts


def _may_start(layer: Layer) -> bool:
    """An upsampling stays in one piece."""
    return not isinstance(layer, Interleave) and not (type(layer) is Pad and isinstance(layer.inputs[0], Interleave))


def _reaches(layers: list[Layer], inputs: list[Layer]) -> dict[Layer, Reach]:
    reach = dict.fromkeys(inputs, Reach())
    for layer in layers:
        result = reach_of(layer, [reach[x] for x in layer.inputs])
        assert result is not None
        reach[layer] = result
    return reach


def _options(
    layers: list[Layer],
    start: int,
    cuts: set[int],
    last_use: dict[Layer, int],
    length: dict[Layer, Hashable],
    rate: dict[Layer, int],
) -> Iterator[tuple[int, float, Choice, int]]:
    """Each segment that begins at `start`, as (end, cost, choice, shortest exact window)."""
    first = layers[start].inputs[0]
    reach: dict[Layer, Reach] = {}
    alive: set[Layer] = set()
    costs, shortest = Costs(rate[first]), 1
    for end, layer in enumerate(layers[start : start + LONGEST_SEGMENT], start + 1):
        for x in layer.inputs:
            if x not in reach:
                if length[x] != length[first]:
                    return
                reach[x] = Reach()
                costs.add_input(x)
        result = reach_of(layer, [reach[x] for x in layer.inputs])
        if result is None:
            return
        reach[layer] = result
        shortest = max(shortest, *(shortest_window(layer, reach[x], result) for x in layer.inputs))
        costs.add(layer, result.rate)
        alive.add(layer)
        if end in cuts:
            alive = {x for x in alive if last_use[x] >= end}
            overlap, results = max(reach[x].overlap for x in alive), sum(x.channels * reach[x].rate for x in alive)
            yield end, *costs.best(shortest, overlap, results), shortest
