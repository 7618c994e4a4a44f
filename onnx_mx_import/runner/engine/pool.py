"""Memory for whole signals, kept from call to call.

Fresh arrays of ever new sizes fragment the heap, and each costs its page faults again.
"""

from __future__ import annotations

from typing import Any

from .graph import Entry


class Pool:
    """MXNet orders the reads and writes of an array, so one may be lent again as soon as its last reader is queued."""

    def __init__(self, mx: Any) -> None:
        self._mx = mx
        self._free: list[tuple[int, Any]] = []  # (size, array)
        self._lent: dict[Entry, tuple[int, Any]] = {}

    def lend(self, entry: Entry, rows: int, channels: int) -> Any:
        size = rows * channels
        self._free.sort(key=lambda item: item[0])
        index = next((index for index, (room, _) in enumerate(self._free) if room >= size), None)
        if index is None:
            self._free[-1:] = [(size, self._mx.nd.empty(size))]  # in place of the largest that is too small
        self._lent[entry] = self._free.pop(-1 if index is None else index)
        return self._lent[entry][1]._slice(0, size).reshape(rows, channels)

    def release(self, entry: Entry) -> None:
        if entry in self._lent:
            self._free.append(self._lent.pop(entry))
