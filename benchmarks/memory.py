"""What a stream of new lengths adds to a process that has already seen the longest."""

from __future__ import annotations

import time
from collections.abc import Iterable

from . import runtimes
from .speed import NEW_LENGTHS
from .subjects import Subject
from .tables import table
from .worker import Worker

LONGEST, LENGTHS = 400, 200


def report(subjects: Iterable[Subject], budget: float) -> str:
    """Each runtime stops after `budget` seconds, so a slow model sees fewer lengths."""
    rows = []
    for subject in subjects:
        row = [subject.name]
        for runtime in runtimes.load, runtimes.symbol_block:
            with Worker(runtime, subject.path, rests=False) as worker:
                calls = [worker.call(subject.inputs(1, LONGEST))]
                end = time.monotonic() + budget
                calls += [worker.call(subject.inputs(1, n)) for n in NEW_LENGTHS[:LENGTHS] if time.monotonic() < end]
            added = max(call.resident_mb for call in calls) - calls[0].resident_mb
            row += [str(len(calls) - 1), f"{added:.0f}", f"{calls[-1].peak_mb:.0f}"]
        rows.append(row)
    header = [f"{name}: {column}" for name in ("load()", "SymbolBlock") for column in ("lengths", "added", "peak")]
    return f"Memory in MB, after a call of {LONGEST} frames:\n\n" + table(["Model", *header], rows)
