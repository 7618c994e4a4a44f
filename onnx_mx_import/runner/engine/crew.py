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
from contextlib import contextmanager
from functools import partial
from typing import Any, TypeVar

from onnx_mx_import.mxnet_runtime import import_mxnet

from . import native
from .settings import split_processors, thread_count

Job = TypeVar("Job")
Result = TypeVar("Result")
# It yields the arrays that it needs next. Waiting for them itself would block the thread that is to compute them.
Task = Generator[Sequence[Any], None, Result]

# Each worker keeps its own weights and planned memory, so further cores join the workers as OpenMP threads.
MOST_WORKERS = 4
FIRST_DEVICE = 12  # clear of the contexts that programs use themselves


class Crew:
    def __init__(self, most: int = MOST_WORKERS) -> None:
        threads = 1 if _is_synchronous() else thread_count()
        count = min(threads, most)
        count -= count > 2 and threads % count > 0 and threads % (count - 1) == 0
        devices = range(FIRST_DEVICE, FIRST_DEVICE + count) if count > 1 else [0]
        self.contexts = [import_mxnet().cpu(device) for device in devices]
        self._threads = threads // count

    def on_each(self, work: Callable[[Any], Task[None]]) -> None:
        """Runs `work(context)` for all workers at once."""
        if _is_synchronous():
            deque(work(self.contexts[0]), 0)
            return

        # Left alone, Linux often wakes two workers on one core, and takes many milliseconds to part them.
        places = dict(zip(self.contexts, split_processors(len(self.contexts))))

        def task(ctx: Any) -> Task[None]:
            if ctx.device_id:
                native.set_threads(self._threads)  # each time, as a fork restarts MXNet's threads
                if places:
                    os.sched_setaffinity(0, places[ctx])
            yield from work(ctx)
            if ctx.device_id and self._threads > 1:
                native.end_team()

        futures: list[Future[None]] = [Future() for _ in self.contexts]
        for ctx, future in zip(self.contexts, futures):
            native.call_on(ctx, [], partial(_resume, ctx, task(ctx), future))
        try:
            wait(futures)
        except BaseException:  # Ctrl-C: no worker may go on writing into memory that the next call uses
            for future in futures:
                future.cancel()
            wait(futures)
            raise
        for future in futures:
            future.result()

    def share(self, jobs: Iterable[Job], work: Callable[[Any, Job], Task[None]]) -> None:
        """Runs `work(context, job)` for each job, on the next worker that is free."""
        queue = deque(jobs)

        def take_jobs(ctx: Any) -> Task[None]:
            while True:
                try:
                    job = queue.popleft()
                except IndexError:
                    return
                yield from work(ctx, job)

        self.on_each(take_jobs)


@contextmanager
def without_team() -> Iterator[None]:
    """MXNet's usual context computes on one thread meanwhile, so that no idle thread spins beside a crew."""

    def stop() -> None:
        native.end_team()
        native.set_threads(1)

    native.call_on(import_mxnet().cpu(), [], stop)
    try:
        yield
    finally:
        native.call_on(import_mxnet().cpu(), [], partial(native.set_threads, thread_count()))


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
