"""What a graph needs once a shape in it depends on data."""

from __future__ import annotations

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core.carriers import counted_carrier
from op_translations.core.dtypes import INT64, UINT8
from op_translations.core.emitter import Call


def refuse_bind(graph: SymbolGraph) -> None:
    """`bind` may run a dynamic graph and then keep its first shapes. It always fails on a broadcast after a count."""
    if cause := graph.dynamic_cause():
        b = graph.b
        b.call = Call(cause)
        count = b.op("_ones", [], (), INT64, shape=(1,), dtype="int64")
        probe = b.op("broadcast_mul", [counted_carrier(b, count, 1), b.carrier(1)], (1,), UINT8)
        graph.outputs[0] = b.depend(graph.outputs[0], probe)
