"""Spares passes over attention's scores, the one tensor that grows with the square of the length."""

from __future__ import annotations

from functools import partial

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import dims
from op_translations.core.builder import Builder
from op_translations.core.dtypes import FLOAT32
from op_translations.core.values import Node, Tensor

from .editing import Readers, Rule, apply, either_way, private, rewrite
from .layouts import blocked_tensors
from .polynomials import scale_of


def streamline_attention(graph: SymbolGraph) -> None:
    nodes = graph.nodes()
    blocked = blocked_tensors(nodes)
    plain = {node for node in nodes if node.op == "softmax" and node.inputs[0] not in blocked}
    rules: dict[str, Rule] = {
        "_mul_scalar": _scale_queries,
        "_div_scalar": _scale_queries,
        "broadcast_add": _without_mask,
        "softmax": partial(_vector_softmax, plain),
        "_npi_where": _zero_for_nan,
    }
    rewrite(graph, rules)


def _scale_queries(b: Builder, readers: Readers, node: Node) -> Tensor | None:
    product, scale = private(readers, node.inputs[0], "batch_dot"), scale_of(node.outputs[0])
    if not product or not 1e-6 < abs(scale) <= 1 or product.attrs:
        return None
    queries, keys = product.inputs
    return b.matmul(queries * scale, keys) if isinstance(queries.shape[-1], int) and queries.node else None


def _without_mask(b: Builder, readers: Readers, add: Node) -> Tensor | None:
    """A mask of zeros goes. One value for each key becomes one more feature of the keys, where the queries have a 1."""
    for scores, mask in either_way(add):
        if not (product := private(readers, scores, "batch_dot")) or scores.shape != add.outputs[0].shape:
            continue
        if _uniform(mask) == 0:
            return scores
        queries, keys = product.inputs
        is_by_key = mask.rank > 1 and mask.shape[-2:] == (1, keys.shape[-1]) and queries.shape[-2] != 1
        is_plain = isinstance(queries.shape[-1], int) and not any(map(dims.may_be_empty, scores.shape))
        if is_by_key and is_plain and not product.attrs:
            ones, row = b.full(queries.shape_with(-1, 1), 1, FLOAT32), b.expand(mask, keys.shape_with(-2, 1))
            return b.matmul(b.concat([queries, ones], -1), b.concat([keys, row], -2))
    return None


def _uniform(x: Tensor) -> float | None:
    """The value of every element, where that is known to be one number."""
    while x.node and x.op in ("broadcast_to", "broadcast_like", "Reshape"):
        x = x.node.inputs[0]
    if x.node and x.op == "_npi_where" and (condition := _uniform(x.node.inputs[0])) is not None:
        return _uniform(x.node.inputs[1 if condition else 2])
    value = x.known
    return None if value is None or x.is_weight or (value != value.flat[0]).any() else value.flat[0]


def _vector_softmax(plain: set[Node], b: Builder, readers: Readers, softmax: Node) -> Tensor | None:
    """oneDNN's softmax is over ten times as fast. It crashes on a convolution's layout, and it keeps a NaN in one
    place where the whole row should be NaN, which the product that follows makes good.
    """
    scores, weights = softmax.inputs[0], softmax.outputs[0]
    if softmax.attrs["axis"] not in (-1, scores.rank - 1) or scores.rank not in (3, 4) or softmax not in plain:
        return None
    for reader in readers[weights]:
        multiplies = reader and reader.op == "batch_dot" and reader.inputs[1] is not weights and not reader.attrs
        if not multiplies and not _guards(readers, reader, weights):
            return None
    return apply(b, "softmax", scores, axis=-1)


def _guards(readers: Readers, reader: Node | None, weights: Tensor) -> bool:
    """Whether the node is part of where(isnan(weights), 0, weights)."""
    while reader and reader.op in ("broadcast_not_equal", "Cast") and len(readers[reader.outputs[0]]) == 1:
        reader = readers[reader.outputs[0]][0]
    return reader is not None and reader.op == "_npi_where" and _guarded(reader) is weights


def _guarded(where: Node) -> Tensor | None:
    condition, zero, x = where.inputs
    if condition.node and condition.op == "Cast":
        condition = condition.node.inputs[0]
    is_nan = condition.node and condition.op == "broadcast_not_equal" and all(z is x for z in condition.node.inputs)
    return x if is_nan and _uniform(zero) == 0 and x.shape == where.outputs[0].shape else None


def _zero_for_nan(b: Builder, readers: Readers, where: Node) -> Tensor | None:
    """oneDNN's relu turns NaN into 0, and a softmax is never negative."""
    x = _guarded(where)
    return apply(b, "Activation", x, act_type="relu") if x is not None and x.op == "softmax" else None
