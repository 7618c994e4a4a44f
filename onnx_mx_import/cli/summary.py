"""Describes a model and its checkpoint."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from onnx import TensorProto, helper

from onnx_mx_import.checkpoint import Checkpoint, Port, Signature
from onnx_mx_import.loading import Model, ValueInfo
from onnx_mx_import.text import shape_text, table

Fields = dict[str, Any]
_C_API = "C predict API"
_LOADERS = ("onnx_mx_import.load", "SymbolBlock", "Module", _C_API)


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


def loaders_summary(checkpoint: Checkpoint) -> tuple[list[str], Fields]:
    signature = checkpoint.signature
    ruled_out: dict[tuple[str, ...], str] = {}
    if not any(port.variable for port in signature.inputs):
        ruled_out["SymbolBlock", "Module"] = "they need an input"
    if signature.dynamic_cause:
        ruled_out["Module", _C_API] = f"a shape depends on data: {signature.dynamic_cause}"
    elif sum(array.nbytes for array in _arrays(checkpoint)) >= 2**31:
        ruled_out[_C_API,] = "it takes at most 2 GB of parameters"
    loaders = [loader for loader in _LOADERS if not any(loader in names for names in ruled_out)]
    lines = [f"Runs in: {', '.join(loaders)}"]
    lines += [f"  Not in {' or '.join(names)}, as {reason}" for names, reason in ruled_out.items()]
    if signature.random:
        lines.append("  It has random operators, which follow mx.random.seed.")
    return lines, {"loaders": loaders, "dynamic_cause": signature.dynamic_cause or None, "random": signature.random}


def files_summary(checkpoint: Checkpoint, symbol: Path, params: Path) -> tuple[list[str], Fields]:
    arrays = _arrays(checkpoint)
    values, size = sum(array.size for array in arrays), sum(array.nbytes for array in arrays)
    line = f"Wrote {symbol} and {params} ({_count(values, 'parameter')}, {size / 1e6:.1f} MB)"
    return [line], {"symbol_file": str(symbol), "params_file": str(params), "parameters": values}


def loading_code(signature: Signature, prefix: str, symbol: Path, params: Path) -> list[str]:
    """Python that loads this checkpoint. Names and paths enter only through repr, so they cannot become code."""
    variables = [port.variable for port in signature.inputs if port.variable]
    feed = ", ".join(f"{port.name!r}: ..." for port in signature.inputs)
    ours = ["import onnx_mx_import", f"model = onnx_mx_import.load({prefix!r})  # then: model.run({{{feed}}})"]
    stock = [
        "# or, with MXNet alone:",
        "import mxnet as mx",
        f"net = mx.gluon.SymbolBlock.imports({str(symbol)!r}, {variables!r}, {str(params)!r})",
    ]
    return ours + stock if variables else ours


def _arrays(checkpoint: Checkpoint) -> list[np.ndarray]:
    return [*checkpoint.arg_params.values(), *checkpoint.aux_params.values()]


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
