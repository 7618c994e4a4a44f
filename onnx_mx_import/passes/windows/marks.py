"""What a checkpoint tells the runner about a loop, in attributes that MXNet ignores."""

from __future__ import annotations

import json
from dataclasses import astuple, dataclass

from .reach import Reach

WINDOWING = "__windowing__"  # on the loop
SAME_LENGTH = "__same_length__"  # on a node before it that only checks that two of its signals are equally long
# On the nodes of its body:
TO_PLANES, TO_ROWS = "__planes__", "__rows__"  # a transposition of this many channels
LAYOUT_COPY = "__layout_copy__"  # a filter that changes nothing
BORDER = "__border__"  # a join that pads both ends by this many samples, other than with zeros
# Only where the signals are float32 and their channels fill whole blocks:
PRODUCT = "__product__"  # of two signals
ZEROS = "__zeros__"  # a join that pads with this many zeros, (before, after)


@dataclass(frozen=True)
class Windowing:
    """What the runner needs to choose a loop's windows itself."""

    sizes: list[int]  # each of them exact, the largest first
    short_sizes: list[int]  # smaller ones, for signals shorter than all of those
    reaches: list[Reach]  # of each output
    channels: list[int]

    @property
    def overlap(self) -> int:
        return max(reach.overlap for reach in self.reaches)

    def to_text(self) -> str:
        return json.dumps(astuple(self))

    @staticmethod
    def from_text(text: str) -> Windowing:
        sizes, short_sizes, reaches, channels = json.loads(text)
        return Windowing(sizes, short_sizes, [Reach(*reach) for reach in reaches], channels)
