"""The functions that users call."""

from __future__ import annotations

import gc
import os
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from typing import Any

from onnx_mx_import.checkpoint import Checkpoint, checkpoint_paths, read_checkpoint
from onnx_mx_import.checkpoint.serialize import port, serialize
from onnx_mx_import.loading import ModelSource, ValueInfo, load_interface, load_model
from onnx_mx_import.mxnet_runtime import import_mxnet, to_mxnet
from onnx_mx_import.passes import finish_graph, optimize_graph
from onnx_mx_import.runner import Runner
from onnx_mx_import.walker import InputShapes, Progress, walk_model
from op_translations.core.errors import UsageError

PRECISIONS = ("float32", "bfloat16")


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """A graph is many small objects that all stay alive: scanning them would take 40% of a conversion."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


@_without_garbage_collection()
def convert(
    model: ModelSource,
    *,
    input_shapes: InputShapes | None = None,
    outputs: Sequence[str] | None = None,
    optimize: bool = True,
    trainable: bool = False,
    precision: str = "float32",
    progress: Progress | None = None,
) -> Checkpoint:
    """Convert a model without importing MXNet. The other functions take the same options."""
    if precision not in PRECISIONS:
        raise UsageError(f"precision must be one of {PRECISIONS}, not {precision!r}.")
    if precision != "float32" and (trainable or not optimize):
        raise UsageError(
            f"precision={precision!r} is an optimisation for inference. Leave it out, or the other option."
        )
    graph = walk_model(load_model(model), input_shapes, outputs, trainable, progress)
    output_ports = [port(name, x) for name, x in zip(graph.output_names, graph.outputs)]
    if optimize and not trainable:
        optimize_graph(graph, precision)
    finish_graph(graph)
    return serialize(graph, output_ports)


def import_model(model: ModelSource, **options: Any) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    """The model as (sym, arg_params, aux_params)."""
    return _to_symbol(convert(model, **options))


def import_to_gluon(model: ModelSource, ctx: Any = None, **options: Any) -> Any:
    """The model as a ready SymbolBlock, which takes its inputs in ONNX's order."""
    mx = import_mxnet()
    checkpoint = convert(model, **options)
    symbol, arg_params, aux_params = _to_symbol(checkpoint)
    inputs = [mx.sym.var(port.variable, dtype=port.dtype) for port in checkpoint.signature.inputs if port.variable]
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")  # of dtypes that it cannot infer, and that are set below
        block = mx.gluon.SymbolBlock(symbol, inputs)
    constants = set(checkpoint.signature.constants)
    for name, array in (arg_params | aux_params).items():
        parameter = block.params[name]
        parameter.dtype, parameter.shape = array.dtype, array.shape
        if name in constants:
            parameter.grad_req = "null"
    block.params.load_dict(arg_params | aux_params, ctx=ctx or mx.current_context())
    return block


def get_model_metadata(model: ModelSource) -> dict[str, list[tuple]]:
    """Names and declared shapes of the inputs and outputs, with 0 for a dynamic dim."""

    def shape(info: ValueInfo) -> tuple[int, ...]:
        return tuple(dim if isinstance(dim, int) else 0 for dim in info.shape or ())

    inputs, outputs = load_interface(model)
    return {
        "input_tensor_data": [(info.name, shape(info), info.elem_type) for info in inputs],
        "output_tensor_data": [(info.name, shape(info)) for info in outputs],
    }


def load(source: ModelSource | Checkpoint, **options: Any) -> Runner:
    """A runner for a model, a Checkpoint, or the prefix of a saved one."""
    if isinstance(source, str | os.PathLike) and not os.path.isfile(source):
        symbol_path, params_path = checkpoint_paths(source)
        if os.path.exists(symbol_path) or os.path.exists(params_path):
            source = read_checkpoint(source)
    if isinstance(source, Checkpoint):
        if options:
            raise UsageError(f"The option {min(options)!r} applies when converting, and this is a checkpoint.")
        return Runner(source)
    model = load_model(source)
    return Runner(convert(model, **options), partial(convert, model, **options))


def _to_symbol(checkpoint: Checkpoint) -> tuple[Any, dict[str, Any], dict[str, Any]]:
    symbol = import_mxnet().sym.load_json(checkpoint.symbol_json)
    arg_params, aux_params = (
        {name: to_mxnet(array) for name, array in params.items()}
        for params in (checkpoint.arg_params, checkpoint.aux_params)
    )
    return symbol, arg_params, aux_params
