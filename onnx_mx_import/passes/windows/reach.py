"""Which samples of each layer are right when a run of layers sees only a window of its inputs."""

from __future__ import annotations

from dataclasses import dataclass

from .layers import Conv, Interleave, Layer, Pad


@dataclass(frozen=True)
class Reach:
    """From W input samples a layer gives rate * W + extra. At an end that is not the signal's own, some are wrong."""

    rate: int = 1
    extra: int = 0
    wrong_before: int = 0
    wrong_after: int = 0

    @property
    def overlap(self) -> int:
        """The input samples that neighbouring windows must share for their right samples to meet."""
        return max(0, -((self.extra - self.wrong_before - self.wrong_after) // self.rate))


def reach_of(layer: Layer, inputs: list[Reach]) -> Reach | None:
    """None if the inputs differ in length."""
    rate, extra = inputs[0].rate, inputs[0].extra
    if any((x.rate, x.extra) != (rate, extra) for x in inputs):
        return None
    before, after = max(x.wrong_before for x in inputs), max(x.wrong_after for x in inputs)
    if isinstance(layer, Interleave):
        return Reach(*(value * layer.factor for value in (rate, extra, before, after)))
    if isinstance(layer, Pad):
        extra += layer.before + layer.after - (layer.span if isinstance(layer, Conv) else 0)
        before, after = max(0, before + layer.before), max(0, after + layer.after)
    if isinstance(layer, Conv):
        # Samples computed side by side read each other's inputs with a weight of 0, which would pass on a NaN.
        before, after = before + layer.most_abreast - 1, after + layer.most_abreast - 1
    return Reach(rate, extra, before, after)


def shortest_window(layer: Layer, source: Reach, result: Reach) -> int:
    """Below this a layer has no right sample, or mirrors wrong ones from the window's other end."""
    mirrored = max(layer.before, layer.after) if isinstance(layer, Pad) and layer.mode == "reflect" else 0
    return max(result.overlap, source.overlap + mirrored // source.rate) + 1
