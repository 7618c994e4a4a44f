"""Finds everything in a model that has no translation, before any work is done."""

from __future__ import annotations

from collections.abc import Iterator, Mapping

import onnx

from onnx_mx_import.loading import Graph, Model, Node
from onnx_mx_import.loading.ordering import describe, reads, subgraphs
from onnx_mx_import.walker.schemas import NEWEST_REVIEWED_OPSET, find_schema
from op_translations import load_translations
from op_translations.core.errors import UnsupportedError
from op_translations.core.registry import REFUSALS, find_translation

_MAX_LISTED = 50


def needed_nodes(graph: Graph) -> list[Node]:
    needed = {info.name for info in graph.outputs}
    nodes = []
    for node in reversed(graph.nodes):
        if not needed.isdisjoint(node.outputs):
            nodes.append(node)
            needed.update(reads(node))
    return nodes[::-1]


def unsupported_operators(model: Model) -> list[str]:
    """A line for each operator that cannot be converted, with one of its nodes."""
    load_translations()
    found: dict[str, list[Node]] = {}
    for node, opsets in _all_nodes(model, model.graph, model.opsets, set()):
        opset = opsets.get(node.domain, 1)
        schema = find_schema(node.domain, node.op_type, opset)
        if not (find_translation(node.domain, node.op_type, opset) or schema and schema.has_body):
            found.setdefault(f"{node.domain}{'::' * bool(node.domain)}{node.op_type} (opset {opset})", []).append(node)
    return [
        f"{operator}: {describe(nodes[0])}"
        + (f" and {len(nodes) - 1} more" if nodes[1:] else "")
        + (f": {reason}" if (reason := REFUSALS.get((nodes[0].domain, nodes[0].op_type))) else "")
        for operator, nodes in found.items()
    ]


def require_support(model: Model) -> None:
    newest = min(onnx.defs.onnx_opset_version(), NEWEST_REVIEWED_OPSET)
    for opset in model.opsets[""], *(function.opsets.get("", 1) for function in model.functions.values()):
        if not 1 <= opset <= newest:
            raise UnsupportedError(
                f"The model uses opset {opset}, and this installation knows opsets 1 to {newest}.",
                f"Export it with opset {newest} or lower, or upgrade onnx and onnx-mx-import.",
            )
    if lines := unsupported_operators(model):
        shown = lines[:_MAX_LISTED] + [f"and {len(lines) - _MAX_LISTED} more"] * (len(lines) > _MAX_LISTED)
        raise UnsupportedError(
            "These operators have no translation to stock MXNet:\n  " + "\n  ".join(shown),
            "Replace them in the model, cut it before them with outputs= or --outputs, or add one with @translates.",
        )


def _all_nodes(
    model: Model, graph: Graph, opsets: Mapping[str, int], seen: set[tuple[str, str]]
) -> Iterator[tuple[Node, Mapping[str, int]]]:
    """The nodes that will be walked, with each local function's body in place of its calls."""
    for node in needed_nodes(graph):
        key = (node.domain, node.op_type)
        if key not in model.functions:
            yield node, opsets
        elif key not in seen:
            seen.add(key)
            yield from _all_nodes(model, model.functions[key].body, {**opsets, **model.functions[key].opsets}, seen)
        for subgraph in subgraphs(node):
            yield from _all_nodes(model, subgraph, opsets, seen)
