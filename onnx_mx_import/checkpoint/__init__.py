"""A converted model, and its two files."""

from .contents import Checkpoint, Port, Signature
from .files import checkpoint_paths, read_checkpoint, save_checkpoint

__all__ = ["Checkpoint", "Port", "Signature", "checkpoint_paths", "read_checkpoint", "save_checkpoint"]
