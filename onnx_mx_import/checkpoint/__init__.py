"""A converted model, and its two files."""

from onnx_mx_import.checkpoint.contents import Checkpoint, Port, Signature
from onnx_mx_import.checkpoint.files import checkpoint_paths, read_checkpoint, save_checkpoint

__all__ = ["Checkpoint", "Port", "Signature", "checkpoint_paths", "read_checkpoint", "save_checkpoint"]
