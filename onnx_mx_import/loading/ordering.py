"""Checks that each value has one source, and puts the nodes in an order that can run."""

from __future__ import annotations

from collections.abc import Iterator

from onnx_mx_import.loading.graph import Graph, Node
from op_translations.core.errors import InvalidModelError

_REMEDY = "Export the model again, or mend the tool that edited it."


def subgraphs(node: Node) -> Iterator[Graph]:
    for value in node.attributes.values():
        if isinstance(value, Graph):
            yield value
        elif isinstance(value, list) and value and isinstance(value[0], Graph):
            yield from value


def reads(node: Node) -> list[str]:
    """Every value that a node needs, in its subgraphs too."""
    return [name for name in node.inputs if name] + [name for graph in subgraphs(node) for name in graph.captured]


def describe(node: Node) -> str:
    if node.name:
        return f"node {node.name!r} ({node.op_type})"
    return f"the {node.op_type} node that makes {next(filter(None, node.outputs), '')!r}"


def put_in_order(graph: Graph) -> None:
    """Sorts the nodes, keeping the file's order where it works, and fills `captured`."""
    makers = _makers(graph)
    needs = [reads(node) for node in graph.nodes]
    wanted = [name for names in needs for name in names] + [output.name for output in graph.outputs]
    graph.captured = tuple(dict.fromkeys(name for name in wanted if name not in makers))

    order: list[Node] = []
    placed: dict[int, bool] = {}  # False while a node waits for its inputs
    for start in range(len(graph.nodes)):
        if start in placed:
            continue
        placed[start] = False
        stack = [(start, iter(needs[start]))]
        while stack:
            index, pending = stack[-1]
            for name in pending:
                maker = makers.get(name)
                if maker is None or placed.get(maker):
                    continue
                if maker in placed:
                    raise InvalidModelError(
                        f"The graph has a cycle: {describe(graph.nodes[index])} needs {name!r}, "
                        f"which depends on that node's own result. {_REMEDY}"
                    )
                placed[maker] = False
                stack.append((maker, iter(needs[maker])))
                break
            else:
                stack.pop()
                placed[index] = True
                order.append(graph.nodes[index])
    graph.nodes = order


def require_closed(graph: Graph) -> None:
    """The main graph and a function's body have no outer scope to read from."""
    if graph.captured:
        name = graph.captured[0]
        user = next((f"Read by {describe(node)}" for node in graph.nodes if name in reads(node)), "A graph output")
        raise InvalidModelError(
            f"{user}, value {name!r} is undefined: no node, input or initializer makes it. {_REMEDY}"
        )


def _makers(graph: Graph) -> dict[str, int | None]:
    """For each value, the index of its node; None for an input or an initializer."""
    makers: dict[str, int | None] = {}
    for info in graph.inputs:
        if info.name in makers or not info.name:
            raise InvalidModelError(f"Input {info.name!r} is defined twice or has no name. {_REMEDY}")
        makers[info.name] = None
    makers.update(dict.fromkeys(graph.initializers))
    for index, node in enumerate(graph.nodes):
        for name in filter(None, node.outputs):
            if name in makers:
                raise InvalidModelError(f"Value {name!r} is defined twice, once by {describe(node)}. {_REMEDY}")
            makers[name] = index
    return makers
