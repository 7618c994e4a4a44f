"""Turns an ONNX model into an MXNet symbol and parameter dicts."""

__version__ = "0.1.0"
