"""The passes that only make a graph faster, in their order."""

from __future__ import annotations

from collections.abc import Callable

from onnx_mx_import.symbol_graph import SymbolGraph

from .attention import streamline_attention
from .dense import fold_dense_biases
from .gelu import recognise_gelus
from .layer_norm import recognise_layer_norms
from .layouts import use_onednn_operators
from .precision import use_bfloat16
from .windows.stacks import window_stacks

# Each pass, and the operators of which a graph must have one for it to find anything.
PASSES: dict[Callable[[SymbolGraph], None], set[str]] = {
    fold_dense_biases: {"FullyConnected"},
    recognise_layer_norms: {"mean"},
    recognise_gelus: {"erf", "tanh"},
    streamline_attention: {"batch_dot"},
    window_stacks: {"Convolution", "Deconvolution"},
    use_onednn_operators: {"Convolution", "Deconvolution", "sigmoid", "tanh"},
}


def optimize_graph(graph: SymbolGraph, precision: str) -> None:
    operators = {node.op for node in graph.nodes()}
    for run, needed in PASSES.items():
        if needed & operators:
            run(graph)
    if precision == "bfloat16":
        use_bfloat16(graph)
