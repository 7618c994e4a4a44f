"""Measures speed, memory and conversion beside onnxruntime and PyTorch, on Linux. Prints Markdown."""

from __future__ import annotations

import argparse
import os
import platform
from pathlib import Path

from onnx_mx_import.runner.engine.loops.precision import has_bfloat16

from . import conversion, memory, runtimes, speed
from .subjects import OTHERS, VOCODERS, default_folder, prepare
from .worker import Worker

SECTIONS = ("conversion", "speed", "memory")


def main() -> None:
    parser = argparse.ArgumentParser("python -m benchmarks", description=__doc__)
    parser.add_argument("--models", nargs="+", choices=VOCODERS + OTHERS, default=VOCODERS + OTHERS)
    parser.add_argument("--sections", nargs="+", choices=SECTIONS, default=SECTIONS)
    parser.add_argument("--threads", type=int, default=len(os.sched_getaffinity(0)), help="for every runtime")
    parser.add_argument("--seconds", type=float, default=8, help="about how long each measurement goes on")
    parser.add_argument("--folder", type=Path, default=default_folder(), help="keeps the exported models")
    parser.add_argument("--no-optimize", action="store_true", help="leaves the passes out, to show their gain")
    options = parser.parse_args()
    os.environ |= {"OMP_NUM_THREADS": str(options.threads), "PYTHONWARNINGS": "ignore"}
    options.folder.mkdir(parents=True, exist_ok=True)
    subjects = [prepare(name, options.folder) for name in options.models]
    print(f"{platform.machine()}, {options.threads} threads\n", flush=True)

    if "conversion" in options.sections:
        print(conversion.report(subjects, options.folder), "\n", flush=True)
    if "conversion" not in options.sections or options.no_optimize:
        for subject in subjects:
            conversion.convert(subject.path, optimize=not options.no_optimize)
    if "speed" in options.sections:
        with Worker(runtimes.convolution_rate, options.folder) as worker:
            limit = float(worker.call({}, with_output=True).output or 0)
        print(f"The limit, MXNet's best convolution: {limit:.0f} GFLOP/s\n")
        for group in VOCODERS, OTHERS:
            results = {
                x.name: speed.measure(x, options.seconds, bfloat16=x.name == "hifigan_v1" and has_bfloat16())
                for x in subjects
                if x.name in group
            }
            if results:
                print(speed.report(results, limit), "\n", flush=True)
    if "memory" in options.sections:
        print(memory.report([x for x in subjects if x.has_length], options.seconds))


if __name__ == "__main__":
    main()
