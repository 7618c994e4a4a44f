"""Memory for whole signals, kept from call to call.

Fresh arrays of ever new sizes fragment the heap, and each costs its page faults again.
"""

from __future__ import annotations

import math

import numpy as np

from .graph import Entry


class Pool:
    def __init__(self) -> None:
        self._free: list[np.ndarray] = []
        self._lent: dict[Entry, np.ndarray] = {}

    def lend(self, entry: Entry, shape: tuple[int, ...]) -> np.ndarray:
        size = math.prod(shape)
        self._free.sort(key=len)
        index = next((index for index, array in enumerate(self._free) if len(array) >= size), None)
        if index is None:
            self._free[-1:] = [np.empty(size, np.float32)]  # in place of the largest that is too small
        self._lent[entry] = self._free.pop(-1 if index is None else index)
        return self._lent[entry][:size].reshape(shape)

    def release(self, entry: Entry) -> None:
        if entry in self._lent:
            self._free.append(self._lent.pop(entry))
