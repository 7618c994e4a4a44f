"""Computes the convolution stacks that run in windows in bfloat16. Inputs, outputs and parameters stay float32."""

from __future__ import annotations

import warnings

import numpy as np

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Builder, Tensor
from op_translations.core.values import Node

from .editing import apply
from .windows.layers import BLOCK
from .windows.marks import LAYOUT_COPY, WINDOWING, ZEROS

# A cast gives up oneDNN's layout, so what lies between two convolutions stays in bfloat16 where MXNet can do that.
FOLLOWERS = ("Activation", "Concat", "elemwise_add")
WIDEST_COPY = 256


def use_bfloat16(graph: SymbolGraph) -> None:
    bodies = {node.subgraphs[0].scope for node in graph.nodes() if WINDOWING in node.attrs}
    narrow: dict[Tensor, Tensor] = {}  # the bfloat16 twin of a float32 tensor
    computed: set[Tensor] = set()  # those that are cast up from their twins

    def rule(b: Builder, node: Node) -> Tensor | None:
        if LAYOUT_COPY in node.attrs and (channels := node.attrs["num_filter"]) <= WIDEST_COPY:
            # A cast would undo it. This form works in bfloat16, so it comes after the cast.
            identity = b.constant(np.eye(channels, dtype=np.float32)[..., None, None])
            attrs = {"kernel": (1, 1), "num_filter": channels, "no_bias": True}
            node = apply(b, "Convolution", node.inputs[0], identity, **attrs).node or node
        follows = node.op in FOLLOWERS or node.attrs.get("act_type") == "leaky"
        if node.scope not in bodies or not (_fills_blocks(node) or (follows and not computed.isdisjoint(node.inputs))):
            return None
        for x in node.inputs:
            if x not in narrow:
                narrow[x] = apply(b, "amp_cast", x, dtype="bfloat16")
        attrs = {key: value for key, value in node.attrs.items() if key != ZEROS}
        result = apply(b, node.op, *(narrow[x] for x in node.inputs), **attrs)
        wide = apply(b, "amp_cast", result, dtype="float32")
        narrow[wide] = result
        computed.add(wide)
        return wide

    graph.rewrite(rule)
    if not computed:
        warnings.warn(
            "The model has no stack of 1-D convolutions to compute in bfloat16; it stays float32.", stacklevel=2
        )


def _fills_blocks(node: Node) -> bool:
    if node.op != "Convolution" or node.attrs.get("num_group", 1) != 1:
        return False
    return all(channels % BLOCK == 0 for channels in node.inputs[1].shape[:2])
