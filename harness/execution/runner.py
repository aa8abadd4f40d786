"""The one runner: maps a function over a lazy stream of tasks in worker processes."""

import os
import sys
import time
from collections.abc import Callable, Generator, Iterable
from dataclasses import dataclass
from multiprocessing.connection import wait
from typing import Any, TypeVar

from harness.model.errors import IncompleteError, UsageError
from r_bridge.choice import ONE_THREAD
from r_bridge.errors import RSetupError
from r_bridge.process import Child, ChildDied, connect_to_parent

Task = TypeVar("Task")
Result = TypeVar("Result")

FATAL = (RSetupError, UsageError, IncompleteError)  # every other task would meet these too, so they end the run


@dataclass(frozen=True)
class TaskFailure:
    """Stands for the result of a task that raised, hung or crashed its worker."""

    message: str


class Worker:
    """A Python process that runs one call at a time. It starts on demand, and again after a hang or a crash."""

    def __init__(self) -> None:
        self.child: Child | None = None

    def submit(self, function: Callable[[Any], Any], task: Any) -> None:
        if self.child and self.child.has_ended():  # while idle
            self.stop()
        if self.child is None:
            environment = os.environ | ONE_THREAD | {"PYTHONPATH": os.pathsep.join(sys.path)}
            self.child = Child([sys.executable, "-P", "-c", f"from {__name__} import serve; serve()"], environment)
        try:
            self.child.send((function, task))
        except ChildDied as error:
            raise IncompleteError(f"A worker could not start: {error}") from None

    def result(self, time_limit: float | None) -> Any:
        assert self.child
        try:
            result = self.child.receive(time_limit)
        except (TimeoutError, ChildDied) as error:
            self.stop()
            return TaskFailure(str(error))
        if isinstance(result, FATAL):
            raise result
        return result

    def stop(self) -> None:
        child, self.child = self.child, None
        if child:
            child.stop()


def available_cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_tasks(
    function: Callable[[Task], Result],
    tasks: Iterable[Task],
    *,
    workers: int | None = None,
    time_limit: float | None = None,
) -> Generator[tuple[Task, Result | TaskFailure], None, None]:
    """Yield each task with its result, as they finish. Closing the generator ends the workers at once.

    `function` must be importable, or a partial of such a function. A task gets its worker's R from `r_bridge.session`.
    """
    pool = [Worker() for _ in range(workers or available_cores())]
    waiting = iter(tasks)
    running: dict[Any, tuple[Worker, Task, float]] = {}  # by connection; the last is when the task started

    def feed(worker: Worker) -> None:
        for task in waiting:
            worker.submit(function, task)
            assert worker.child
            running[worker.child.connection] = worker, task, time.monotonic()
            return
        worker.stop()

    try:
        for worker in pool:
            feed(worker)
        while running:
            oldest = next(iter(running))
            patience = None if time_limit is None else max(0, running[oldest][2] + time_limit - time.monotonic())
            ready = wait(list(running), patience)
            overdue = [oldest] if oldest not in ready and (not ready or patience == 0) else []
            for connection in (*ready, *overdue):
                worker, task, _ = running.pop(connection)
                if connection in overdue:
                    worker.stop()
                    result = TaskFailure(f"no answer within {time_limit:g} s")
                else:
                    result = worker.result(None)
                feed(worker)
                yield task, result
    finally:
        for worker in pool:
            worker.stop()


def limit_threads() -> None:
    """One thread for BLAS and for the estimators: the workers already fill the cores."""
    from threadpoolctl import threadpool_limits

    import py_estimators

    py_estimators.set_threads(1)
    threadpool_limits(1)


def serve() -> None:
    """A worker's whole life."""
    parent = connect_to_parent()
    limit_threads()
    while True:
        try:
            function, task = parent.recv()
            parent.send(function(task))
        except FATAL as error:
            parent.send(error)
        except Exception as error:
            parent.send(TaskFailure(f"{type(error).__name__}: {error}"))
