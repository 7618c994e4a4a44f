"""oneDNN's ReLU turns NaN into 0, and so does a clip from 0 once it is fused. The exact forms cost a CNN its layout.

So the run stops instead, where a value that is not finite would enter the layers before such an operator.
"""

from __future__ import annotations

import numpy as np

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Builder, Tensor, UnsupportedError
from op_translations.core.values import Node

_FUSED_WITH_CLIP = ("Convolution", "FullyConnected", "BatchNorm", "elemwise_add")
# Short of an overflow, these give finite results from finite inputs.
_KEEP_FINITE = frozenset(
    (*_FUSED_WITH_CLIP, "Deconvolution", "Pooling", "LRN", "LayerNorm", "Activation", "LeakyReLU", "relu", "clip")
    + ("sigmoid", "tanh", "softmax", "mean", "broadcast_add", "broadcast_sub", "broadcast_mul", "_plus_scalar")
    + ("_minus_scalar", "_mul_scalar", "Concat", "Reshape", "transpose", "slice", "slice_axis", "broadcast_to")
)


def stop_before_nan_is_lost(graph: SymbolGraph) -> None:
    exposed: set[Tensor] = set()
    for node in reversed(graph.nodes()):
        if node.op in _KEEP_FINITE and not node.scope.parent and (_loses_nan(node) or node.outputs[0] in exposed):
            exposed.update(node.inputs)
            with graph.at(node) as b:
                node.inputs = [x if x.op in _KEEP_FINITE else _finite(b, x) for x in node.inputs]


def _loses_nan(node: Node) -> bool:
    if node.op == "clip":
        return node.attrs["a_min"] == 0 and node.inputs[0].op in _FUSED_WITH_CLIP
    # After a softmax it is there to do just that.
    return node.op == "Activation" and node.attrs["act_type"] == "relu" and node.inputs[0].op != "softmax"


def _finite(b: Builder, x: Tensor) -> Tensor:
    if x.value is not None and np.isnan(x.value.min()):
        raise UnsupportedError(
            f"The constant {x.name or x.source!r} of {b.call.description} holds NaN, which a later ReLU would hide.",
            "Check the training run that made it.",
        )
    if not x.varies or not x.is_float:
        return x
    failed = ~(b.absolute(b.reduce("sum", x)) < np.inf) & b.has_elements(x.shape)
    return b.guard(x, failed, "its input holds NaN or an infinity, which oneDNN's ReLU would hide")
