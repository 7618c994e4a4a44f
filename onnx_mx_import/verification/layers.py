"""Compares the tensors inside a model, by converting it again with those tensors as its outputs."""

from __future__ import annotations

import bisect
import math
from collections.abc import Iterator, Sequence

import numpy as np

from onnx_mx_import.loading.ordering import reads
from onnx_mx_import.verification.dataflow import nodes_behind
from onnx_mx_import.verification.reference import Refusal, is_numeric
from onnx_mx_import.verification.report import Comparison
from onnx_mx_import.verification.trial import Subject, Trial
from op_translations.core.errors import Error, RunError

# Tensors are taken in groups of about this many bytes, since all of a vocoder's at once fill the memory.
_GROUP_BYTES = 2**28
_MAX_FAILED_GROUPS = 48


class Layers:
    def __init__(self, subject: Subject, trial: Trial) -> None:
        self._subject, self._trial = subject, trial
        self._outputs = [row.tensor for row in trial.run.outputs]
        self._nodes = nodes_behind(subject.model, self._outputs)
        self._failures = 0

    def each(self) -> Iterator[Comparison]:
        """Every node's results, in order, except the literal constants."""
        names = [name for node in self._nodes if node.op_type != "Constant" for name in node.outputs if name]
        # Sizes can jump from one group to the next, as where a decoder starts, so groups of small tensors are capped.
        start, count, most = 0, 64, max(256, len(names) // 16)
        while start < len(names):
            self._subject.progress(f"tensor {start + 1} of {len(names)}")
            group = names[start : start + count]
            rows, size = self._compare(group)
            yield from (rows[name] for name in group)
            start += count
            count = max(8, min(most, count * _GROUP_BYTES // (size or 1)))

    def first_by_cutting(self) -> Comparison | None:
        """Finds the shortest start of the graph that goes wrong.

        Making every tensor an output switches off the optimisations that span several nodes, and their faults too.
        """
        last_read = {name: index for index, node in enumerate(self._nodes) for name in reads(node)}
        last_read |= dict.fromkeys(self._outputs, len(self._nodes))

        def mismatch(end: int) -> Comparison | None:
            self._subject.progress(f"the first {end} of {len(self._nodes)} nodes")
            live = [name for node in self._nodes[:end] for name in node.outputs if last_read.get(name, -1) >= end]
            rows, _ = self._compare(live)
            return next((rows[name] for name in live if rows[name].status == "mismatch"), None)

        return mismatch(bisect.bisect_left(range(len(self._nodes)), True, key=lambda end: mismatch(end) is not None))

    def _compare(self, names: Sequence[str]) -> tuple[dict[str, Comparison], int]:
        """The comparisons, and the bytes that the tensors took."""
        subject, feed = self._subject, self._trial.feed
        rows = {name: subject.judge.skip(name, "random") for name in names}
        wanted = [name for name in names if self._trial.repeats or name not in subject.random]
        if not wanted:
            return rows, 0
        try:
            reference = subject.reference(wanted)
            expected = reference.run(feed)
            for name in wanted:
                if not is_numeric(expected[name]) or expected[name].size == 0:
                    rows[name] = subject.judge.skip(name, "empty, or not a tensor of numbers")
                    del expected[name]
            if not subject.random.isdisjoint(expected):  # the inputs silence the noise, but only from some node on
                again = reference.run(feed)
                expected = {name: a for name, a in expected.items() if np.array_equal(a, again[name], equal_nan=True)}
            actual = subject.run_cut(list(expected), feed) if expected else {}
        except (Error, Refusal) as error:
            return rows | self._after_failure(wanted, error), _GROUP_BYTES
        size = sum(array.nbytes for array in expected.values())
        return rows | subject.judge.compare(reference, feed, expected, actual), size

    def _after_failure(self, names: list[str], error: Exception) -> dict[str, Comparison]:
        """Halves the group, so that one tensor that cannot be an output does not hide the others."""
        self._failures += 1
        if len(names) > 1 and self._failures <= _MAX_FAILED_GROUPS:
            half = len(names) // 2
            return self._compare(names[:half])[0] | self._compare(names[half:])[0]
        judge, cause = self._subject.judge, str(error).partition("\n")[0]
        if len(names) == 1 and self._trial.stopped and isinstance(error, RunError):
            return {names[0]: judge.row(names[0], "mismatch", math.inf, cause)}
        return {name: judge.skip(name, f"not compared: {cause}") for name in names}
