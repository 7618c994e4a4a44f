"""Named edits of the MXNet graph, between the walker and the checkpoint."""

from onnx_mx_import.passes.boundary import finish_inputs, finish_outputs
from onnx_mx_import.passes.dynamic import refuse_bind
from onnx_mx_import.passes.fusion_safety import add_fusion_barriers, separate_batch_norm_variables
from onnx_mx_import.symbol_graph import SymbolGraph


def optimize_graph(graph: SymbolGraph, precision: str) -> None:
    """The passes that only make it faster."""


def finish_graph(graph: SymbolGraph) -> None:
    """The passes without which stock MXNet would fail or be wrong."""
    finish_inputs(graph)
    refuse_bind(graph)
    finish_outputs(graph)
    separate_batch_norm_variables(graph)
    add_fusion_barriers(graph)
