"""Runs a checkpoint's loops over windows."""

from .loop import WindowLoop, expose_loops, signals_of

__all__ = ["WindowLoop", "expose_loops", "signals_of"]
