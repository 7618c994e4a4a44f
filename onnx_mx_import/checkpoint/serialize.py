"""Writes the MXNet graph as symbol JSON, and gathers its parameters."""

from __future__ import annotations

import json
from collections.abc import Hashable, Sequence
from typing import Any

import numpy as np

from onnx_mx_import.checkpoint.contents import SIGNATURE_ATTRIBUTE, Checkpoint, Port, Signature
from onnx_mx_import.checkpoint.names import Names
from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Dim, Tensor, dims
from op_translations.core.dtypes import MXNET_TYPE_CODES
from op_translations.core.emitter import identity
from op_translations.core.traversal import is_within
from op_translations.core.values import Node, Scope, Subgraph

_MXNET_VERSION = 10901


def port(name: str, x: Tensor, variable: str = "") -> Port:
    return Port(name, x.dtype.name, tuple(_dim_text(dims.logical(dim)) for dim in x.shape), variable)


def _dim_text(dim: Dim) -> int | str:
    """An expression, where it follows from the inputs' dims."""
    if isinstance(dim, int):
        return dim
    is_readable = all(symbol.tensor.op == "null" and symbol.axis is not None for symbol in dims.symbols(dim))
    return str(dim) if is_readable else "?"


def serialize(graph: SymbolGraph, output_ports: Sequence[Port]) -> Checkpoint:
    nodes = graph.nodes()
    writer = _Writer(graph, nodes)
    symbol, _ = writer.write(graph.outputs, graph.b.scope)
    inputs = tuple(port(name, x, writer.names.of(x) if x.node else "") for name, x in graph.inputs.items())
    random = any(node.is_random for node in nodes)
    signature = Signature(inputs, tuple(output_ports), graph.dynamic_cause(), random, tuple(writer.constants))
    symbol["attrs"] = {"mxnet_version": ["int", _MXNET_VERSION], SIGNATURE_ATTRIBUTE: ["str", signature.to_json()]}
    # MXNet's JSON reader takes no \u escapes.
    text = json.dumps(symbol, ensure_ascii=False, separators=(",", ":")).replace('},{"op":', '},\n{"op":')
    return Checkpoint(text, writer.arg_params, writer.aux_params, signature)


