"""Chooses the windows that cover a signal."""

from __future__ import annotations

from collections.abc import Sequence
from functools import lru_cache
from typing import NamedTuple

# What one more window costs, as a share of the largest one's work.
WINDOW_COST = 0.03


class Window(NamedTuple):
    start: int
    size: int
    covered: int  # where the window before it ends

    @property
    def end(self) -> int:
        return self.start + self.size


def cover(length: int, sizes: Sequence[int], overlap: int, workers: int = 1) -> list[Window]:
    """Windows of these sizes, the largest first, in equal shares for the workers. A short signal is its own window."""
    fitting = tuple(size for size in sizes if size <= length)
    if not fitting:
        return [Window(0, length, 0)]
    share = -(-(length - overlap) // workers) + overlap
    hop = fitting[0] - overlap
    whole = max((share - 2 * fitting[0]) // hop, 0)
    rest = _cheapest(share - whole * hop, fitting, overlap, WINDOW_COST * sizes[0])
    windows: list[Window] = []
    covered = 0
    for size in sorted(([fitting[0]] * whole + list(rest)) * workers, reverse=True):
        if covered < length:
            windows.append(Window(min(max(covered - overlap, 0), length - size), size, covered))
            covered = windows[-1].end
    return windows


def cover_with_ends(length: int, sizes: Sequence[int], overlap: int, workers: int = 1) -> list[Window]:
    """Likewise, but the windows at the signal's two ends have the smallest size, which the signal must exceed."""
    size = sizes[-1]
    hop = size - overlap
    inner = cover(max(length - 2 * hop, size), sizes, overlap, workers) if length > size + hop else []
    windows = [Window(0, size, 0), *(Window(x.start + hop, x.size, max(x.covered + hop, size)) for x in inner)]
    return [*windows, Window(length - size, size, windows[-1].end)]


@lru_cache(4096)
def _cheapest(length: int, sizes: tuple[int, ...], overlap: int, cost: float, most: int = 3) -> tuple[int, ...]:
    """At most `most` windows, or as many of the largest as it takes."""
    options: list[tuple[int, ...]] = [(size,) for size in sizes if size >= length]
    for index, size in enumerate(sizes):
        if size < length and (not index or most * (size - overlap) + overlap >= length):
            options.append((size, *_cheapest(length - size + overlap, sizes[index:], overlap, cost, most - 1)))
    return min(options, key=lambda option: sum(option) + len(option) * cost)
