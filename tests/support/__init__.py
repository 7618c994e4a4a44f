"""Small ONNX models, and every way of running their conversions beside onnxruntime."""

from tests.support.graphs import make_model, node_model, random_array
from tests.support.parity import WAYS, assert_close, check_model, check_node, run_onnxruntime, stock_runner

__all__ = [
    "WAYS",
    "assert_close",
    "check_model",
    "check_node",
    "make_model",
    "node_model",
    "random_array",
    "run_onnxruntime",
    "stock_runner",
]
