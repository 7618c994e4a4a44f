"""Makes the symbol's inputs and outputs behave as the model's do."""

from __future__ import annotations

from typing import Any

from onnx_mx_import.symbol_graph import SymbolGraph
from op_translations.core import Builder, Tensor, dims
from op_translations.core.dtypes import held
from op_translations.core.emitter import Call
from op_translations.core.indexing import MAX_SLICE_RANK
from op_translations.core.values import Node

# Operators that treat a larger first axis just as they treat the declared one.
_BATCH_BLIND = frozenset(
    ("null", "Convolution", "Deconvolution", "FullyConnected", "BatchNorm", "Pooling", "LeakyReLU", "Dropout", "Cast")
    + ("Activation", "relu", "sigmoid", "tanh", "clip", "hard_sigmoid", "elemwise_add", "broadcast_add", "BlockGrad")
    + ("broadcast_sub", "broadcast_mul", "broadcast_div", "_plus_scalar", "_minus_scalar", "_mul_scalar", "_div_scalar")
)


def finish_inputs(graph: SymbolGraph) -> None:
    """Have MXNet refuse a shape that the conversion ruled out, which it would otherwise run with wrong results."""
    any_batch = not graph.b.shapes_were_read and all(map(_is_batch_blind, graph.nodes()))
    graph.outputs = [_with_stand_in(graph.b, x) for x in graph.outputs]
    # An input that the outputs do not need must still be one of the symbol's.
    inputs, used = [x.node for x in graph.inputs.values() if x.node], set(graph.nodes())
    for node in inputs:
        if node not in used:
            graph.outputs[0] = graph.b.depend(graph.outputs[0], node.outputs[0])
    graph.rewrite(lambda b, node: _checked(b, node.outputs[0], any_batch) if node in inputs else None, ["null"])


def _is_batch_blind(node: Node) -> bool:
    if node.op == "Reshape":
        return node.attrs["shape"][0] == 0 and (len(node.inputs[0].shape) == 1 or node.inputs[0].varies)
    if node.op in ("Concat", "softmax", "log_softmax", "mean"):
        axes = node.attrs.get("dim", node.attrs.get("axis"))
        return 0 not in (axes if isinstance(axes, tuple) else (axes,))
    return node.op in _BATCH_BLIND


def _checked(b: Builder, x: Tensor, any_batch: bool) -> Tensor:
    """MXNet's error gives the name of the node that fails, so that name says what is wanted."""
    label = f"{x.name}_must_have_shape_{'x'.join(map(str, x.shape))}"
    y = x
    for axis, dim in enumerate(x.shape):
        symbol = dims.as_atom(dim)
        where: dict[str, Any] = {"lhs_begin": axis, "lhs_end": axis + 1, "__label__": label}
        if not isinstance(symbol, dims.Symbol):
            if axis or not any_batch:
                y = b.op("reshape_like", [y, b.carrier(dim)], **where)
        elif symbol.axis is not None and (symbol.tensor, symbol.axis) != (x, axis):
            y = b.op("reshape_like", [y, symbol.tensor], **where, rhs_begin=symbol.axis, rhs_end=symbol.axis + 1)
    return y


def _with_stand_in(b: Builder, x: Tensor) -> Tensor:
    """For a tensor that is always empty, junk that MXNet can hold."""
    if not x.is_empty:
        return x
    return b.full([dims.Room(0).dim if dim == 0 else dim for dim in x.shape], 0, x.dtype)


def finish_outputs(graph: SymbolGraph) -> None:
    """Give each output a node of its own, with ONNX's name, dtype and, where it is empty, shape."""
    b, finished = graph.b, []
    for x, name in zip(graph.outputs, graph.output_names):
        b.call = Call(f"the output {name!r}")
        shape = tuple(map(dims.logical, x.shape))
        hollow = [axis for axis, dim in enumerate(x.shape) if dims.may_be_empty(dim)]
        y = b.materialize(x)
        if len(shape) > MAX_SLICE_RANK:
            y, hollow = b.guard(y, ~b.has_elements(x.shape), "it is empty, and has more than five axes"), []
        for axis in hollow:
            y = b.take(y, shape[axis] - 1 - b.arange(shape[axis] + 1), axis)
        is_shared = y.name != name and bool(y.name) or y in finished or y.op in ("", "null")
        if held(y.dtype) != y.dtype or is_shared or y.node and len(y.node.outputs) > 1 or y.node and y.node.subgraphs:
            y = b.node("Cast", [y], [(y.shape, y.dtype)], {"dtype": y.dtype.name}).outputs[0]
        if hollow:
            # Only the last operator may give an empty tensor: this one reverses the axes back and drops a spare entry.
            begin, step = ([code if axis in hollow else None for axis in range(x.rank)] for code in (-2, -1))
            y = b.op("slice", [y], x.shape, begin=tuple(begin), end=(None,) * x.rank, step=tuple(step))
        y.name = name
        finished.append(y)
    graph.outputs = finished
