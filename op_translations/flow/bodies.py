"""What can be told about running a body, from its nodes."""

from __future__ import annotations

from collections.abc import Sequence

from op_translations.core import Dim, Tensor, dims
from op_translations.core.traversal import nodes_behind
from op_translations.core.values import DYNAMIC_OPS, Node, Scope


def follows_from_shapes(dim: Dim) -> bool:
    return all(symbol.axis is not None for symbol in dims.symbols(dim))


def _nodes(scope: Scope, outputs: Sequence[Tensor]) -> list[Node]:
    return nodes_behind([*outputs, *scope.checks], within=scope)


def is_inferable(scope: Scope, outputs: Sequence[Tensor]) -> bool:
    return not any(node.op in DYNAMIC_OPS for node in _nodes(scope, outputs))


def always_runs(scope: Scope, outputs: Sequence[Tensor]) -> bool:
    """Whether its shapes are valid for all inputs, so that it can run on those for which the model would skip it."""
    return is_inferable(scope, outputs) and all(map(_shapes_fit, _nodes(scope, outputs)))


def _shapes_fit(node: Node) -> bool:
    shapes, result = [x.shape for x in node.inputs], node.outputs[0]
    if not all(dims.at_least(dim, 1) for dim in result.shape):
        return False
    if node.op in ("Reshape", "reshape_like"):
        return node.inputs[0].size == result.size
    if node.op == "slice_axis":
        begin, end = node.attrs["begin"], node.attrs["end"] or 0
        return dims.at_least(shapes[0][node.attrs["axis"]], max(begin + 1, -begin, abs(end)))
    if node.op == "slice_like":
        return all(map(dims.at_least, shapes[0], result.shape))
    if node.op == "Concat":
        return len({x.shape_with(node.attrs["dim"]) if x.rank else () for x in node.inputs}) == 1
    if node.op in ("dot", "batch_dot", "FullyConnected"):
        return shapes[0][-1] == shapes[1][-1 if node.op == "FullyConnected" else -2]
    if node.op in ("Convolution", "Deconvolution"):
        return isinstance(shapes[0][1], int)
    if node.op == "_npi_where" or node.op.startswith("broadcast_") and node.op != "broadcast_like":
        return all(dim in (1, wanted) for shape in shapes for dim, wanted in zip(shape[::-1], result.shape[::-1]))
    return True
