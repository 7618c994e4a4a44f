"""Keeps the cores busy with whole windows, where MXNet would share each operator among them.

Threads that share an operator meet at a barrier after it and pass the data between their caches, which narrow layers
cannot afford. MXNet computes on one thread for each CPU context, so a worker here is a context. Between two programs
that thread itself runs the Python code that feeds it: handing over to another would let its core fall asleep.
"""

from __future__ import annotations

import os
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, wait
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any, TypeVar

from onnx_mx_import.mxnet_runtime import import_mxnet

from . import native
from .settings import split_processors, thread_count

Result = TypeVar("Result")
# It yields the arrays that it needs next. Waiting for them itself would block the thread that is to compute them.
Task = Generator[Sequence[Any], None, Result]
Job = Callable[[Any], Task[None]]  # takes the worker's context

# Each worker keeps its own weights and planned memory, so further cores join the workers as OpenMP threads.
MOST_WORKERS = 4
# Programs use the first contexts themselves, and MXNet's profiler aborts on any after this one.
LAST_DEVICE = (os.cpu_count() or 1) + 1


class Crew:
    """A crew of one is MXNet as it usually runs: `cpu(0)`, with all the threads."""

    def __init__(self, most: int = MOST_WORKERS) -> None:
        has_one_thread_each = not _is_synchronous() and os.environ.get("MXNET_CPU_WORKER_NTHREADS", "1") == "1"
        threads = thread_count() if has_one_thread_each else 1
        counts = range(min(threads, most, LAST_DEVICE), 1, -1)
        count = max(counts, key=lambda count: threads // count * count, default=1)  # leaves the fewest threads over
        devices = range(LAST_DEVICE, LAST_DEVICE - count, -1) if count > 1 else [0]
        self.contexts = [import_mxnet().cpu(device) for device in devices]
        self._threads = threads // count

    @contextmanager
    def at_work(self) -> Iterator[None]:
        """Gives each worker its threads and its cores. That is done each time, as a fork restarts MXNet's threads."""
        if len(self.contexts) == 1:
            yield
            return
        places = split_processors(len(self.contexts)) or [set()] * len(self.contexts)
        futures = [_start(import_mxnet().cpu(), _end_team())]
        futures += [_start(ctx, _settle_in(self._threads, place)) for ctx, place in zip(self.contexts, places)]
        try:
            yield
        finally:
            _finish(futures + [_start(ctx, _end_team()) for ctx in self.contexts if self._threads > 1])

    def on_each(self, job: Job) -> None:
        """Has all workers do the same job at once."""
        if _is_synchronous():
            deque(job(self.contexts[0]), 0)
        else:
            _finish([_start(ctx, job(ctx)) for ctx in self.contexts])

    def share(self, jobs: Iterable[Job]) -> None:
        """Each job goes to the next worker that is free."""
        queue = deque(jobs)

        def take_jobs(ctx: Any) -> Task[None]:
            while True:
                try:
                    job = queue.popleft()
                except IndexError:
                    return
                yield from job(ctx)

        self.on_each(take_jobs)


def _settle_in(threads: int, processors: set[int]) -> Task[None]:
    native.set_threads(threads)
    # Left alone, Linux often wakes two workers on one core, and takes many milliseconds to part them.
    if processors:
        with suppress(OSError):
            os.sched_setaffinity(0, processors)
    yield from ()


def _end_team() -> Task[None]:
    native.end_team()
    yield from ()


def _start(ctx: Any, task: Task[None]) -> Future[None]:
    future: Future[None] = Future()
    native.call_on(ctx, [], partial(_resume, ctx, task, future))
    return future


def _finish(futures: list[Future[None]]) -> None:
    try:
        wait(futures)
    except BaseException:  # Ctrl-C: no worker may go on writing into memory that the next call uses
        for future in futures:
            future.cancel()
        wait(futures)
        raise
    for future in futures:
        future.result()


def _resume(ctx: Any, task: Task[None], future: Future[None]) -> None:
    failure = None
    try:
        if not future.cancelled():
            return native.call_on(ctx, next(task), partial(_resume, ctx, task, future))
    except StopIteration:
        pass
    except BaseException as error:
        failure = error
    if future.set_running_or_notify_cancel():
        future.set_exception(failure) if failure else future.set_result(None)


def _is_synchronous() -> bool:
    return os.environ.get("MXNET_ENGINE_TYPE") == "NaiveEngine"
