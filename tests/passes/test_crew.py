"""The workers that share a vocoder's windows, in the processes that users really have."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

SET_UP = """
import os, signal, sys, threading, time
import onnx_mx_import
from tests.passes.test_windows import vocoder
from tests.support import assert_close, run_onnxruntime

net, model = vocoder("reflect")
runner = onnx_mx_import.load(onnx_mx_import.convert(model))
feeds = [net.feed(batch=2, time=time) for time in (900, 333, 20)]
expected = [run_onnxruntime(model, feed) for feed in feeds]

def check():
    results = [runner.run(feed) for feed in feeds]  # a later run must leave the earlier results alone
    for result, right in zip(results, expected):
        assert_close(result, right)

def keep_running():
    while True:
        runner.run(feeds[0])
"""
FORK = """
check()
threading.Thread(target=keep_running, daemon=True).start()
for _ in range(3):
    time.sleep(0.02)
    if not (child := os.fork()):
        check()
        os._exit(0)
    assert os.waitpid(child, 0)[1] == 0
    check()
"""
INTERRUPT = """
signal.signal(signal.SIGALRM, signal.default_int_handler)
for delay in range(1, 30):
    try:
        signal.setitimer(signal.ITIMER_REAL, delay / 1000)
        keep_running()
    except KeyboardInterrupt:
        pass
    if not delay % 10:
        check()
"""
THREADS = """
from concurrent.futures import ThreadPoolExecutor
for _ in range(3):
    with ThreadPoolExecutor(3) as pool:
        for future in [pool.submit(check) for _ in range(3)]:
            future.result()
"""
OWN_PROCESSORS = """
before = os.sched_getaffinity(0)
check()
assert os.sched_getaffinity(0) == before
"""
PROFILER = """
import mxnet as mx
mx.profiler.set_config(filename=os.devnull, profile_all=True, aggregate_stats=True)
mx.profiler.set_state("run")
check()
mx.profiler.set_state("stop")
assert "conv" in mx.profiler.dumps().lower()
"""
CASES = {
    "a fork or an exit during a run": (FORK, {}),
    "ctrl-c": (INTERRUPT, {}),
    "threads that come and go": (THREADS, {}),
    "the caller keeps its processors": (OWN_PROCESSORS, {}),
    "MXNet's profiler": (PROFILER, {}),
    "more threads than workers": ("check()", {"OMP_NUM_THREADS": "6"}),
    "a synchronous engine": ("check()", {"MXNET_ENGINE_TYPE": "NaiveEngine"}),
    "several threads for each context": ("check()", {"MXNET_CPU_WORKER_NTHREADS": "2"}),
}


@pytest.mark.parametrize("case", CASES)
def test_results_stay_right(case):
    program, settings = CASES[case]
    run = subprocess.run(
        [sys.executable, "-c", SET_UP + program],
        cwd=Path(__file__).parents[2],
        env=os.environ | {"OMP_NUM_THREADS": "2", "OMP_WAIT_POLICY": "passive"} | settings,
        capture_output=True,
        text=True,
        timeout=120,
    )
    assert run.returncode == 0, run.stderr[-3000:]
