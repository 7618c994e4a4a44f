"""Tells a model's weights from its constants, and makes tensors of both."""

from __future__ import annotations

import re
from collections import Counter
from dataclasses import replace
from typing import Any

from onnx_mx_import.loading import Graph
from op_translations.core import Builder

_TAKE_WEIGHTS = ("Conv", "ConvTranspose", "Gemm", "MatMul", "LSTM", "GRU", "RNN")
_REARRANGE = ("Expand", "Tile", "Reshape", "Unsqueeze", "Transpose", "Slice", "Cast")
_ATTRIBUTE_PATH = re.compile(r"[a-z][\w.]*")  # unlike "onnx::Conv_12" or "12", which a tool has folded


def bind_initializers(b: Builder, graph: Graph) -> tuple[Graph, dict[str, Any]]:
    graph = _restore_duplicates(graph)
    in_weight_slot = {name for node in graph.nodes if node.op_type in _TAKE_WEIGHTS for name in node.inputs[1:]}
    filters = _fixed_filters(graph) if b.producer == "pytorch" else set()
    values = {}
    for name, array in graph.initializers.items():
        # An exporter that marks its parameters may leave unmarked both its constants and weights that it folded.
        by_use = name in in_weight_slot if graph.is_parameter else array.ndim > 0 and name not in filters
        is_weight = array.dtype.kind == "f" and array.size > 0 and graph.is_parameter.get(name, by_use)
        if is_weight and b.trainable:
            values[name] = b.hold(b.parameter(name, array))
        else:
            values[name] = b.stored(array)
            values[name].name, values[name].is_weight = name, is_weight
    return graph, values


def _fixed_filters(graph: Graph) -> set[str]:
    """TorchScript does not mark buffers. But a kernel that is no layer's "weight" is a filter, such as PQMF's."""
    literals = {name for node in graph.nodes if node.op_type == "Constant" for name in node.outputs}
    kernels: set[str] = set()
    for node in reversed(graph.nodes):
        if node.op_type in ("Conv", "ConvTranspose"):
            kernels.update(node.inputs[1:2])
        elif kernels.isdisjoint(node.outputs):
            continue
        elif node.op_type in _REARRANGE or node.op_type in ("Mul", "Div") and literals.issuperset(node.inputs[1:]):
            kernels.update(node.inputs[:1])
    return {name for name in kernels if _ATTRIBUTE_PATH.fullmatch(name) and "weight" not in name}


def _restore_duplicates(graph: Graph) -> Graph:
    """PyTorch stores parameters of equal value once, and writes the others as Identity nodes. They train apart."""
    direct_uses = Counter(name for node in graph.nodes if node.op_type != "Identity" for name in node.inputs)
    initializers, nodes = dict(graph.initializers), []
    for node in graph.nodes:
        is_identity = (node.op_type, node.domain, len(node.inputs), len(node.outputs)) == ("Identity", "", 1, 1)
        if is_identity and node.inputs[0] in graph.initializers and direct_uses[node.inputs[0]]:
            initializers[node.outputs[0]] = graph.initializers[node.inputs[0]]
        else:
            nodes.append(node)
    return replace(graph, nodes=nodes, initializers=initializers)
