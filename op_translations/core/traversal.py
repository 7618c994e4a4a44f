"""Walks over the node graph, without recursion."""

from __future__ import annotations

from collections.abc import Callable, Iterable

from op_translations.core.values import Node, Scope, Tensor


def reads(node: Node) -> list[Tensor]:
    """What a node needs: its inputs, and the outputs of its bodies."""
    if not node.subgraphs:
        return node.inputs
    return [*node.inputs, *(x for subgraph in node.subgraphs for x in subgraph.outputs)]


def is_within(scope: Scope | None, outer: Scope) -> bool:
    while scope and scope is not outer:
        scope = scope.parent
    return scope is outer


def nodes_behind(
    outputs: Iterable[Tensor], within: Scope | None = None, edges: Callable[[Node], list[Tensor]] = reads
) -> list[Node]:
    """The nodes that compute `outputs`, those inside bodies too, each after all that it reads."""
    order: list[Node] = []
    seen: set[Node] = set()
    stack: list[tuple[Node | None, Iterable[Tensor]]] = [(None, iter(outputs))]
    while stack:
        current, pending = stack[-1]
        for x in pending:
            node = x.node
            if node and node not in seen and (within is None or is_within(node.scope, within)):
                seen.add(node)
                stack.append((node, iter(edges(node))))
                break
        else:
            stack.pop()
            if current:
                order.append(current)
    return order
