"""The process-wide MXNet settings that the engine wants. Any that the user has made stay as they are."""

from __future__ import annotations

import os
import sys
from functools import cache
from pathlib import Path

THREAD_SETTINGS = ("OMP_NUM_THREADS", "MXNET_OMP_MAX_THREADS")
# MXNet otherwise keeps a oneDNN primitive for every shape that it has ever seen.
MOST_PRIMITIVES = 512


def apply_settings() -> None:
    """MXNet reads the threads when it is imported, and the cache's size when it first computes."""
    os.environ.setdefault("MXNET_MKLDNN_CACHE_NUM", str(MOST_PRIMITIVES))
    if "mxnet" not in sys.modules and not any(name in os.environ for name in THREAD_SETTINGS):
        # MXNet takes half the processors, which is one for each core only with hyper-threading.
        os.environ["MXNET_OMP_MAX_THREADS"] = str(len(_cores()) or thread_count())


def thread_count() -> int:
    for name in THREAD_SETTINGS:
        if (setting := os.environ.get(name, "").partition(",")[0]).isdigit():
            return max(int(setting), 1)
    return max((os.cpu_count() or 1) // 2, 1)


def split_processors(parts: int) -> list[set[int]]:
    """The calling thread's processors in parts that share no core. Empty if that cannot be done."""
    cores = _cores()
    return [set().union(*cores[index::parts]) for index in range(parts)] if len(cores) >= parts else []


def _cores() -> list[set[int]]:
    """The calling thread's processors, by core. Empty where the system does not tell."""
    return _by_core(frozenset(os.sched_getaffinity(0))) if hasattr(os, "sched_getaffinity") else []


@cache
def _by_core(processors: frozenset[int]) -> list[set[int]]:
    cores: dict[str, set[int]] = {}
    try:
        for cpu in sorted(processors):
            siblings = Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
            cores.setdefault(siblings, set()).add(cpu)
    except OSError:
        return []
    return list(cores.values())
