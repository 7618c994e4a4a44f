"""The loop over a segment's windows, and the gathers that cut the signals up and join the results."""

from __future__ import annotations

from collections.abc import Sequence

from op_translations.core import dims
from op_translations.core.builder import Builder
from op_translations.core.dims import Dim, Symbol
from op_translations.core.dtypes import FLOAT32
from op_translations.core.values import Tensor

from .body import Body
from .costs import STEP
from .layers import Layer
from .marks import WINDOWING, Windowing
from .plan import Segment
from .reach import Reach

# The runner's windows, as parts of its largest. It sets each size up, so a signal of many windows gets no halves.
PARTS, FEW_WINDOWS = (2, 4), 5
SHORT_PARTS = (8, 16)  # for short signals only, and not set up in advance

Joins = dict[Tensor, tuple[Tensor, Tensor]]  # for each joined signal, the loop's result and the rows taken from it


def run_in_windows(
    b: Builder, segment: Segment, length: dict[Layer, Dim], signals: Sequence[Tensor], joins: Joins
) -> list[Tensor]:
    """The segment's outputs from its inputs, all as (batch, time, channels).

    The first and last windows sit flush with the signal's ends, so they pad as the whole signal would. A signal that
    is shorter than a window is its own window.
    """
    first = signals[0]
    model = joins[first][1] if first in joins else first
    batch, samples = _measured(model, 0), _measured(model, 1)
    hop = segment.window - segment.overlap
    spare = min(segment.overlap, int(max(dims.interval(length[segment.inputs[0]])[0], 1)) - 1)
    steps, width = dims.ceil_divide(samples - spare, hop * segment.lanes), dims.minimum(samples, segment.window)
    count = steps * segment.lanes
    starts = b.minimum(b.arange(count) * hop, b.dim_value(samples) - b.dim_value(width))
    entries = b.unsqueeze(b.arange(batch), 1)
    first_rows = b.reshape(entries * samples + starts, (batch * steps, 1, segment.lanes, 1))
    rows = first_rows + b.arange(width)
    windows = []
    for x in signals:
        # Straight from the loop before, it spares a copy of the whole signal in a size that never repeats.
        source, index = joins.get(x, (x, None))
        windows.append(_take_rows(b, source, rows if index is None else b.take(b.reshape(index, (index.size,)), rows)))

    def step(items: Sequence[Tensor], _: Sequence[Tensor]) -> tuple[list[Tensor], list[Tensor]]:
        body = Body(b, segment, length, items)
        return [body.rows(x) for x in segment.outputs], []

    def join(result: Tensor, layer: Layer, reach: Reach) -> Tensor:
        result_width = reach.rate * b.dim_value(width) + reach.extra
        positions = b.arange(reach.rate * samples + reach.extra)
        owner = (positions - reach.wrong_before) / (hop * reach.rate)
        shifts = b.arange(count) * result_width - starts * reach.rate
        result.shape = (*result.shape[:-1], layer.channels)
        index = entries * (result_width * count) + (positions + b.take(shifts, owner))
        joined = _take_rows(b, result, index)
        joins[joined] = result, index
        joined.shape = (first.shape[0], reach.rate * first.shape[1] + reach.extra, layer.channels)
        return joined

    results, _ = b.foreach(windows, [], step)
    reaches = [segment.reach[x] for x in segment.outputs]
    assert results[0].node
    channels = [x.channels for x in segment.outputs]
    results[0].node.attrs[WINDOWING] = Windowing(*_runner_windows(segment), reaches, channels).to_text()
    return [join(*item) for item in zip(results, segment.outputs, reaches)]


def _measured(x: Tensor, axis: int) -> Dim:
    """A dim read off the tensor itself, whatever lies behind it."""
    symbol = Symbol(axis=axis)
    symbol.tensor = x
    return symbol.dim


def _take_rows(b: Builder, x: Tensor, index: Tensor) -> Tensor:
    """The runner finds a loop's signals through these two nodes."""
    channels = x.shape[-1]
    (table,) = b.node("Reshape", [x], [((None, channels), FLOAT32)], {"shape": (-1, channels)}).outputs
    return b.node("take", [table, index], [((*index.shape, channels), FLOAT32)], {"axis": 0}).outputs[0]


def _runner_windows(segment: Segment) -> tuple[list[int], list[int]]:
    """Larger windows overlap less, and smaller ones waste less at the signal's end."""
    largest = segment.runner_window

    def sizes(parts: Sequence[int]) -> list[int]:
        found = (largest // part // STEP * STEP for part in parts)
        return [size for size in found if size >= max(segment.shortest, 1.5 * segment.overlap)]

    smaller = sizes(PARTS)
    return [largest, *(smaller[-1:] if segment.samples > FEW_WINDOWS * largest else smaller)], sizes(SHORT_PARTS)
