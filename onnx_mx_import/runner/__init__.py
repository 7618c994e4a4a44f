"""Runs a checkpoint with NumPy arrays in and out."""

from onnx_mx_import.runner.runner import Runner

__all__ = ["Runner"]
