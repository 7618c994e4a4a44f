"""Cuts a stack into segments, and gives each the window that wastes least."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator
from dataclasses import dataclass
from functools import cache
from statistics import fmean

from .layers import Conv, Interleave, Layer, Pad, Stack, outside_inputs
from .reach import Reach, reach_of, shortest_window

# Every window is a multiple of this, so a length's remainder does not depend on the window's size.
STEP = 16
WINDOWS = sorted(STEP * base << shift for base in (2, 3) for shift in range(16))
# With AVX-512, oneDNN's set-up time and memory grow with a convolution's width.
WIDEST, TOTAL_WIDTH = 4096, 2**15  # a segment with few filters may go past the first
# Inputs shorter than a window each set up their own convolutions, so a window should stay below most inputs.
TYPICAL_FRAMES, SHORT_FRAMES = 250, 96
MOST_CHOICES = 7
LANES, THREADS = (1, 2, 4), (1, 2, 2, 4)
LONGEST_SEGMENT = 160  # layers; keeps planning linear

# Rough costs in nanoseconds on one core. Only their ratios matter.
MULTIPLY_ADD = 0.025
TOUCH = 0.4  # reading or writing one value
HAND_OVER = 1.5  # moving one value into or out of a segment
OPERATOR_CALL = 15_000
SEGMENT_CALL = 500_000

Choice = tuple[int, int, int]  # a segment's window, lanes and shortest window


@dataclass
class Segment:
    """Layers that run together on one window after another. All inputs have the same length."""

    layers: list[Layer]
    inputs: list[Layer]
    outputs: list[Layer]
    reach: dict[Layer, Reach]
    window: int
    lanes: int  # windows side by side in one step, which gives narrow convolutions work for more threads
    shortest: int  # the least window that is exact

    @property
    def overlap(self) -> int:
        return max(self.reach[x].overlap for x in self.outputs)

    @property
    def widest(self) -> int:
        return self.window * max((self.reach[x].rate for x in self.layers if isinstance(x, Conv)), default=1)


def plan(stack: Stack, length: dict[Layer, Hashable], rate: dict[Layer, int]) -> list[Segment] | None:
    """The cheapest segments, or None if the stack cannot be cut so that each has inputs of one length.

    `length` is equal for signals of equal length; `rate` is a signal's samples for each frame of the stack's input.
    """
    layers = stack.layers
    last_use = {x: index for index, layer in enumerate(layers) for x in layer.inputs}
    last_use.update(dict.fromkeys(stack.outputs, len(layers)))
    cuts = _cuts(layers, last_use, length, rate)
    best: dict[int, tuple[float, int, Choice]] = {0: (0, 0, (0, 0, 0))}  # end -> (cost, start, choice)
    for start in sorted(cuts)[:-1]:
        if start in best:
            for end, cost, choice in _options(layers, start, cuts, last_use, length, rate):
                if end not in best or best[start][0] + cost < best[end][0]:
                    best[end] = best[start][0] + cost, start, choice
    if len(layers) not in best:
        return None
    segments, end = [], len(layers)
    while end:
        _, start, choice = best[end]
        run = layers[start:end]
        inputs, outputs = outside_inputs(run), [x for x in run if last_use[x] >= end]
        segments.append(Segment(run, inputs, outputs, _reaches(run, inputs), *choice))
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
) -> Iterator[tuple[int, float, Choice]]:
    """Each segment that begins at `start`, as (end, cost, choice)."""
    first = layers[start].inputs[0]
    reach: dict[Layer, Reach] = {}
    alive: set[Layer] = set()
    per_sample = per_step = 0.0
    products = dict.fromkeys(LANES, 0.0)
    shortest = conv_rate = 1
    filters = 0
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
            for lanes in LANES:
                products[lanes] += MULTIPLY_ADD * layer.weight.array.size * result.rate * _idling(layer.tasks, lanes)
            per_step += TOUCH * layer.weight.array.size
            conv_rate, filters = max(conv_rate, result.rate), filters + bool(layer.span)
        alive.add(layer)
        if end in cuts:
            alive = {x for x in alive if last_use[x] >= end}
            overlap = max(reach[x].overlap for x in alive)
            samples = TYPICAL_FRAMES * rate[first]
            work = per_sample + sum(HAND_OVER * x.channels * reach[x].rate for x in alive)
            cost, window, lanes = min(
                (
                    _steps(samples, window - overlap, lanes) * (window * lanes * (work + products[lanes]) + per_step),
                    window,
                    lanes,
                )
                for window in _windows(shortest, max(WIDEST, TOTAL_WIDTH // max(filters, 1)) // conv_rate, rate[first])
                for lanes in LANES
            )
            yield end, cost + SEGMENT_CALL, (window, lanes, shortest)


def _steps(samples: int, hop: int, lanes: int) -> float:
    """On average the last step is half wasted."""
    return samples / (hop * lanes) + 0.5


def _operators(layer: Layer) -> int:
    if isinstance(layer, Pad) and (layer.before > 0 or layer.after > 0):
        return 2 if layer.mode == "zero" else 6
    return 1


@cache
def _idling(tasks: int | None, lanes: int) -> float:
    """By how much threads without work lengthen a convolution, on a few common processors."""
    if tasks is None:
        return 1
    return fmean(math.ceil(tasks * lanes / threads) * threads / (tasks * lanes) for threads in THREADS)


def _windows(shortest: int, widest: int, rate: int) -> list[int]:
    """The sizes to choose from. The limits give way where the overlap alone would use them up."""
    limit = max(min(widest, SHORT_FRAMES * rate), 2 * shortest)
    exact = [window for window in WINDOWS if window >= shortest] or [-(-2 * shortest // STEP) * STEP]
    return [window for window in exact if window <= limit][-MOST_CHOICES:] or exact[:1]
