"""What a verification found."""

from __future__ import annotations

import math
import os
from dataclasses import asdict, dataclass, field
from typing import Any, Literal

import numpy as np

from onnx_mx_import.text import printable, shape_text, table

Status = Literal["pass", "mismatch", "inconclusive"]


@dataclass(frozen=True)
class Comparison:
    """One tensor, in MXNet and in onnxruntime."""

    tensor: str
    node: str  # the name of the node that makes it; empty for an unnamed node, an input or an initializer
    operator: str
    status: Status
    # The largest difference, as a share of onnxruntime's peak. Infinite where no number describes it, None if the
    # tensor was not compared; `detail` then says why.
    error: float | None
    detail: str = ""

    @property
    def finding(self) -> str:
        number = f"{self.error:.1e} of peak" if self.error is not None and math.isfinite(self.error) else ""
        return "exact" if self.error == 0 else "; ".join(filter(None, [number, self.detail]))


@dataclass(frozen=True)
class Run:
    """The model's outputs on one set of inputs."""

    input_shapes: dict[str, tuple[int, ...]]
    outputs: list[Comparison]


@dataclass
class Report:
    """True only for a pass, so that `assert verify(model)` means what it says."""

    status: Status
    reason: str
    tolerance: float
    runs: list[Run] = field(default_factory=list)
    first_divergence: Comparison | None = None
    tensors: list[Comparison] = field(default_factory=list)  # in the graph's order, when asked for
    notes: list[str] = field(default_factory=list)
    # For each audio output, the first waveform of the last run: onnxruntime's, then MXNet's.
    waveforms: dict[str, tuple[np.ndarray, np.ndarray]] = field(default_factory=dict, repr=False)

    @property
    def passed(self) -> bool:
        return self.status == "pass"

    def __bool__(self) -> bool:
        return self.passed

    def __str__(self) -> str:
        return "\n".join(self.lines())

    def lines(self, tensors: bool = True) -> list[str]:
        lines = [printable(f"Verification: {self.status.upper()}. {self.reason}")]
        if first := self.first_divergence:
            lines.append("First tensor that diverges:")
            facts = {"tensor": first.tensor, "node": first.node, "operator": first.operator, "error": first.finding}
            lines += table([fact for fact in facts.items() if fact[1]])
        for number, run in enumerate(self.runs, 1):
            shapes = [f"{name} {shape_text(shape)}" for name, shape in run.input_shapes.items()]
            lines.append(printable(f"Run {number}: {', '.join(shapes) or 'no inputs'}"))
            lines += table([(row.tensor, row.status, row.finding) for row in run.outputs])
        if tensors and self.tensors:
            lines.append("Tensors:")
            lines += table([(row.tensor, row.operator, row.status, row.finding) for row in self.tensors])
        return lines + [printable(f"Note: {note}") for note in self.notes]

    def to_dict(self) -> dict[str, Any]:
        """The report as strict JSON data, where an infinite error is None."""

        def row(comparison: Comparison) -> dict[str, Any]:
            return asdict(comparison) | ({"error": None} if comparison.error == math.inf else {})

        return {
            "status": self.status,
            "reason": self.reason,
            "tolerance": self.tolerance,
            "runs": [{"input_shapes": run.input_shapes, "outputs": list(map(row, run.outputs))} for run in self.runs],
            "first_divergence": self.first_divergence and row(self.first_divergence),
            "tensors": list(map(row, self.tensors)),
            "notes": self.notes,
        }

    def plot(self, path: str | os.PathLike) -> None:
        """Draws error by layer, from a report made with `tensors=True`, and each audio output. Needs matplotlib."""
        from onnx_mx_import.verification.plot import draw

        draw(self, path)
