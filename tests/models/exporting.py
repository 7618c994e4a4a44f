"""Export a case to ONNX with either of torch's exporters."""

import warnings
from pathlib import Path

import torch
from torch.export._patches import register_gru_while_loop_decomposition, register_lstm_while_loop_decomposition

from .case import run_torch

TORCHSCRIPT_OPSET = 17


def export(case, exporter, folder):
    """Write <folder>/<case>-<exporter>.onnx with batch and time dynamic. Dynamo puts its weights in a file beside."""
    if exporter not in case.exporters:
        raise ValueError(f"{exporter} cannot export {case.name}: {case.unsupported.get(exporter, 'no such exporter')}")
    path = Path(folder) / f"{case.name}-{exporter}.onnx"
    model, axes = case.build(), case.dynamic_axes()
    if exporter == "dynamo":
        options = {"dynamo": True, "dynamic_shapes": tuple(axes.values()), "verbose": False}
    else:
        options = {
            "dynamo": False,
            "dynamic_axes": axes | _output_axes(case, model),
            "do_constant_folding": exporter == "torchscript",
            "opset_version": TORCHSCRIPT_OPSET,
        }
    names = {"input_names": list(axes), "output_names": list(case.outputs)}
    # Dynamo sets these two only while it captures; its next step then bakes the example's length into an RNN's output.
    with register_lstm_while_loop_decomposition(), register_gru_while_loop_decomposition(), warnings.catch_warnings():
        warnings.simplefilter("ignore")
        torch.onnx.export(model, case.example(), path, **names, **options)
    return path


def _output_axes(case, model):
    """The output axes that vary; TorchScript would declare them with their traced sizes."""
    runs = [run_torch(model, case.inputs(*size)) for size in case.sizes]
    return {
        name: {
            axis: f"{name}_{axis}" if axis else "batch"
            for axis, sizes in enumerate(zip(*(array.shape for array in arrays)))
            if len(set(sizes)) > 1
        }
        for name, arrays in zip(case.outputs, zip(*runs))
    }
