"""What a conversion produces."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np


@dataclass(frozen=True)
class Port:
    """An input or output as ONNX sees it."""

    name: str
    dtype: str  # a NumPy name, such as "float32" or "bool"
    shape: tuple[int | str, ...]  # a string is a dynamic dim: its name, or an expression for people to read
    # An input's variable in the symbol: its name, unless MXNet cannot take that. Empty for an output, and for an
    # input that has a fixed dim of 0, which the symbol leaves out.
    variable: str = ""


@dataclass(frozen=True)
class Signature:
    """What a caller needs to know beyond the symbol. It travels inside the symbol file."""

    inputs: tuple[Port, ...]
    outputs: tuple[Port, ...]
    dynamic_cause: str = ""  # the node that makes a shape depend on data; such a checkpoint needs SymbolBlock
    random: bool = False
    constants: tuple[str, ...] = ()  # the parameters that training must leave alone


@dataclass
class Checkpoint:
    symbol_json: str
    arg_params: dict[str, np.ndarray]  # of rank 1 or more; may be read-only or strided views
    aux_params: dict[str, np.ndarray]
    signature: Signature
