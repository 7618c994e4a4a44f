"""Draws a report: error by layer, and the waveforms and spectrograms of audio outputs."""

from __future__ import annotations

import os
import warnings
from typing import TYPE_CHECKING, Any

import numpy as np

from onnx_mx_import.text import printable
from op_translations.core.errors import UsageError

if TYPE_CHECKING:
    from onnx_mx_import.verification.report import Report

_COLOURS = {"pass": "tab:blue", "mismatch": "tab:red", "inconclusive": "tab:orange"}
_FLOOR, _CEILING = 1e-9, 1e2  # exact and incomparable tensors are drawn on these edges
_DECIBELS = 80
_MAX_WAVEFORMS = 3


def new_figure() -> Any:
    try:
        from matplotlib.figure import Figure
    except ImportError as error:
        raise UsageError("Plotting needs matplotlib. Install it with: pip install matplotlib") from error
    return Figure(layout="constrained")


def draw(report: Report, path: str | os.PathLike) -> None:
    waveforms = list(report.waveforms.items())[:_MAX_WAVEFORMS]
    figure = new_figure()
    figure.set_size_inches(12, 3.8 + 4.8 * len(waveforms))
    grid = figure.add_gridspec(1 + 2 * len(waveforms), 2, height_ratios=[3] + [2, 2] * len(waveforms))
    _draw_layers(figure.add_subplot(grid[0, :]), report)
    for index, (name, pair) in enumerate(waveforms):
        _draw_waveforms(figure.add_subplot(grid[1 + 2 * index, :]), name, *pair)
        _draw_spectrograms([figure.add_subplot(grid[2 + 2 * index, column]) for column in (0, 1)], *pair)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", "Glyph")  # a name in a script that the font lacks
            figure.savefig(path, dpi=110)
    except (OSError, ValueError) as error:
        raise UsageError(f"Cannot write the plot: {error}. Give a .png path in a writable folder.") from error


def _label(text: str) -> str:
    """Text from the model. Matplotlib would parse what stands between dollar signs as mathematics."""
    text = printable(text)
    return (text if len(text) <= 70 else f"...{text[-67:]}").replace("$", r"\$")


def _draw_layers(axes: Any, report: Report) -> None:
    rows = report.tensors or [row for run in report.runs[-1:] for row in run.outputs]
    for status, colour in _COLOURS.items():
        points = [
            (index, row.error) for index, row in enumerate(rows) if row.status == status and row.error is not None
        ]
        if points:
            places, errors = zip(*points)
            axes.scatter(places, np.clip(errors, _FLOOR, _CEILING), s=12, color=colour, label=status)
    axes.axhline(report.tolerance, color="grey", linestyle="--", linewidth=1, label="tolerance")
    title = f"Error by layer: {report.status}"
    if first := report.first_divergence:
        title += f"\nFirst divergence: {_label(first.tensor)} ({_label(first.operator)}), {_label(first.finding)}"
        for index in [index for index, row in enumerate(rows) if row.tensor == first.tensor]:
            axes.axvline(index, color=_COLOURS[first.status], linewidth=1)
    axes.set(title=title, xlabel="tensor, in the graph's order", ylabel="error / peak (exact at 1e-9)", yscale="log")
    axes.locator_params(axis="x", integer=True)
    axes.set_ylim(_FLOOR / 3, _CEILING * 3)
    axes.legend(loc="upper left", fontsize="small")


def _draw_waveforms(axes: Any, name: str, expected: np.ndarray, actual: np.ndarray) -> None:
    axes.plot(expected, linewidth=1.4, color="tab:blue", label="onnxruntime")
    axes.plot(actual, linewidth=0.5, color="tab:orange", label="MXNet")
    if len(expected) == len(actual):
        axes.plot(actual - expected, linewidth=0.5, color="black", label="difference")
    axes.set(title=f"Waveform of {_label(name)}", xlabel="sample", xlim=(0, max(len(expected), len(actual))))
    axes.legend(loc="upper right", fontsize="small", ncols=3)


def _draw_spectrograms(pair_of_axes: list[Any], expected: np.ndarray, actual: np.ndarray) -> None:
    size = 512 if min(len(expected), len(actual)) >= 8192 else 64
    levels = [_spectrogram(signal, size) for signal in (expected, actual)]
    top = levels[0].max()  # one scale for both, so that a wrong level shows
    for axes, title, signal, level in zip(pair_of_axes, ("onnxruntime", "MXNet"), (expected, actual), levels):
        image = axes.imshow(
            level - top, origin="lower", aspect="auto", vmin=-_DECIBELS, vmax=0, extent=(0, len(signal), 0, 0.5)
        )
        axes.set(title=title, xlabel="sample", ylabel="cycles / sample")
    pair_of_axes[-1].figure.colorbar(image, ax=pair_of_axes[-1], label="dB")


def _spectrogram(signal: np.ndarray, size: int) -> np.ndarray:
    finite = np.nan_to_num(signal.astype(np.float64), posinf=0, neginf=0)
    frames = np.lib.stride_tricks.sliding_window_view(finite, size)[:: size // 4]
    return 20 * np.log10(np.abs(np.fft.rfft(frames * np.hanning(size))).T + 1e-12)
