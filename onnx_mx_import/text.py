"""Writes names, shapes and tables for people. A model's text must never act on the terminal that shows it."""

from __future__ import annotations

from collections.abc import Iterable, Sequence


def printable(text: str) -> str:
    """One line, with control and invisible characters written as escapes."""
    return "".join(char if char.isprintable() else ascii(char)[1:-1] for char in text)


def shape_text(shape: Iterable[int | str | None]) -> str:
    return f"({', '.join('?' if dim is None else str(dim) for dim in shape)})"


def table(rows: Sequence[Sequence[str]], indent: str = "  ") -> list[str]:
    """Lines with the cells lined up in columns."""
    cells = [[printable(cell) for cell in row] for row in rows]
    widths = [min(max(map(len, column)), 60) for column in zip(*cells)]
    return [(indent + "  ".join(cell.ljust(width) for cell, width in zip(row, widths))).rstrip() for row in cells]
