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

Sizes = dict[str, int]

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
    """The dynamic dims, by name. Equal names get equal sizes."""

    def __init__(self, ports: Sequence[Port], roles: Mapping[str, Role]) -> None:
        self._ports = ports
        self.names = list(dict.fromkeys(dim for port in ports for dim in port.shape if isinstance(dim, str)))
        leading = [port.shape[0] for port in ports if len(port.shape) > (roles[port.name].kind != "lengths")]
        self.batch = {name for name in self.names if "batch" in name.lower()} or set(self.names).intersection(leading)

    def proposals(self, batch: int, length: int, long_batch: bool = False) -> Iterator[Sizes]:
        """Unlike sizes first, which catch swapped axes; then equal ones, for dims that only the graph ties.

        `long_batch` adds a proposal for the case that a leading axis is no batch, but time.
        """
        for step in (3, 0):
            sizes = dict.fromkeys(self.batch, batch)
            for index, name in enumerate(name for name in self.names if name not in self.batch):
                sizes[name] = length + step * (index % 4)
            yield {name: _derived(name, sizes) or sizes[name] for name in self.names}
        if long_batch:
            yield dict.fromkeys(self.names, length)

    def repairs(self, sizes: Sizes, complaint: str) -> list[Sizes]:
        """Sizes that might end the clash which onnxruntime complains of, by scaling or shifting one dim."""
        ranked = []
        for one, other in _clashes(complaint):
            for (have, want), (name, size) in itertools.product([(one, other), (other, one)], sizes.items()):
                scaled = size * want // have if size * want % have == 0 else 0
                # Likeliest is a dim that has the very size complained of. Then small changes, which are quick to try.
                ranked += [(size != have, new / size, name, new) for new in (scaled, size + want - have) if new > 0]
        return [sizes | {name: new} for _, _, name, new in sorted(set(ranked))]

    def shapes(self, sizes: Sizes) -> dict[str, tuple[int, ...]]:
        return {p.name: tuple(sizes[dim] if isinstance(dim, str) else dim for dim in p.shape) for p in self._ports}


def _clashes(complaint: str) -> list[tuple[int, int]]:
    pairs = [(int(one), int(other)) for one, other in _CLASH.findall(complaint)]
    shapes = [[int(dim) for dim in re.findall(r"\d+", text)] for text in _SHAPE.findall(complaint)]
    if len(shapes) == 2:
        pairs += [*zip(shapes[0][::-1], shapes[1][::-1]), (math.prod(shapes[0]), math.prod(shapes[1]))]
    return [(one, other) for one, other in dict.fromkeys(pairs) if one and other and one != other]


def _derived(name: str, sizes: Sizes) -> int | None:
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
