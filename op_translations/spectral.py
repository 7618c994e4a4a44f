"""DFT, STFT, window functions and MelWeightMatrix."""

from __future__ import annotations

import math

from op_translations.core import Builder, Dim, Dims, Int, InvalidModelError, Tensor, dims, dtypes, fixed, translates
from op_translations.core.dtypes import FLOAT64
from op_translations.fourier import transform

_TOO_SHORT = "the signal is shorter than a frame"
_COSINE_WEIGHTS = {
    "HannWindow": (0.5, -0.5),
    "HammingWindow": (25 / 46, -21 / 46),
    "BlackmanWindow": (0.42, -0.5, 0.08),
}


def _positive(b: Builder, size: Tensor | Dim, what: str) -> Dim:
    size = b.reshape(size, ()) if isinstance(size, Tensor) else b.from_dims(dims.logical(size))
    b.require(size > 0, f"{what} must be positive")
    (dim,) = b.read_dims(b.maximum(size, 1), low=1)
    return dim


@translates("DFT", restrictions="The size of the last axis, 1 for real or 2 for complex, must be fixed.")
def dft(
    b: Builder,
    x: Tensor,
    dft_length: Tensor | None = None,
    axis: Int | None = None,
    *,
    inverse: int = 0,
    onesided: int = 0,
) -> Tensor:
    axis = x.axis((1 if b.call.opset < 20 else -2) if axis is None else axis)
    if axis == x.rank - 1:
        raise InvalidModelError("it cannot transform the last axis, which holds real and imaginary parts")
    _check_parts(x, (2 if inverse else 1,) if onesided else (1, 2))
    size, to_real = x.shape[axis], inverse and onesided
    length = _positive(b, (2 * size - 2 if to_real else size) if dft_length is None else dft_length, "its length")
    half = length // 2 + 1
    x = b.move_axis(x, axis, -2)
    x = b.pad_axis(x, -2, 0, (half if to_real else length) - size)
    if to_real:
        # Each bin stands for its mirror image too, unless it is its own.
        bins = b.positions(x.shape, -2)
        x = x * b.cast(1 + b.cast((bins > 0) & (2 * bins < length), bins.dtype), x.dtype)
    y = transform(b, x, length, half if onesided and not inverse else length, bool(inverse), 1 if to_real else 2)
    return b.move_axis(y / length if inverse else y, -2, axis)


def _check_parts(x: Tensor, allowed: tuple[int, ...]) -> None:
    if fixed(x.shape[-1], "the size of the signal's last axis") not in allowed:
        raise InvalidModelError(f"the size of the signal's last axis must be {' or '.join(map(str, allowed))}")


@translates("STFT", restrictions="As DFT.")
def stft(
    b: Builder,
    signal: Tensor,
    frame_step: Tensor,
    window: Tensor | None = None,
    frame_length: Tensor | None = None,
    *,
    onesided: int = 1,
) -> Tensor:
    signal = b.unsqueeze(signal, 2) if signal.rank == 2 else signal  # as PyTorch writes it
    _check_parts(signal, (1, 2))
    step = _positive(b, frame_step, "its frame step")
    if frame_length is not None and frame_length.node:  # checked before it can claim memory
        frame_length = b.guard(frame_length, frame_length > signal.shape[1], _TOO_SHORT)
    length = _positive(b, signal.shape[1] if frame_length is None else frame_length, "its frame length")
    if window is not None:
        if frame_length is not None:
            b.require(b.equal(b.from_dims(length), window.size), "its window is not as long as a frame")
        length = window.size
    frames = _frames(b, signal, length, step)
    if window is not None:
        frames = frames * b.reshape(window, (length, 1))
    return transform(b, frames, length, length // 2 + 1 if onesided else length)


def _frames(b: Builder, signal: Tensor, length: Dim, step: Dim) -> Tensor:
    batch, size, parts = signal.shape
    spare = dims.logical(size) - length
    b.require(b.from_dims(spare) >= 0, _TOO_SHORT)
    count = spare // step + 1
    # Whole blocks are much faster to gather than single samples.
    block = math.gcd(length, step) if isinstance(length, int) and isinstance(step, int) else 1
    blocks = b.reshape(b.narrow(signal, 1, 0, size // block * block), (batch, size // block, block * parts))
    index = b.unsqueeze(b.arange(count), 1) * (step // block) + b.arange(length // block)
    return b.reshape(b.take(blocks, index, 1), (batch, count, length, parts))


def _register_window(op_type: str, weights: tuple[float, ...]) -> None:
    @translates(op_type)
    def window(b: Builder, size: Dims, *, output_datatype: int = 1, periodic: int = 1) -> Tensor:
        (length,) = size
        angles = b.arange(b.extent(length), FLOAT64) * (2 * math.pi) / (length if periodic else length - 1)
        waves = [weight * b.unary("cos", angles * order) for order, weight in enumerate(weights)]
        return b.cast(sum(waves[1:], waves[0]), dtypes.from_onnx(output_datatype))


for _op_type, _weights in _COSINE_WEIGHTS.items():
    _register_window(_op_type, _weights)


@translates("MelWeightMatrix")
def mel_weight_matrix(
    b: Builder,
    bands: Tensor,
    dft_length: Tensor,
    rate: Tensor,
    lower: Tensor,
    upper: Tensor,
    *,
    output_datatype: int = 1,
) -> Tensor:
    count, length = _positive(b, bands, "its number of bands"), _positive(b, dft_length, "its DFT length")
    rate, lower, upper = (b.cast(b.reshape(x, ()), FLOAT64) for x in (rate, lower, upper))
    low, high = (b.unary("log1p", hertz / 700) for hertz in (lower, upper))  # the mel scale, but for a factor
    hertz = 700 * b.unary("expm1", low + b.arange(count + 2, FLOAT64) * ((high - low) / (count + 2)))
    edges = b.unary("floor", (length + 1) * hertz / rate)
    edges = b.guard(edges, ~((edges >= 0) & (edges <= length // 2)), "a band lies outside the spectrum")
    left, centre, right = (b.narrow(edges, 0, start, count) for start in range(3))
    bins = b.unsqueeze(b.arange(length // 2 + 1, FLOAT64), 1)
    slope = b.where(bins < centre, (bins - left) / (centre - left), (right - bins) / (right - centre))
    weights = b.where(b.equal(bins, centre), 1, b.where((bins > left) & (bins < right), slope, 0))
    return b.cast(weights, dtypes.from_onnx(output_datatype))
