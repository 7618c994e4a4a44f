"""Compares a converted model with onnxruntime, and finds where they part."""

from onnx_mx_import.verification.report import Comparison, Report, Run
from onnx_mx_import.verification.verdict import verify

__all__ = ["Comparison", "Report", "Run", "verify"]
