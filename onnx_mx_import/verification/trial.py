"""Runs the checkpoint and the ONNX model on one set of inputs."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from onnx_mx_import import api
from onnx_mx_import.loading import Model
from onnx_mx_import.loading.file import ModelFile
from onnx_mx_import.runner import Runner
from onnx_mx_import.verification.audio import waveform
from onnx_mx_import.verification.dataflow import random_tensors
from onnx_mx_import.verification.judging import Judge, Tolerance
from onnx_mx_import.verification.reference import Feed, Reference
from onnx_mx_import.verification.report import Run
from op_translations.core.errors import RunError


class Subject:
    """The model under test, which either side can run up to any tensor."""

    def __init__(
        self,
        file: ModelFile,
        model: Model,
        options: Mapping[str, Any],
        tolerance: Tolerance,
        progress: Callable[[str], object],
    ) -> None:
        self._file, self._options = file, options
        self.model, self.progress = model, progress
        self.random = random_tensors(model)
        self.judge = Judge(model, tolerance)

    def reference(self, outputs: Sequence[str]) -> Reference:
        return Reference(self._file, self.model, outputs)

    def run_cut(self, outputs: Sequence[str], feed: Feed) -> dict[str, np.ndarray]:
        runner = api.load(api.convert(self.model, **{**self._options, "outputs": outputs}))
        return dict(zip(outputs, runner.run(feed)))


@dataclass(frozen=True)
class Trial:
    feed: Feed
    run: Run
    repeats: bool  # onnxruntime gives the same outputs each time
    stopped: bool = False  # MXNet raised an error
    blank: bool = False  # onnxruntime's outputs hold no finite number
    waveforms: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict)

    def has(self, status: str) -> bool:
        return any(row.status == status for row in self.run.outputs)


def try_inputs(subject: Subject, reference: Reference, runner: Runner, feed: Feed) -> Trial:
    judge, ports = subject.judge, runner.signature.outputs
    shapes = {name: array.shape for name, array in feed.items()}
    expected = reference.run(feed)
    repeats = _repeats(reference, feed, {name: expected[name] for name in expected if name in subject.random})
    try:
        results = runner.run(feed)
    except RunError as error:
        failures = [judge.row(port.name, "mismatch", math.inf, str(error).partition("\n")[0]) for port in ports]
        return Trial(feed, Run(shapes, failures), repeats, stopped=True)

    rows, waveforms = [], {}
    for port, actual in zip(ports, results, strict=True):
        name = port.name
        if repeats or name not in subject.random:
            rows.append(judge.compare(reference, feed, {name: expected[name]}, {name: actual})[name])
        else:
            rows.append(judge.skip(name, "random"))
        one, other = waveform(port, expected[name]), waveform(port, actual)
        if one is not None and other is not None:
            waveforms[name] = one, other
    blank = not any(np.isfinite(array).any() for array in expected.values())
    return Trial(feed, Run(shapes, rows), repeats, blank=blank, waveforms=waveforms)


def _repeats(reference: Reference, feed: Feed, suspects: Mapping[str, np.ndarray]) -> bool:
    """Inputs may switch the noise off. A few random values can repeat by chance, so they get more tries."""
    tries = 1 if all(np.unique(array).size > 100 for array in suspects.values()) else 30
    for _ in range(tries if suspects else 0):
        again = reference.run(feed)
        if not all(np.array_equal(array, again[name], equal_nan=True) for name, array in suspects.items()):
            return False
    return True
