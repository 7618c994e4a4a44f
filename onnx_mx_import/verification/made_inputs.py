"""Searches for inputs that the model accepts, with onnxruntime as the judge."""

from __future__ import annotations

import math
import re
from collections import deque
from collections.abc import Iterable, Iterator, Sequence

import numpy as np

from onnx_mx_import.checkpoint import Port
from onnx_mx_import.loading import Model
from onnx_mx_import.verification.reference import Feed, Reference, Refusal
from onnx_mx_import.verification.roles import find_roles
from onnx_mx_import.verification.sizes import Dims, Sizes
from onnx_mx_import.verification.values import STYLES, Style, ValueMaker

# An odd length first. The others suit models that need a multiple, a usual image size or a stretch of raw audio.
_LENGTHS = (13, 16, 32, 64, 224, 256, 1000, 4000, 16000)
_LONGEST_TEXT = 512
_MAX_ELEMENTS = 300_000  # of one input, unless the model's fixed dims need more
_MAX_REPAIRED_ELEMENTS = 2**24
_REPAIR_ATTEMPTS = 24
_NAN = "the outputs hold NaN"


def made_inputs(model: Model, ports: Sequence[Port], reference: Reference) -> Iterator[Feed]:
    """A short input, a batch of longer ones, and a long one; or two draws at the only size that works."""
    search = _Search(model, ports, reference)
    length, style, first = search.first()
    yield first
    longer = [length + 8, 2 * length, *(other for other in _LENGTHS if length < other <= 20 * length), length]
    plans = [[(batch, other) for batch in (2, 1) for other in longer], [(1, 10 * length + 1), (1, 8 * length)]]
    for draw, plan in enumerate(plans, 1):
        if (feed := search.next(plan, style, draw)) is not None:
            yield feed
    if len(search.found) == 1 and ports:
        yield search.again(style)


class _Search:
    def __init__(self, model: Model, ports: Sequence[Port], reference: Reference) -> None:
        roles = find_roles(model, ports)
        self._reference = reference
        self._dims = Dims(ports, roles)
        self._values = ValueMaker(ports, roles, self._dims.batch)
        self._reads_text = any(role.kind == "ids" for role in roles.values())
        self._limit = max(_MAX_ELEMENTS, 4 * self._elements(next(self._dims.proposals(1, _LENGTHS[0]))))
        self._tried: set[tuple[Style, Sizes]] = set()
        self._complaint = ""
        self.found: list[Sizes] = []

    def first(self) -> tuple[int, Style, Feed]:
        for style in STYLES:
            for length in _LENGTHS:
                feed, gave_nan = self._at(1, length, style, draw=0)
                if feed is not None:
                    return length, style, feed
                if gave_nan:  # other sizes will not help
                    break
        raise Refusal(self._complaint or "the inputs would be too large")

    def next(self, plan: Iterable[tuple[int, int]], style: Style, draw: int) -> Feed | None:
        feeds = (self._at(batch, length, style, draw)[0] for batch, length in plan)
        return next((feed for feed in feeds if feed is not None), None)

    def again(self, style: Style) -> Feed:
        """Other values at the size that worked."""
        feeds = [self._values.make(self._dims.shapes(self.found[0]), style, draw) for draw in (1, 2, 0)]
        return next((feed for feed in feeds if not self._fault(feed)), feeds[-1])

    def _at(self, batch: int, length: int, style: Style, draw: int) -> tuple[Feed | None, bool]:
        """Valid inputs of about this size, if there are any; and whether the model ran but gave NaN."""
        if self._reads_text and length > _LONGEST_TEXT:
            return None, False
        long_batch = not self.found or self._dims.has_long_batch(self.found[0])
        proposals = self._dims.proposals(batch, length, long_batch)
        queue = deque(sizes for sizes in proposals if self._elements(sizes) <= self._limit)
        places: set[str] = set()
        for _ in range(_REPAIR_ATTEMPTS):
            while queue and (queue[0] in self.found or (style, queue[0]) in self._tried):
                queue.popleft()
            if not queue:
                break
            sizes = queue.popleft()
            self._tried.add((style, sizes))
            feed = self._values.make(self._dims.shapes(sizes), style, draw)
            fault = self._fault(feed)
            if not fault:
                self.found.append(sizes)
                return feed, False
            self._complaint = self._complaint or fault
            if fault == _NAN:
                return None, True
            # A repair is on the right track if the model then stops at another node.
            place = "".join(re.findall(r"running \w+ node. Name:'.*?'", fault))
            if place not in places:
                places.add(place)
                repairs = self._dims.repairs(sizes, fault)
                queue.extend(sizes for sizes in repairs if self._elements(sizes) <= _MAX_REPAIRED_ELEMENTS)
        return None, False

    def _fault(self, feed: Feed) -> str:
        """Why these inputs would prove nothing."""
        try:
            outputs = list(self._reference.run(feed).values())
        except Refusal as refusal:
            return str(refusal)
        if any(array.dtype.kind == "f" and np.isnan(array).any() for array in outputs):
            return _NAN
        return "" if any(array.size for array in outputs) else "every output is empty"

    def _elements(self, sizes: Sizes) -> int:
        return max(map(math.prod, self._dims.shapes(sizes).values()), default=0)
