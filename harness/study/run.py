"""Running what a checkpoint still lacks, on this machine or on a cluster."""

import heapq
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing
from functools import partial

import numpy as np

from harness.execution.cluster import run_on_cluster
from harness.execution.progress import track
from harness.execution.runner import TaskFailure, run_tasks
from harness.methods import all_methods
from harness.model.errors import IncompleteError, UsageError
from harness.model.method import Gives
from harness.study.batches import Job, Task, run_batch
from harness.study.checkpoint import Checkpoint
from harness.study.records import SCORE_TOLERANCE, SIDES, Batch
from harness.study.scenarios import Scenario, scenarios_of
from harness.study.scores import Target
from harness.study.spec import Study, did_you_mean
from harness.study.versions import OF_R, changes, changes_here, software_versions
from py_estimators import InputError
from r_bridge import RChoice

# A batch holds about this many values: enough to hide the cost of a task, and at most a few seconds' work to lose.
BATCH_VALUES = 450_000
BATCH_VALUES_WITH_R = 45_000
MAX_BATCH = 200
_NOT_OPTIONS = {"seed", "start", "subset"}  # these belong to one data set


def check_estimators(study: Study) -> None:
    """Refuse unknown methods and options, and try each estimator once on clean data of the smallest size."""
    methods = {name: method for name, method in all_methods().items() if method.gives is Gives.SCATTER}
    p = study.correlation.p
    n = min(min(study.sizes_of(scenario)) for scenario in study.scenarios)
    data = np.random.default_rng(0).standard_normal((min(n, 100 + 5 * p), p))
    for number, estimator in enumerate(study.estimators, 1):
        key = f"The study cannot be used:\n  estimators[{number}]"
        if estimator.method not in methods:
            raise UsageError(f"{key}.method: unknown method; {did_you_mean(estimator.method, methods)}")
        method = methods[estimator.method]
        known = set(method.parameters) - _NOT_OPTIONS
        for option in sorted(estimator.options.keys() - known):
            raise UsageError(f"{key}.{option}: unknown key; {did_you_mean(option, known | {'name', 'label'})}")
        try:
            method.fit(data, 1, estimator.options)
        except InputError as error:
            raise UsageError(f"{key} ({estimator.name}, with sample_sizes from {n}): {error}") from None


def _tasks(gaps: dict[Scenario, list[range]], values: int) -> Iterator[Task]:
    """The scenarios advance together, which keeps the estimate of the time left honest."""

    def of(scenario: Scenario) -> Iterator[Task]:
        p = len(scenario.root)
        size = min(MAX_BATCH, max(1, values // (max(scenario.n, p) * p)))
        for gap in gaps[scenario]:
            yield from (Task(scenario, gap[start : start + size]) for start in range(0, len(gap), size))

    return heapq.merge(*map(of, gaps), key=lambda task: task.replicates.start)


def _batches(
    job: Job, tasks: Iterable[Task], *, workers: int | None, scheduler: str | None
) -> Generator[Batch, None, None]:
    work = partial(run_batch, job)
    finished: Generator[tuple[Task, Batch | TaskFailure], None, None]
    if scheduler:
        other_versions = partial(changes_here, software_versions(job.r), job.r)
        finished = run_on_cluster(work, tasks, scheduler=scheduler, other_versions=other_versions)
    else:
        finished = run_tasks(work, tasks, workers=workers)
    with closing(finished):
        for task, result in finished:
            if isinstance(result, TaskFailure):
                raise IncompleteError(
                    f"A worker failed in {task.scenario.id}, from replicate {task.replicates.start}: {result.message}\n"
                    "What was saved is safe; run the same command to go on."
                )
            yield result


def _check_same_numbers(checkpoint: Checkpoint, batches: Iterable[Batch], changed: str) -> None:
    for batch in batches:
        saved = checkpoint.records(batch.scenario, 1)
        for side in SIDES:
            if not np.allclose(batch.records[side], saved[side], rtol=0, atol=SCORE_TOLERANCE, equal_nan=True):
                raise UsageError(
                    f"The saved results came from other versions (now {changed}), and {batch.scenario}/1 no longer "
                    "gives the same numbers. Go on with those versions, or start afresh with another --out."
                )


def complete(
    study: Study,
    checkpoint: Checkpoint,
    r: RChoice | None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> None:
    """Compute and save every replicate that is missing."""
    gaps = {scenario: checkpoint.missing(scenario.id, study.replicates) for scenario in scenarios_of(study)}
    total, left = study.replicates * len(gaps), sum(len(gap) for each in gaps.values() for gap in each)
    run = partial(_batches, Job(study.estimators, Target.of(study), r), workers=workers, scheduler=scheduler)
    versions = software_versions(r)
    saved_versions = checkpoint.setting("versions", versions)
    if other_r := changes({name: saved_versions[name] for name in OF_R if name in saved_versions}, versions):
        raise UsageError(
            f"The saved results were compared with another R (now {other_r}). "
            "Go on with that R, or start afresh with another --out."
        )
    if changed := changes(saved_versions, versions):
        done = [scenario for scenario in gaps if not checkpoint.missing(scenario.id, 1)]
        _check_same_numbers(checkpoint, run(Task(scenario, range(1, 2)) for scenario in done), changed)
    if left < total:
        say(f"{total - left:,} of {total:,} replicates are already saved; {left:,} to go.")
    if not left:
        return
    tasks = partial(_tasks, gaps, BATCH_VALUES_WITH_R if r else BATCH_VALUES)
    with closing(run(tasks())) as batches:
        for batch in track(batches, sum(1 for _ in tasks()), "Simulating"):
            checkpoint.save(batch)
