"""Walks a whole model: cuts it, checks that it is supported, and binds its inputs and weights."""

from __future__ import annotations

import difflib
from collections.abc import Callable, Sequence
from dataclasses import replace

from onnx_mx_import.loading import Graph, Model, ValueInfo
from onnx_mx_import.symbol_graph import SymbolGraph
from onnx_mx_import.walker.inputs import InputShapes, make_inputs
from onnx_mx_import.walker.nodes import Frame, Walker
from onnx_mx_import.walker.support import needed_nodes, require_support
from onnx_mx_import.walker.weights import bind_initializers
from op_translations.core import Builder, Tensor, dtypes
from op_translations.core.dims import DimsMeet
from op_translations.core.errors import InvalidModelError, UnsupportedError, UsageError

Progress = Callable[[int, int], None]  # nodes done, and in all

_MAX_RESTARTS = 4


def walk_model(
    model: Model,
    input_shapes: InputShapes | None = None,
    outputs: Sequence[str] | None = None,
    trainable: bool = False,
    progress: Progress | None = None,
) -> SymbolGraph:
    model = replace(model, graph=_cut(model.graph, outputs))
    require_support(model)
    tied: set[str] = set()
    for _ in range(_MAX_RESTARTS):
        try:
            return _walk(model, input_shapes or {}, tied, trainable, progress)
        except DimsMeet as meeting:
            tied |= meeting.labels
    tied = {dim for info in model.graph.inputs for dim in info.shape or () if isinstance(dim, str)}
    return _walk(model, input_shapes or {}, tied, trainable, progress)


def _cut(graph: Graph, names: Sequence[str] | None) -> Graph:
    if names is not None:
        names = [names] if isinstance(names, str) else names
        known = {name for node in graph.nodes for name in node.outputs if name}
        known |= graph.initializers.keys() | {info.name for info in graph.inputs}
        for name in names:
            if name not in known:
                close = difflib.get_close_matches(str(name), sorted(known)[:20000])
                hint = f" Did you mean {' or '.join(map(repr, close))}?" if close else ""
                raise UsageError(f"The model has no tensor {name!r} to cut at.{hint}")
        graph = replace(graph, outputs=[ValueInfo(name) for name in names])
    if not graph.outputs:
        raise InvalidModelError("The model has no outputs. Name some with outputs= or --outputs.")
    return replace(graph, nodes=needed_nodes(graph))


def _walk(model: Model, shapes: InputShapes, tied: set[str], trainable: bool, progress: Progress | None) -> SymbolGraph:
    b = Builder(trainable, model.producer)
    inputs = make_inputs(b, model.graph.inputs, shapes, tied)
    graph, values = bind_initializers(b, model.graph)
    values |= {name: b.hold(x) if x.node else x for name, x in inputs.items()}
    results = Walker(b, model).run(graph, Frame(values, model.opsets, is_main=True), progress)
    for info, result in zip(graph.outputs, results):
        _check_output(info, result)
    return SymbolGraph(b, inputs, [b.after_checks(x) for x in results], [info.name for info in graph.outputs])


def _check_output(info: ValueInfo, result: object) -> None:
    """Declared shapes go unchecked: exporters write stale ones."""
    if not isinstance(result, Tensor):
        raise UnsupportedError(
            f"The output {info.name!r} is a sequence or an optional, and an MXNet symbol returns only tensors.",
            "Return its tensors one by one, or cut the model before it with outputs= or --outputs.",
        )
    try:
        dtypes.held(result.dtype)
    except UnsupportedError as error:
        raise UnsupportedError(f"The output {info.name!r}: {error.reason}.", error.remedy) from None
    if info.kind == "tensor" and info.elem_type and (declared := dtypes.from_onnx(info.elem_type)) != result.dtype:
        raise InvalidModelError(
            f"The output {info.name!r} is declared as {declared}, but the graph computes {result.dtype}. "
            "Export the model again."
        )
