"""Each way of running a model, as a function from a feed to the first output."""

from __future__ import annotations

import os
import timeit
from collections.abc import Callable
from pathlib import Path

import numpy as np

from .subjects import VOCODERS, Feed, torch_model

Run = Callable[[Feed], np.ndarray]


def onnxruntime(path: Path) -> Run:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ["OMP_NUM_THREADS"])
    options.log_severity_level = 3
    session = onnxruntime.InferenceSession(path, options)
    return lambda feed: session.run(None, feed)[0]


def load(path: Path) -> Run:
    import onnx_mx_import

    model = onnx_mx_import.load(path.with_suffix(""))
    return lambda feed: model.run(feed)[0]


def load_bfloat16(path: Path) -> Run:
    import onnx_mx_import

    model = onnx_mx_import.load(onnx_mx_import.convert(path, precision="bfloat16"))
    return lambda feed: model.run(feed)[0]


def symbol_block(path: Path) -> Run:
    import mxnet as mx

    from onnx_mx_import.checkpoint import checkpoint_paths, read_checkpoint

    ports = read_checkpoint(path.with_suffix("")).signature.inputs
    symbol, params = checkpoint_paths(path.with_suffix(""))
    block = mx.gluon.SymbolBlock.imports(str(symbol), [port.variable for port in ports], str(params))

    def run(feed: Feed) -> np.ndarray:
        outputs = block(*(mx.nd.array(feed[port.name], dtype=port.dtype) for port in ports))
        return (outputs if isinstance(outputs, mx.nd.NDArray) else outputs[0]).asnumpy()

    return run


def pytorch(path: Path) -> Run:
    import torch

    model = torch_model(path.stem)

    @torch.no_grad()
    def run(feed: Feed) -> np.ndarray:
        output = model(*map(torch.from_numpy, feed.values()))
        return (output if isinstance(output, torch.Tensor) else output[0]).numpy()

    return run


def convolution_rate(_: Path) -> Run:
    """Gives the GFLOP/s of a wide convolution, in place of an output."""
    import mxnet as mx

    x, weight = mx.nd.ones((4, 256, 1, 1024)), mx.nd.zeros((256, 256, 1, 11))

    def convolve() -> None:
        mx.nd.Convolution(x, weight, kernel=(1, 11), num_filter=256, no_bias=True).wait_to_read()

    return lambda _: np.array(2 * weight.size * 4 * 1014 / min(timeit.repeat(convolve, number=1, repeat=20)) / 1e9)


def count_operations(name: str, feed: Feed) -> int:
    """The floating-point operations in the model's convolutions and matrix products."""
    import torch
    from torch.nn.attention import SDPBackend, sdpa_kernel
    from torch.utils.flop_counter import FlopCounterMode

    # The meta device computes nothing, but a transformer reads the values of its mask.
    with torch.device("meta" if name in VOCODERS else "cpu") as device:
        model = torch_model(name)
    inputs = [torch.from_numpy(x).to(device) for x in feed.values()]
    with torch.no_grad(), sdpa_kernel(SDPBackend.MATH), FlopCounterMode(display=False) as counter:
        model(*inputs)
    return counter.get_total_flops()
