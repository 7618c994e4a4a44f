"""The MXNet graph of a whole model, as the walker makes it and passes edit it."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Container, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass

from op_translations.core import Builder, Tensor
from op_translations.core.emitter import Call
from op_translations.core.traversal import nodes_behind, reads
from op_translations.core.values import DYNAMIC_OPS, Node


@dataclass
class SymbolGraph:
    b: Builder
    inputs: dict[str, Tensor]  # variables, by ONNX name
    outputs: list[Tensor]
    output_names: list[str]

    def nodes(self) -> list[Node]:
        """Every node that the outputs need, in bodies too, each after all that it reads."""
        return nodes_behind(self.outputs)

    def consumers(self) -> defaultdict[Tensor, list[Node | None]]:
        """Each tensor's readers, once for each slot. None stands for being an output of the graph."""
        found: defaultdict[Tensor, list[Node | None]] = defaultdict(list)
        for node in self.nodes():
            for x in reads(node):
                found[x].append(node)
        for x in self.outputs:
            found[x].append(None)
        return found

    def dynamic_cause(self) -> str:
        """The first ONNX node that makes a shape depend on data, if any does."""
        return next((node.origin for node in self.nodes() if node.op in DYNAMIC_OPS), "")

    @contextmanager
    def at(self, node: Node) -> Iterator[Builder]:
        """Build in the scope of `node`, and on behalf of its ONNX node."""
        self.b.call = Call(node.origin)
        with self.b.inside(node.scope):
            yield self.b

    def rewrite(self, rule: Callable[[Builder, Node], Tensor | None], ops: Container[str] | None = None) -> None:
        """Offer each node, or each of `ops`, to `rule`, its inputs rewritten already. A tensor that it returns takes
        over from the node's first output, name included, in every reader that existed before."""
        replaced: dict[Tensor, Tensor] = {}
        for node in self.nodes():
            redirect(node, replaced)
            if ops is not None and node.op not in ops:
                continue
            with self.at(node) as b:
                old, new = node.outputs[0], rule(b, node)
                if new is not None and new is not old:
                    new = replaced[old] = b.materialize(new)
                    if not new.name and node.op != "null":
                        new.name, old.name = old.name, ""
        self.outputs = [replaced.get(x, x) for x in self.outputs]


def redirect(node: Node, replaced: Mapping[Tensor, Tensor]) -> None:
    if replaced:
        node.inputs = [replaced.get(x, x) for x in node.inputs]
        for subgraph in node.subgraphs:
            subgraph.outputs = [replaced.get(x, x) for x in subgraph.outputs]
