"""Names for a symbol's variables and nodes: ONNX's wherever MXNet can take them, and no two alike."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Hashable

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Tensor
from op_translations.core.emitter import identity
from op_translations.core.values import Node

# MXNet's JSON reader has no escape for most control characters.
_UNREADABLE = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ud800-\udfff]")
# Module passes its inputs as keyword arguments, beside these.
_RESERVED = frozenset(("self", "ctx", "grad_req", "type_dict", "stype_dict", "group2ctx", "shared_arg_names"))
_RESERVED |= {"shared_exec", "shared_buffer", "is_train", "partial_shaping", "allow_up_sizing"}


class Names:
    def __init__(self, graph: SymbolGraph, nodes: list[Node]) -> None:
        self._given: dict[Hashable, str] = {}
        self._taken: set[tuple[bool, str]] = set()
        self._counts: Counter[str] = Counter()
        # Inputs, outputs and then other named tensors choose first.
        tensors = [x for node in nodes for x in (*node.inputs, *node.outputs) if x.name]
        for x in *graph.inputs.values(), *graph.outputs, *tensors:
            if x.name and (not x.node or len(x.node.outputs) == 1):
                self.of(x)

    @staticmethod
    def plain(text: str) -> str:
        return _UNREADABLE.sub("_", text)

    def of(self, x: Tensor) -> str:
        if x.node and x.op != "null":
            name = self.of_node(x.node)
            return name if len(x.node.outputs) == 1 else f"{name}_{x.node.outputs.index(x)}"
        key = identity(x)
        if key not in self._given:
            wanted = x.name or x.source or ("weight" if x.is_weight else "item" if x.node else "constant")
            self._given[key] = self._claim(wanted, True, exact=bool(x.name))
        return self._given[key]

    def of_node(self, node: Node) -> str:
        if node not in self._given:
            wanted = node.outputs[0].name if len(node.outputs) == 1 else ""
            wanted = wanted or node.attrs.get("__label__", "")
            self._given[node] = self._claim(wanted or node.op.strip("_").lower(), False, exact=bool(wanted))
        return self._given[node]

    def _claim(self, wanted: str, is_variable: bool, exact: bool) -> str:
        """A node may share its name with a variable only if both have it from the model."""
        name = wanted = self.plain(wanted).replace("$", "_")  # Module splits names at "$"
        while not (exact and name == wanted and (is_variable, name) not in self._taken and name not in _RESERVED):
            self._counts[wanted] += 1
            name = f"{wanted}_{self._counts[wanted]}"
            if (True, name) not in self._taken and (False, name) not in self._taken:
                break
        self._taken.add((is_variable, name))
        return name
