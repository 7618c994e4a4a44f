"""Time and memory of converting in a fresh process, beside what opening the model in onnxruntime takes."""

from __future__ import annotations

import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import onnx
from onnx import helper

from onnx_mx_import.checkpoint import checkpoint_paths

from .subjects import Subject
from .tables import table

CONVERT = "import sys, onnx_mx_import; onnx_mx_import.convert(sys.argv[1], optimize={}).save(sys.argv[1][:-5])"
OPEN = "import sys, onnxruntime; onnxruntime.InferenceSession(sys.argv[1])"
PRINT_PEAK = "; print(next(line for line in open('/proc/self/status') if 'VmHWM' in line).split()[1])"
CHAINS = (10_000, 100_000)


def convert(path: Path, optimize: bool = True) -> tuple[float, float]:
    """Writes the checkpoint beside the model. Gives seconds and peak MB."""
    return _run(CONVERT.format(optimize), path)


def report(subjects: Iterable[Subject], folder: Path) -> str:
    rows = []
    for subject in subjects:
        seconds, peak = convert(subject.path)
        weights = checkpoint_paths(subject.prefix)[1].stat().st_size / 2**20
        allowed = 0.5 + 3 * _run(OPEN, subject.path)[0], 200 + 2.5 * weights
        rows.append([subject.name, seconds, allowed[0], f"{peak:.0f}", f"{allowed[1]:.0f}"])
    for count in CHAINS:
        seconds, peak = convert(_chain(count, folder))
        rows.append([f"a chain of {count:,} nodes", seconds, None, f"{peak:.0f}", None])
    return "Converting:\n\n" + table(["Model", "Seconds", "Goal", "Peak, MB", "Goal"], rows)


def _run(program: str, path: Path) -> tuple[float, float]:
    start = time.perf_counter()
    run = subprocess.run([sys.executable, "-c", program + PRINT_PEAK, str(path)], capture_output=True, check=True)
    return time.perf_counter() - start, int(run.stdout) / 1024


def _chain(count: int, folder: Path) -> Path:
    operators = ("Add", "Tanh", "Mul", "Relu")
    nodes = [
        helper.make_node(operators[i % 4], [f"t{i}"] if i % 2 else [f"t{i}", "t0"], [f"t{i + 1}"]) for i in range(count)
    ]
    first, last = (helper.make_tensor_value_info(f"t{i}", onnx.TensorProto.FLOAT, ["batch", 64]) for i in (0, count))
    graph = helper.make_graph(nodes, "chain", [first], [last])
    path = folder / f"chain{count}.onnx"
    onnx.save(helper.make_model(graph, opset_imports=[helper.make_opsetid("", 17)], ir_version=8), path)
    return path
