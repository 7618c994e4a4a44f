"""Every way of running, on one and two threads. A child process does the work, as a miscompiled graph may crash."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KINDS = [("random_nets", "stack", 20), ("random_nets", "mesh", 60)]
KINDS += [("random_layouts", "values", 40), ("random_layouts", "gradients", 30)]


@pytest.mark.parametrize("threads, instructions", [(1, "ALL"), (2, "ALL"), (2, "AVX2")])
@pytest.mark.parametrize("module, kind, count", KINDS)
def test_random_graphs_match_onnxruntime(module, kind, count, threads, instructions):
    """oneDNN has other layouts without AVX-512."""
    seeds = [str(count * (threads - 1)), str(count * threads)]
    run = subprocess.run(
        [sys.executable, "-m", f"tests.passes.{module}", kind, *seeds],
        cwd=Path(__file__).parents[2],
        env=os.environ
        | {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "passive", "DNNL_MAX_CPU_ISA": instructions},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, f"{run.stdout.splitlines()[-1:]}\n{run.stderr[-3000:]}"
