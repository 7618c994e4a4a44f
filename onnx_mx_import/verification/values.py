"""Fills inputs of given shapes with values that suit their roles."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from typing import Literal, get_args

import numpy as np

from onnx_mx_import.checkpoint import Port
from onnx_mx_import.verification.roles import Role

# From the most telling values to the most harmless, for a model that refuses the former or answers them with NaN.
Style = Literal["natural", "positive", "inverted masks", "ones", "zeros"]
STYLES: tuple[Style, ...] = get_args(Style)
Shapes = Mapping[str, tuple[int, ...]]


class ValueMaker:
    def __init__(self, ports: Sequence[Port], roles: Mapping[str, Role], batch_dims: set[str]) -> None:
        self._ports, self._roles, self._batch_dims = ports, roles, batch_dims
        self._has_lengths = any(role.kind == "lengths" for role in roles.values())

    def make(self, shapes: Shapes, style: Style, draw: int) -> dict[str, np.ndarray]:
        """The same arguments give the same values."""
        rng = np.random.default_rng(draw)
        return {
            port.name: np.broadcast_to(self._values(port, shapes, style, draw, rng), shapes[port.name]).astype(
                port.dtype, order="C"
            )
            for port in self._ports
        }

    def _values(
        self, port: Port, shapes: Shapes, style: Style, draw: int, rng: np.random.Generator
    ) -> np.ndarray | int:
        role, shape = self._roles[port.name], shapes[port.name]
        single = np.prod(shape) == 1
        match role.kind:
            case "signal":
                return rng.standard_normal(shape) if style == "natural" else rng.uniform(0.1, 1, shape)
            case "factor":
                return rng.uniform(0.8, 1.2, shape)
            case "flags":
                return draw % 2 if single else rng.integers(0, 2, shape)
            case "mask" | "padding":
                return self._mask(shape, draw) ^ (role.kind == "padding") ^ (style == "inverted masks")
            case "rate":
                return 16000
            case _ if style in ("ones", "zeros"):
                return int(style == "ones")
            case "lengths":
                return self._row_lengths(int(np.prod(shape)), self._measured_length(port, shapes), draw).reshape(shape)
            case "positions":
                return np.arange(shape[-1]) % (role.limit or shape[-1] or 1) if shape else 0
            case "ids":
                return rng.integers(0, min(role.limit or 1, 2**7 if port.dtype == "int8" else 2**31), shape)
        return rng.integers(1 if single or style != "natural" else 0, 4, shape)

    def _row_lengths(self, rows: int, length: int, draw: int) -> np.ndarray:
        """Each row is shorter than the one before. Models take the longest of a lengths input for the full length."""
        first = 1 if rows == 1 and draw % 2 and not self._has_lengths else 0
        return np.ceil(length * 0.7 ** np.arange(first, first + rows)).astype(np.int64)

    def _mask(self, shape: tuple[int, ...], draw: int) -> np.ndarray:
        axis = next((axis for axis in range(len(shape) - 1, 0, -1) if shape[axis] > 1), 1)
        positions = np.indices(shape, sparse=True)
        return positions[axis] < self._row_lengths(shape[0], shape[axis], draw)[positions[0]]

    def _measured_length(self, lengths: Port, shapes: Shapes) -> int:
        """The size of the time axis that a lengths input describes, in the input whose name is most like its own."""
        others = [port for port in self._ports if self._roles[port.name].kind != "lengths" and port.shape]
        if not others:
            return 3
        port = max(others, key=lambda port: (len(os.path.commonprefix([port.name, lengths.name])), len(port.shape) > 1))
        sizes = shapes[port.name]
        dynamic = [size for dim, size in zip(port.shape, sizes) if isinstance(dim, str) and dim not in self._batch_dims]
        return dynamic[0] if dynamic else min((size for size in sizes[1:] if size > 1), default=sizes[0])