class _Writer:
    def __init__(self, graph: SymbolGraph, nodes: list[Node]) -> None:
        self.arg_params: dict[str, np.ndarray] = {}
        self.aux_params: dict[str, np.ndarray] = {}
        self.constants: list[str] = []
        self.names = Names(graph, nodes)
        self._statistics = {x for node in nodes if node.op == "BatchNorm" for x in node.inputs[3:]}
        self._bodies: dict[Node, tuple[list[dict], list[Tensor], dict[str, Any]]] = {}

    def write(self, outputs: Sequence[Tensor], scope: Scope) -> tuple[dict[str, Any], list[Tensor]]:
        """One scope's JSON, and its variables in MXNet's order: that of a depth-first walk from the outputs."""
        entries: list[dict[str, Any]] = []
        ids: dict[Hashable, int] = {}
        variables: list[Tensor] = []

        def is_variable(x: Tensor) -> bool:
            return not x.node or x.op == "null" or not is_within(x.node.scope, scope)

        def key(x: Tensor) -> Hashable:
            return identity(x) if is_variable(x) else x.node

        def entry(x: Tensor) -> list[int]:
            return [ids[key(x)], 0 if is_variable(x) or not x.node else x.node.outputs.index(x), 0]

        stack = [(x, False) for x in reversed(outputs)]
        while stack:
            x, inputs_are_written = stack.pop()
            if key(x) in ids:
                continue
            if is_variable(x):
                variables.append(x)
                entries.append({"op": "null", "name": self.names.of(x), "inputs": []})
                if not scope.parent:
                    entries[-1]["attrs"] = self._declare(x)
            elif inputs_are_written:
                assert x.node
                entries.append(self._describe(x.node) | {"inputs": [entry(y) for y in self._inputs(x.node)]})
            else:
                assert x.node
                stack += [(x, True), *((y, False) for y in reversed(self._inputs(x.node)))]
                continue
            ids[key(x)] = len(entries) - 1
        arg_nodes = [ids[key(x)] for x in variables]
        return {"nodes": entries, "arg_nodes": arg_nodes, "heads": [entry(x) for x in outputs]}, variables

    def _declare(self, x: Tensor) -> dict[str, str]:
        """Module cannot infer a parameter's shape or dtype."""
        shape = tuple(dim if isinstance(dim, int) else 0 for dim in x.shape) or (1,)
        array = x.known
        attrs = {"__shape__": str(shape), "__dtype__": str(MXNET_TYPE_CODES[x.dtype if array is None else array.dtype])}
        if array is not None:
            name = self.names.of(x)
            (self.aux_params if x in self._statistics else self.arg_params)[name] = array.reshape(shape)
            if not x.is_weight and x not in self._statistics:
                self.constants.append(name)
                attrs |= {"__lr_mult__": "0", "__wd_mult__": "0"}
        return attrs

    def _describe(self, node: Node) -> dict[str, Any]:
        attrs = {name: value for name, value in node.attrs.items() if name != "__label__"}
        described: dict[str, Any] = {"op": node.op, "name": self.names.of_node(node)}
        if node.op == "_CachedOp":
            attrs["subgraph"] = json.dumps(self._bodies[node][0][0], ensure_ascii=False)
        elif node.subgraphs:
            described["subgraphs"], _, locations = self._bodies[node]
            attrs |= locations
        if attrs:
            described["attrs"] = {name: _attribute_text(value) for name, value in attrs.items()}
        return described

    def _inputs(self, node: Node) -> list[Tensor]:
        """A control-flow node also takes whatever its bodies read from outside."""
        if not node.subgraphs:
            return node.inputs
        if node not in self._bodies:
            inputs, bodies, slots = list(node.inputs), [], []
            captured: dict[Hashable, int] = {}
            for subgraph in node.subgraphs:
                body, variables = self.write(_distinct_outputs(subgraph), subgraph.scope)
                bodies.append(body)
                slot_of = {x: slot for slot, x in enumerate(subgraph.inputs)}
                for x in variables:
                    if x not in slot_of and captured.setdefault(identity(x), len(inputs)) == len(inputs):
                        inputs.append(x)
                slots.append([slot_of[x] if x in slot_of else captured[identity(x)] for x in variables])
            self._bodies[node] = bodies, inputs, _locations(node, slots) | {"num_args": len(inputs) + len(bodies)}
        return self._bodies[node][1]


def _distinct_outputs(subgraph: Subgraph) -> list[Tensor]:
    """Each output of a body must be a node of that body, and its own one."""
    outputs: list[Tensor] = []
    for x in subgraph.outputs:
        if x in outputs or x.op in ("", "null") or x.node and x.node.scope is not subgraph.scope:
            with x.b.inside(subgraph.scope):
                x = x.b.node("_mul_scalar", [x], [(x.shape, x.dtype)], {"scalar": 1}).outputs[0]
        outputs.append(x)
    return outputs


def _locations(node: Node, slots: list[list[int]]) -> dict[str, Any]:
    """Say how the node's inputs reach its bodies. `slots` has, for each body, the input behind each variable."""
    if node.op == "_CachedOp":  # it has no inputs of its own, and takes the others in order
        return {}
    if node.op == "_cond":
        return dict(zip(("cond_input_locs", "then_input_locs", "else_input_locs"), slots))
    places = sorted(range(len(slots[-1])), key=slots[-1].__getitem__)
    own = len(node.inputs)
    if node.op == "_while_loop":
        return {"cond_input_locs": slots[0], "func_input_locs": slots[1], "func_var_locs": places[:own]}
    data = own - (node.attrs["num_outputs"] - node.attrs["num_out_data"])
    return {"in_data_locs": places[:data], "in_state_locs": places[data:own], "remain_locs": places[own:]}


def _attribute_text(value: Any) -> str:
    if isinstance(value, tuple | list):
        return f"({', '.join(map(str, value))}{',' * (len(value) == 1)})"
    return Names.plain(value) if isinstance(value, str) else str(value)
