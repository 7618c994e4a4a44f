"""Limits on how deep subgraphs and function calls go, and on what they expand to."""

from __future__ import annotations

from onnx_mx_import.loading.graph import Graph, Model
from onnx_mx_import.loading.ordering import subgraphs
from op_translations.core.errors import InvalidModelError, UnsupportedError

# Protobuf itself stops parsing a little past this depth.
MAX_DEPTH = 30
# A few functions that each call the next twice stand for billions of nodes.
MAX_NODES_FROM_FUNCTIONS = 1_000_000


def too_deep() -> UnsupportedError:
    return UnsupportedError(
        f"Subgraphs and function calls are nested more than {MAX_DEPTH} deep, which is the limit.",
        "Flatten the control flow, or inline the functions, before exporting.",
    )


def check_calls(model: Model) -> None:
    """Refuses recursive functions, and calls that go too deep or expand too far."""
    measured: dict[tuple[str, str], tuple[int, int] | None] = {}  # None while a body is being measured

    def measure(graph: Graph, depth: int) -> tuple[int, int]:
        """The levels below a graph, and the nodes that its calls expand to."""
        if depth > MAX_DEPTH:
            raise too_deep()
        levels = added = 0
        for node in graph.nodes:
            parts = [measure(subgraph, depth + 1) for subgraph in subgraphs(node)]
            if (node.domain, node.op_type) in model.functions:
                parts.append(measure_call((node.domain, node.op_type), depth + 1))
            for part_levels, part_added in parts:
                levels = max(levels, part_levels + 1)
                added += part_added
        return levels, added

    def measure_call(key: tuple[str, str], depth: int) -> tuple[int, int]:
        if key not in measured:
            measured[key] = None
            body = model.functions[key].body
            levels, added = measure(body, depth)
            measured[key] = levels, added + _size(body)
        result = measured[key]
        if result is None:
            raise InvalidModelError(
                f"Function {key[1]!r} calls itself, a cycle that ONNX forbids. Write the recursion as a Loop."
            )
        return result

    levels, added = measure(model.graph, 0)
    if levels > MAX_DEPTH:
        raise too_deep()
    if added > MAX_NODES_FROM_FUNCTIONS:
        raise UnsupportedError(
            f"The model's functions expand to {added} nodes; the limit is {MAX_NODES_FROM_FUNCTIONS}.",
            "Write the repeated calls as a Loop.",
        )


def _size(graph: Graph) -> int:
    return sum(1 + sum(map(_size, subgraphs(node))) for node in graph.nodes)
