"""Cuts a stack into segments, and gives each the window that wastes least."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass

from .layers import BLOCK, Conv, Interleave, Layer, Pad, Stack, outside_inputs
from .reach import Reach, reach_of, shortest_window

# Every window is a multiple of this, so a length's remainder does not depend on the window's size.
STEP = 16
WINDOWS = sorted(STEP * base << shift for base in (2, 3) for shift in range(16))
# With AVX-512, oneDNN's set-up time and memory grow with the width of the runner's convolutions.
# Over all filters of a stack, this many columns are as bad as twice the time for its products.
WIDEST = 1536
COLUMNS = 2**18
# Inputs shorter than a window each set up their own convolutions, so a window should stay below most inputs.
TYPICAL_FRAMES, SHORT_FRAMES = 250, 96
MOST_CHOICES = 16
LANES = (3, 4, 6, 12, 24)
LONGEST_SEGMENT = 160  # layers; keeps planning linear

# Rough costs in nanoseconds on one core. Only their ratios matter.
MULTIPLY_ADD = 0.01
TOUCH = 0.2  # reading or writing one value
HAND_OVER = 8  # moving one value into or out of a segment
OPERATOR_CALL = 60_000
SEGMENT_CALL = 2_500_000
# The runner fuses operators, keeps its weights in oneDNN's layout and wakes no threads, so it pays this share of all
# but the products. Its time counts this many times in the choice of segments.
RUNNER_SHARE, RUNNER_WEIGHT = 0.25, 3.0

Choice = tuple[int, int, int, int]  # a segment's window, lanes, runner's window and shortest window


@dataclass
class Segment:
    """Layers that run together on one window after another. All inputs have the same length."""

    layers: list[Layer]
    inputs: list[Layer]
    outputs: list[Layer]
    reach: dict[Layer, Reach]
    samples: int  # in a typical input
    window: int
    lanes: int  # windows side by side in one step
    runner_window: int  # the runner takes one at a time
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
    products = sum(x.weight.array.size * rate[x] for x in layers if isinstance(x, Conv))
    column_cost = MULTIPLY_ADD * products * TYPICAL_FRAMES / COLUMNS
    best: dict[int, tuple[float, int, Choice]] = {0: (0, 0, (0, 0, 0, 0))}  # end -> (cost, start, choice)
    for start in sorted(cuts)[:-1]:
        if start in best:
            for end, cost, choice in _options(layers, start, cuts, last_use, length, rate, column_cost):
                if end not in best or best[start][0] + cost < best[end][0]:
                    best[end] = best[start][0] + cost, start, choice
    if len(layers) not in best:
        return None
    segments, end = [], len(layers)
    while end:
        _, start, choice = best[end]
        run = layers[start:end]
        inputs, outputs = outside_inputs(run), [x for x in run if last_use[x] >= end]
        segments.append(Segment(run, inputs, outputs, _reaches(run, inputs), TYPICAL_FRAMES * rate[inputs[0]], *choice))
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
    column_cost: float,
) -> Iterator[tuple[int, float, Choice]]:
    """Each segment that begins at `start`, as (end, cost, choice)."""
    first = layers[start].inputs[0]
    reach: dict[Layer, Reach] = {}
    alive: set[Layer] = set()
    per_sample = per_step = products = per_row = 0.0
    shortest, conv_rate, columns = 1, 1, 0.0
    for end, layer in enumerate(layers[start : start + LONGEST_SEGMENT], start + 1):
        for x in layer.inputs:
            if x not in reach:
                if length[x] != length[first]:
                    return
                reach[x] = Reach()
                per_sample += HAND_OVER * x.channels
        result = reach_of(layer, [reach[x] for x in layer.inputs])
        if result is None:
            return
        reach[layer] = result
        shortest = max(shortest, *(shortest_window(layer, reach[x], result) for x in layer.inputs))
        per_sample += TOUCH * layer.channels * result.rate
        per_step += OPERATOR_CALL * _operators(layer)
        if isinstance(layer, Conv):
            if result.rate > conv_rate:  # the signal has gone through rows, as it does between two segments
                per_sample += 2 * HAND_OVER * layer.inputs[0].channels * result.rate
                conv_rate = result.rate
            cost = MULTIPLY_ADD * layer.weight.array.size * result.rate
            products, per_row = products + cost, per_row + cost * _idle_lanes(layer)
            per_step += TOUCH * layer.weight.array.size
            columns += result.rate * (layer.channels >= BLOCK and layer.span > 0 and layer.groups == 1)
        alive.add(layer)
        if end in cuts:
            alive = {x for x in alive if last_use[x] >= end}
            overlap = max(reach[x].overlap for x in alive)
            samples = TYPICAL_FRAMES * rate[first]
            work = per_sample + sum(HAND_OVER * x.channels * reach[x].rate for x in alive)
            cost, window, lanes = min(
                (
                    _steps(samples, size - overlap, count) * (size * (count * (work + products) + per_row) + per_step),
                    size,
                    count,
                )
                for size in _windows(shortest, SHORT_FRAMES * rate[first])
                for count in LANES
            )
            widest = max(WIDEST / conv_rate if columns else 4 * WIDEST, 4 * overlap)
            runner_cost, runner_window = min(
                (
                    _steps(samples, size - overlap, 1) * (size * products + RUNNER_SHARE * (size * work + per_step))
                    + size * columns * column_cost,
                    size,
                )
                for size in _windows(shortest, min(2 * SHORT_FRAMES * rate[first], widest))
            )
            yield end, cost + RUNNER_WEIGHT * runner_cost + SEGMENT_CALL, (window, lanes, runner_window, shortest)


def _steps(samples: int, hop: int, lanes: int) -> float:
    """On average the last step is half wasted."""
    return samples / (hop * lanes) + 0.5


def _operators(layer: Layer) -> int:
    if not isinstance(layer, Pad) or max(layer.before, layer.after) <= 0:
        return 1
    if layer.mode != "zero":
        return 6
    return 1 if isinstance(layer, Conv) and layer.before == layer.after else 3


def _idle_lanes(conv: Conv) -> float:
    """A convolution takes as long as if it had this many more lanes."""
    return max(1.5, 72 / conv.channels)


def _windows(shortest: int, limit: float) -> list[int]:
    """The sizes to choose from. The limit gives way where the overlap alone would use it up."""
    exact = [window for window in WINDOWS if window >= shortest] or [-(-2 * shortest // STEP) * STEP]
    return [window for window in exact if window <= max(limit, 2 * shortest)][-MOST_CHOICES:] or exact[:1]
