"""Describes a model and its checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onnx import TensorProto, helper

from onnx_mx_import.checkpoint import Checkpoint, Port, Signature
from onnx_mx_import.loading import Model, ValueInfo
from onnx_mx_import.text import shape_text, table

Fields = dict[str, Any]
_ANY_GRAPH = ["onnx_mx_import.load", "SymbolBlock"]
_INFERABLE_GRAPH = ["Module", "C predict API"]


def model_summary(path: str, model: Model) -> tuple[list[str], Fields]:
    others = "".join(f", {domain} {version}" for domain, version in model.opsets.items() if domain)
    nodes = len(model.graph.nodes)
    line = f"Model: {path}, {_count(nodes, 'node')}, opset {model.opsets['']}{others}"
    return [line], {"model": path, "nodes": nodes, "opsets": model.opsets}


def ports_summary(inputs: Sequence[Port | ValueInfo], outputs: Sequence[Port | ValueInfo]) -> tuple[list[str], Fields]:
    fields = {"inputs": list(map(_port_fields, inputs)), "outputs": list(map(_port_fields, outputs))}
    rows = [
        (side[:-1], port["name"], port["dtype"], "rank unknown" if port["shape"] is None else shape_text(port["shape"]))
        for side, ports in fields.items()
        for port in ports
    ]
    return table(rows), fields


def loaders_summary(signature: Signature) -> tuple[list[str], Fields]:
    loaders = _ANY_GRAPH + ([] if signature.dynamic_cause else _INFERABLE_GRAPH)
    lines = [f"Runs in: {', '.join(loaders)}"]
    if signature.dynamic_cause:
        lines.append(f"  Not in Module or the C predict API, as a shape depends on data: {signature.dynamic_cause}")
    if signature.random:
        lines.append("  It has random operators, which follow mx.random.seed.")
    return lines, {"loaders": loaders, "dynamic_cause": signature.dynamic_cause or None, "random": signature.random}


def files_summary(checkpoint: Checkpoint, symbol: Path, params: Path) -> tuple[list[str], Fields]:
    arrays = [*checkpoint.arg_params.values(), *checkpoint.aux_params.values()]
    values, size = sum(array.size for array in arrays), sum(array.nbytes for array in arrays)
    line = f"Wrote {symbol} and {params} ({_count(values, 'parameter')}, {size / 1e6:.1f} MB)"
    return [line], {"symbol_file": str(symbol), "params_file": str(params), "parameters": values}


def loading_code(signature: Signature, prefix: str, symbol: Path, params: Path) -> list[str]:
    """Python that loads this checkpoint. Names and paths enter only through repr, so they cannot become code."""
    variables = [port.variable for port in signature.inputs if port.variable]
    feed = ", ".join(f"{port.name!r}: ..." for port in signature.inputs)
    return [
        "import onnx_mx_import",
        f"model = onnx_mx_import.load({prefix!r})  # then: model.run({{{feed}}})",
        "# or, with MXNet alone:",
        "import mxnet as mx",
        f"net = mx.gluon.SymbolBlock.imports({str(symbol)!r}, {variables!r}, {str(params)!r})",
    ]


def _port_fields(port: Port | ValueInfo) -> Fields:
    if isinstance(port, Port):
        return {"name": port.name, "dtype": port.dtype, "shape": port.shape}
    if port.elem_type == TensorProto.STRING:
        dtype = "string"
    elif port.elem_type in helper.get_all_tensor_dtypes():
        dtype = helper.tensor_dtype_to_np_dtype(port.elem_type).name
    else:
        dtype = "unknown" if port.kind == "tensor" else port.kind
    return {"name": port.name, "dtype": dtype, "shape": port.shape}


def _count(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
