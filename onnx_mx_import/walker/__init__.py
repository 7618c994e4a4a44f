"""Evaluates an ONNX graph symbolically, which leaves the MXNet nodes that compute it."""

from onnx_mx_import.walker.inputs import InputShapes
from onnx_mx_import.walker.model import Progress, walk_model
from onnx_mx_import.walker.support import unsupported_operators

__all__ = ["InputShapes", "Progress", "unsupported_operators", "walk_model"]
