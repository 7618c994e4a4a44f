"""A runtime in a process of its own, so that its threads and memory are its own too."""

from __future__ import annotations

import multiprocessing
import time
from collections.abc import Callable
from dataclasses import dataclass
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np

from .runtimes import Run
from .subjects import Feed

MEMORY_CAP_MB = 8000


@dataclass(frozen=True)
class Call:
    seconds: float
    resident_mb: float
    peak_mb: float
    output: np.ndarray | None


class Worker:
    def __init__(self, runtime: Callable[[Path], Run], path: Path, rests: bool = True) -> None:
        """`rests` waits after each call until the threads stop spinning, which would slow the next runtime."""
        context = multiprocessing.get_context("spawn")
        self._pipe, theirs = context.Pipe()
        self._process = context.Process(target=_serve, args=(runtime, path, rests, theirs), daemon=True)
        self._process.start()
        theirs.close()

    def __enter__(self) -> Worker:
        self._pipe.recv()
        return self

    def __exit__(self, *_: object) -> None:
        self._process.kill()
        self._process.join()

    def call(self, feed: Feed, with_output: bool = False) -> Call:
        self._pipe.send((feed, with_output))
        return self._pipe.recv()


def memory_mb(field: str) -> float:
    """VmRSS or VmHWM of this process."""
    fields = dict(line.split(":", 1) for line in Path("/proc/self/status").read_text().splitlines())
    return int(fields[field].split()[0]) / 1024


def _wait_until_idle() -> None:
    for _ in range(100):
        before = time.process_time()
        time.sleep(0.01)
        if time.process_time() - before < 0.002:
            return


def _serve(runtime: Callable[[Path], Run], path: Path, rests: bool, pipe: Connection) -> None:
    run = runtime(path)
    pipe.send(None)
    while memory_mb("VmRSS") < MEMORY_CAP_MB:
        feed, with_output = pipe.recv()
        start = time.perf_counter()
        output = run(feed)
        seconds = time.perf_counter() - start
        kept = output if with_output else None
        del output
        if rests:
            _wait_until_idle()
        pipe.send(Call(seconds, memory_mb("VmRSS"), memory_mb("VmHWM"), kept))
    raise MemoryError(f"{runtime.__name__} holds over {MEMORY_CAP_MB} MB")
