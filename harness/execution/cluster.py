"""The same tasks on a Dask cluster."""

import logging
from collections.abc import Callable, Generator, Iterable
from functools import partial
from itertools import islice
from typing import Any, TypeVar

from harness.execution.runner import limit_threads
from harness.model.errors import IncompleteError, UsageError

Task = TypeVar("Task")
Result = TypeVar("Result")

CONNECT_SECONDS = 15


def _admit_worker(other_versions: Callable[[], str]) -> None:
    from distributed import get_worker

    limit_threads()
    if differing := other_versions():
        raise UsageError(
            f"The Dask worker {get_worker().address} is refused, because its versions differ ({differing}). "
            "Give it the versions of this machine or stop it, then run the same command to go on."
        )


def _on_worker(admit: Callable[[], None], function: Callable[[Task], Result], task: Task) -> Result:
    admit()  # with every task, since workers may join at any time
    return function(task)


def run_on_cluster(
    function: Callable[[Task], Result], tasks: Iterable[Task], *, scheduler: str, other_versions: Callable[[], str]
) -> Generator[tuple[Task, Result], None, None]:
    """Yield each task with its result as it finishes. Dask gives the tasks of a lost worker to another.

    `other_versions` runs on each worker, and says which of its versions are not the right ones.
    """
    try:
        from distributed import Client, KilledWorker, as_completed
        from distributed.client import FutureCancelledError
        from distributed.comm import get_address_host_port
    except ImportError:
        raise UsageError("--scheduler needs Dask: in the project's folder, pip install '.[dask]'") from None
    admit = partial(_admit_worker, other_versions)
    logging.getLogger("distributed.client").setLevel(logging.CRITICAL)  # it logs tracebacks of what is reported below
    try:
        get_address_host_port(scheduler)  # a client that is given a malformed address hangs on closing
        client = Client(scheduler, timeout=CONNECT_SECONDS, set_as_default=False)
    except (ValueError, NotImplementedError) as error:
        raise UsageError(f"--scheduler needs an address such as tcp://HOST:8786, not {scheduler!r}: {error}") from None
    except OSError:
        raise IncompleteError(f"No Dask scheduler answers at {scheduler}. Start one with `dask scheduler`.") from None
    waiting = iter(tasks)
    running: dict[Any, Task] = {}
    with client:
        finished = as_completed(loop=client.loop)

        def top_up() -> None:
            room = 2 * max(1, sum(client.nthreads().values())) - len(running)
            for task in islice(waiting, max(0, room)):
                future = client.submit(partial(_on_worker, admit, function, task), pure=False)
                running[future] = task
                finished.add(future)

        try:
            present = client.nthreads()
            client.gather([client.submit(admit, workers=w, allow_other_workers=True, pure=False) for w in present])
            top_up()
            for future in finished:
                yield running.pop(future), future.result()
                top_up()
        except (KilledWorker, FutureCancelledError, OSError) as error:
            raise IncompleteError(
                f"The Dask cluster failed: {error}\nWhat was saved is safe; run the same command to go on."
            ) from None
