"""Fits a body that was converted for bfloat16 to the processor."""

from __future__ import annotations

from collections.abc import Sequence
from functools import cache
from pathlib import Path

from ..graph import Entry, redirect
from .rows import convolutions_use_rows


@cache
def has_bfloat16() -> bool:
    try:
        # oneDNN may have been told to do without AVX-512.
        return "avx512_bf16" in Path("/proc/cpuinfo").read_text().split() and convolutions_use_rows()
    except OSError:
        return False


def settle_casts(outputs: Sequence[Entry]) -> list[Entry]:
    """Drops every cast where the processor has no bfloat16. Gives the outputs."""
    return redirect(outputs, lambda x: x.source.inputs[0] if x.source.op == "amp_cast" and not has_bfloat16() else x)
