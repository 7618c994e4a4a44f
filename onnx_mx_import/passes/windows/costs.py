"""What a segment costs in the checkpoint's loop and in the runner, and the windows that cost least."""

from __future__ import annotations

from typing import NamedTuple

from .layers import BLOCK, Conv, Layer, Pad

# Every window is a multiple of this, so a length's remainder does not depend on the window's size.
STEP = 16
WINDOWS = sorted(STEP * base << shift for base in (2, 3) for shift in range(16))
MOST_CHOICES = 16
LANES = (3, 4, 6, 12, 24)
# Inputs shorter than a window each set up their own convolutions, so a window should stay below most inputs.
TYPICAL_FRAMES, SHORT_FRAMES = 250, 96
BRIEF_FRAMES = 24  # a step fills all its lanes even for such an input, so its time counts too
# With AVX-512, oneDNN's set-up time and memory grow with the width of the runner's convolutions.
WIDEST = 1536

# Rough costs in nanoseconds on one core. Only their ratios matter.
MULTIPLY_ADD = 0.01
TOUCH = 0.2  # reading or writing one value
HAND_OVER = 4  # moving one value into or out of a segment, and the workers' wait for each other there
OPERATOR_CALL = 60_000
COLUMN = 250  # the set-up of one filter for one more sample, spread over many calls
SEGMENT_CALL = 2_500_000
# The runner fuses operators, keeps its weights in oneDNN's layout and wakes no threads.
RUNNER_SHARE = 0.25  # of everything but the products
RUNNER_WEIGHT = 3  # of its time against the checkpoint's, in the choice of segments


class Choice(NamedTuple):
    window: int
    lanes: int  # windows side by side in one step
    runner_window: int  # the runner takes one at a time


class Costs:
    """Adds up a growing segment. `frame` is its input's samples for each frame."""

    def __init__(self, frame: int) -> None:
        self._frame = frame
        self._moves = self._products = self._idling = 0.0  # for each sample of the input
        self._per_step = 0.0
        self._columns, self._rate = 0, 1

    def add_input(self, signal: Layer) -> None:
        self._moves += HAND_OVER * signal.channels

    def add(self, layer: Layer, rate: int) -> None:
        """`rate` is the layer's samples for each of the segment's input."""
        self._moves += TOUCH * layer.channels * rate
        self._per_step += OPERATOR_CALL * _operators(layer)
        if not isinstance(layer, Conv):
            return
        if rate > self._rate:  # the signal has gone through rows, as it does between two segments
            self._moves += 2 * HAND_OVER * layer.inputs[0].channels * rate
            self._rate = rate
        products = MULTIPLY_ADD * layer.weight.array.size * rate
        self._products += products
        self._idling += products * max(1.5, 72 / layer.channels)  # it takes as long as if it had this many more lanes
        self._per_step += TOUCH * layer.weight.array.size
        self._columns += rate * (layer.channels >= BLOCK and layer.span > 0 and layer.groups == 1)

    def best(self, shortest: int, overlap: int, results: int) -> tuple[float, Choice]:
        """If the segment ends here, and gives this many values for each sample."""
        moves = self._moves + HAND_OVER * results

        def steps(size: int, lanes: int) -> float:
            """On average the last one is half wasted."""
            return TYPICAL_FRAMES * self._frame / ((size - overlap) * lanes) + 0.5

        def in_loop(size: int, lanes: int) -> float:
            row = lanes * (moves + self._products) + self._idling
            brief = min(size, BRIEF_FRAMES * self._frame) * row
            return steps(size, lanes) * (size * row + self._per_step) + brief

        def in_runner(size: int) -> float:
            window = size * self._products + RUNNER_SHARE * (size * moves + self._per_step)
            return steps(size, 1) * window + size * self._columns * COLUMN

        longest = SHORT_FRAMES * self._frame
        widest = max(WIDEST / self._rate if self._columns else 4 * WIDEST, 4 * overlap)
        cost, window, lanes = min((in_loop(x, count), x, count) for x in _windows(shortest, longest) for count in LANES)
        runner_cost, runner_window = min((in_runner(x), x) for x in _windows(shortest, min(2 * longest, widest)))
        return cost + RUNNER_WEIGHT * runner_cost + SEGMENT_CALL, Choice(window, lanes, runner_window)


def _operators(layer: Layer) -> int:
    if not isinstance(layer, Pad) or max(layer.before, layer.after) <= 0:
        return 1
    if layer.mode != "zero":
        return 6
    return 1 if isinstance(layer, Conv) and layer.before == layer.after else 3


def _windows(shortest: int, limit: float) -> list[int]:
    """The sizes to choose from. The limit gives way where the overlap alone would use it up."""
    exact = [window for window in WINDOWS if window >= shortest] or [-(-2 * shortest // STEP) * STEP]
    return [window for window in exact if window <= max(limit, 2 * shortest)][-MOST_CHOICES:] or exact[:1]
