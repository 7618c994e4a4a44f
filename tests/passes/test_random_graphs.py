"""Every way of running, on one and two threads. A child process does the work, as a miscompiled graph may crash."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

KINDS = [("random_nets", "stack", 20), ("random_nets", "mesh", 60)]
KINDS += [("random_layouts", "values", 40), ("random_layouts", "gradients", 30)]


@pytest.mark.parametrize("threads", [1, 2])
@pytest.mark.parametrize("module, kind, count", KINDS)
def test_random_graphs_match_onnxruntime(module, kind, count, threads):
    seeds = [str(count * (threads - 1)), str(count * threads)]
    run = subprocess.run(
        [sys.executable, "-m", f"tests.passes.{module}", kind, *seeds],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OMP_NUM_THREADS": str(threads), "OMP_WAIT_POLICY": "passive"},
        capture_output=True,
        text=True,
        timeout=600,
    )
    assert run.returncode == 0, f"{run.stdout.splitlines()[-1:]}\n{run.stderr[-3000:]}"
