"""Named edits of the MXNet graph, between the walker and the checkpoint."""

from onnx_mx_import.passes.boundary import finish_inputs, finish_outputs
from onnx_mx_import.passes.dynamic import refuse_bind
from onnx_mx_import.passes.frozen import freeze_constants
from onnx_mx_import.passes.fusion_safety import add_fusion_barriers, separate_shared_variables
from onnx_mx_import.passes.layout_safety import (
    give_private_templates,
    restore_layout_before_reshapes,
    restore_layout_of_gradients,
)
from onnx_mx_import.passes.loop_memory import isolate_layouts
from onnx_mx_import.passes.mxnet_2 import widen_conditions
from onnx_mx_import.passes.nan_safety import stop_before_nan_is_lost
from onnx_mx_import.passes.optimizing import optimize_graph
from onnx_mx_import.symbol_graph import SymbolGraph

__all__ = ["finish_graph", "optimize_graph"]


def finish_graph(graph: SymbolGraph) -> None:
    """The passes without which stock MXNet would fail or be wrong."""
    finish_inputs(graph)
    stop_before_nan_is_lost(graph)
    refuse_bind(graph)
    finish_outputs(graph)
    isolate_layouts(graph)
    separate_shared_variables(graph)
    if graph.b.trainable:
        freeze_constants(graph)
    widen_conditions(graph)
    restore_layout_before_reshapes(graph)
    restore_layout_of_gradients(graph)
    give_private_templates(graph)
    add_fusion_barriers(graph)
