"""The discrete Fourier transform from matrix products, as MXNet has no FFT on the CPU."""

from __future__ import annotations

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np

from op_translations.core import Builder, Dim, Tensor, dims
from op_translations.core.dtypes import FLOAT64

_MAX_DENSE = 2048  # up to this length, one product with the whole matrix is fastest
_MAX_DOUBLE = 256  # and up to this one it is cheap in float64, which rounds less than an FFT
_RADIX = 128


def transform(b: Builder, x: Tensor, length: Dim, bins: Dim, inverse: bool = False, parts: int = 2) -> Tensor:
    """The first `bins` sums of a DFT of `length` points along axis -2, unscaled. Missing points are zeros.

    The last axis of `x` holds real and, if it has two entries, imaginary parts. That of the result has `parts` entries.
    """
    *batch, points, given = x.shape
    rows = b.reshape(x, (dims.product(batch), points, given))
    if isinstance(length, int) and length <= _MAX_DENSE:
        wide = b.cast(rows, FLOAT64) if length <= _MAX_DOUBLE else rows
        matrix = _matrix(length, inverse)[:points, :given, :bins, :parts]  # type: ignore[misc]
        y = b.matmul(b.flatten(wide, 1), b.constant(matrix.reshape(len(matrix) * matrix.shape[1], -1), wide.dtype))
    else:
        wide = b.cast(rows, FLOAT64)
        z = _Complex(b.select(wide, 2, 0), b.select(wide, 2, 1) if given == 2 else b.full(wide.shape[:2], 0, FLOAT64))
        z = (
            _chirp_transform(b, z.conjugate(), length, bins).conjugate()
            if inverse
            else _chirp_transform(b, z, length, bins)
        )
        y = b.stack([z.real, z.imaginary][:parts], 2)
    return b.reshape(b.cast(y, x.dtype), (*batch, bins, parts))


def _matrix(length: int, inverse: bool) -> np.ndarray:
    """Indexed by point, its part, bin, and the bin's part."""
    steps = np.arange(length)
    angles = (2 if inverse else -2) * np.pi * steps / length
    # Exact zeros keep the first and the middle bin of a real signal real, and so their phase steady.
    cos, sin = (np.where(abs(wave) < 1e-12, 0, wave) for wave in (np.cos(angles), np.sin(angles)))
    rotations = np.array([[cos, sin], [-sin, cos]])
    return rotations[:, :, np.outer(steps, steps) % length].transpose(2, 0, 3, 1)


@dataclass(frozen=True)
class _Complex:
    real: Tensor
    imaginary: Tensor

    def map(self, function: Callable[[Tensor], Tensor]) -> _Complex:
        return _Complex(function(self.real), function(self.imaginary))

    def conjugate(self) -> _Complex:
        return _Complex(self.real, -self.imaginary)

    def times(self, other: _Complex, product: Callable[[Tensor, Tensor], Tensor] = Tensor.__mul__) -> _Complex:
        return _Complex(
            product(self.real, other.real) - product(self.imaginary, other.imaginary),
            product(self.real, other.imaginary) + product(self.imaginary, other.real),
        )


def _roots(b: Builder, powers: Tensor, order: Dim) -> _Complex:
    """exp(-2 pi i powers / order). The powers are whole numbers in float64, so reducing them is exact."""
    angles = powers % order / order * (-2 * math.pi)
    return _Complex(b.unary("cos", angles), b.unary("sin", angles))


def _chirp_transform(b: Builder, z: _Complex, length: Dim, bins: Dim) -> _Complex:
    """Bluestein's method, on rows: a DFT of any length is a convolution with a chirp, which may be padded at will."""

    def chirp(positions: Tensor) -> _Complex:
        return _roots(b, positions * positions, 2 * length)

    points = z.real.shape[1]
    needed = _as_symbol(b, points + bins - 1)
    # Their product is less than twice what is needed, and each follows from the inputs' shapes.
    radices = [dims.minimum(dims.ceil_divide(needed, _RADIX**level), _RADIX) for level in range(2)]
    radices = [_as_symbol(b, radix) for radix in (*radices, dims.ceil_divide(needed, _RADIX**2)) if radix != 1] or [1]
    size = dims.product(radices)
    positions = b.arange(size, FLOAT64)
    kernel = chirp(b.unsqueeze(b.where(positions < bins, positions, size - positions), 0)).conjugate()
    z = z.times(chirp(b.arange(points, FLOAT64)))
    z = z.map(lambda x: b.where(positions < points, b.take(x, b.arange(size), 1), 0))
    z = _fft(b, _fft(b, z, radices).times(_fft(b, kernel, radices)).conjugate(), radices).conjugate()
    return z.map(lambda x: b.narrow(x, 1, 0, bins) / size).times(chirp(b.arange(bins, FLOAT64)))


def _as_symbol(b: Builder, dim: Dim) -> Dim:
    """The dim as a new unknown. Dividing and multiplying its expression would need carriers far longer than it."""
    return dim if isinstance(dim, int) else b.op("zeros_like", [b.carrier(dim)], (None,)).shape[0]


def _fft(b: Builder, z: _Complex, radices: Sequence[Dim]) -> _Complex:
    """Cooley and Tukey's method, on rows whose length is the product of `radices`."""
    (rows, size), radix, rest = z.real.shape, radices[0], dims.product(radices[1:])

    def grid(height: Dim, order: Dim) -> _Complex:
        return _roots(b, b.unsqueeze(b.arange(height, FLOAT64), 1) * b.arange(radix, FLOAT64), order)

    def swap(x: Tensor, height: Dim, width: Dim) -> Tensor:
        return b.transpose(b.reshape(x, (rows, height, width)), (0, 2, 1))

    if len(radices) == 1:
        return z.times(grid(radix, radix), b.matmul)
    z = z.map(lambda x: swap(x, radix, rest)).times(grid(radix, radix), b.matmul).times(grid(rest, size))
    z = _fft(b, z.map(lambda x: b.flatten(swap(x, rest, radix), 0, 2)), radices[1:])
    return z.map(lambda x: b.reshape(swap(x, radix, rest), (rows, size)))
