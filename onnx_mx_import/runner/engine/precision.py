"""Fits a body that was converted for bfloat16 to the processor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path
from typing import Any

from .graph import Entry, redirect


@cache
def has_bfloat16() -> bool:
    try:
        return "avx512_bf16" in Path("/proc/cpuinfo").read_text().split()
    except OSError:
        return False


def settle_casts(mx: Any, outputs: Sequence[Entry], weights: dict[Entry, Any]) -> list[Entry]:
    """Casts the weights once, or drops every cast where the processor has no bfloat16. Gives the outputs."""

    def settled(entry: Entry) -> Entry:
        cast = entry.source
        if cast.op == "amp_cast" and not has_bfloat16():
            return cast.inputs[0]
        if cast.op == "amp_cast" and cast.inputs[0] in weights:
            weights[entry] = mx.nd.amp_cast(weights[cast.inputs[0]], dtype=cast.attrs["dtype"])
            cast.op, cast.attrs, cast.inputs = "null", {}, []
        return entry

    return redirect(outputs, settled)
