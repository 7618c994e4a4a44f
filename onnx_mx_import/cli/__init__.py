"""The onnx2mx command."""

from onnx_mx_import.cli.main import main

__all__ = ["main"]
