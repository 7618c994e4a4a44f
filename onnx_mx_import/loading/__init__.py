"""Reads an ONNX file into a checked graph of plain Python data."""

from onnx_mx_import.loading.graph import AttributeReference, DeclaredShape, Function, Graph, Model, Node, ValueInfo
from onnx_mx_import.loading.model import ModelSource, load_interface, load_model, read_function

__all__ = [
    "AttributeReference",
    "DeclaredShape",
    "Function",
    "Graph",
    "Model",
    "ModelSource",
    "Node",
    "ValueInfo",
    "load_interface",
    "load_model",
    "read_function",
]
