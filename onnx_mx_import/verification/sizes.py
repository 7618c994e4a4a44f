"""Proposes sizes for the dynamic dims of a model's inputs."""

from __future__ import annotations

import ast
import itertools
import math
import operator
import re
from collections.abc import Callable, Iterator, Mapping, Sequence

from onnx_mx_import.checkpoint import Port
from onnx_mx_import.verification.roles import Role

Sizes = tuple[int, ...]  # one for each dynamic axis of each input, in order

_OPERATORS: dict[type, Callable[[int, int], int]] = {
    ast.Add: operator.add,
    ast.Sub: operator.sub,
    ast.Mult: operator.mul,
    ast.FloorDiv: operator.floordiv,
}
# How onnxruntime words two sizes that should be equal: in broadcasting, Concat and Conv.
_CLASH = re.compile(r"(\d+)(?: by | and | kernel channels: )(\d+)")
_SHAPE = re.compile(r"\{([\d,]+)\}")


class Dims:
    """The dynamic axes of the inputs. Equal names get equal sizes, until a repair finds that they must differ."""

    def __init__(self, ports: Sequence[Port], roles: Mapping[str, Role]) -> None:
        self._ports = ports
        self._labels = [dim for port in ports for dim in port.shape if isinstance(dim, str)]
        self._names = list(dict.fromkeys(self._labels))
        called_batch = {name for name in self._names if "batch" in name.lower()}
        of_lengths = {port.shape[0] for port in ports if port.shape and roles[port.name].kind == "lengths"}
        leading = {port.shape[0] for port in ports if len(port.shape) > 1}
        # A batch dim that lengths share with another input need not lead there, as in a time-major RNN.
        shared = {name for name in self._names if name in of_lengths and self._labels.count(name) > 1}
        self.batch = called_batch or shared or set(self._names) & (leading | of_lengths)

    def proposals(self, batch: int, length: int, long_batch: bool = False) -> Iterator[Sizes]:
        """Unlike sizes first, which catch swapped axes; then equal ones, for dims that only the graph ties.

        `long_batch` adds a proposal for the case that a leading axis is no batch, but time.
        """
        for step in (3, 0):
            named = dict.fromkeys(self.batch, batch)
            for index, name in enumerate(name for name in self._names if name not in self.batch):
                named[name] = length + step * (index % 4)
            yield tuple(_derived(label, named) or named[label] for label in self._labels)
        if long_batch:
            yield (length,) * len(self._labels)

    def has_long_batch(self, sizes: Sizes) -> bool:
        return any(size > 2 for label, size in zip(self._labels, sizes) if label in self.batch)

    def repairs(self, sizes: Sizes, complaint: str) -> list[Sizes]:
        """Sizes that might end the clash which onnxruntime complains of, by scaling or shifting one dim."""
        namesakes = [[axis for axis, label in enumerate(self._labels) if label == name] for name in self._names]
        movable = namesakes + [[axis] for axes in namesakes if len(axes) > 1 for axis in axes]
        ranked = []
        for one, other in _clashes(complaint):
            for (have, want), axes in itertools.product([(one, other), (other, one)], movable):
                size = sizes[axes[0]]
                for new in size * want // have if size * want % have == 0 else 0, size + want - have:
                    if new > 0:
                        changed = tuple(new if axis in axes else old for axis, old in enumerate(sizes))
                        # Likeliest is a dim of the very size complained of. Small changes are quick to try.
                        ranked.append((size != have, axes not in namesakes, new / size, changed))
        return [changed for *_, changed in sorted(ranked)]

    def shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]]:
        rest = iter(sizes)
        return {p.name: tuple(next(rest) if isinstance(dim, str) else dim for dim in p.shape) for p in self._ports}


def _clashes(complaint: str) -> list[tuple[int, int]]:
    pairs = [(int(one), int(other)) for one, other in _CLASH.findall(complaint)]
    shapes = [[int(dim) for dim in re.findall(r"\d+", text)] for text in _SHAPE.findall(complaint)]
    if len(shapes) == 2:
        pairs += [*zip(shapes[0][::-1], shapes[1][::-1]), (math.prod(shapes[0]), math.prod(shapes[1]))]
    return [(one, other) for one, other in dict.fromkeys(pairs) if one and other and one != other]


def _derived(name: str, sizes: Mapping[str, int]) -> int | None:
    """The size of a dim whose name is arithmetic on other dims, such as 256*frames."""

    def value(node: ast.expr) -> int:
        match node:
            case ast.Constant(value=int(number)):
                return number
            case ast.Name(id=other):
                return sizes[other]
            case ast.BinOp(left=left, op=op, right=right):
                return _OPERATORS[type(op)](value(left), value(right))
        raise ValueError(name)

    try:
        return max(value(ast.parse(name, mode="eval").body), 0) if re.fullmatch(r"[\w+*/() -]{1,80}", name) else None
    except (SyntaxError, ValueError, KeyError, ZeroDivisionError):
        return None
