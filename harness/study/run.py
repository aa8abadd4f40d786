"""Running what a checkpoint still lacks, on this machine or on a cluster."""

import heapq
import warnings
from collections.abc import Callable, Generator, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from functools import partial

import numpy as np

from harness.execution.cluster import run_on_cluster
from harness.execution.progress import track
from harness.execution.runner import TaskFailure, run_tasks
from harness.methods import all_methods
from harness.methods.user import RFunction
from harness.methods.user.python_function import load
from harness.model.errors import IncompleteError, UsageError
from harness.model.method import Gives
from harness.study.batches import Job, Task, run_batch
from harness.study.checkpoint import Checkpoint
from harness.study.estimates import fitted_fields, scatter_matrices
from harness.study.records import SCORE_TOLERANCE, Batch
from harness.study.scenarios import Scenario, scenarios_of
from harness.study.scores import own_scores
from harness.study.spec import Study, StudyEstimator, did_you_mean
from harness.study.versions import OF_R, changes, changes_here, study_versions
from py_estimators import InputError
from r_bridge import RChoice, RSetupError

# A batch holds about this many values: enough to hide the cost of a task, and at most a few seconds' work to lose.
BATCH_VALUES = 450_000
BATCH_VALUES_WITH_R = 45_000
MAX_BATCH = 200
RECHECKED = 20  # saved replicates of each scenario, when a study with the user's code goes on
_UNUSABLE = "The study cannot be used:\n  "
_NOT_OPTIONS = {"seed", "start", "subset"}  # these belong to one data set


def check_study(study: Study, r: RChoice | None) -> None:
    """Refuse unknown methods and options, and try each generator, estimator and score once."""
    for code in study.user_code():
        with _blaming(code.name):
            load(code.target)
    for scenario in scenarios_of(study) if study.user_code() else ():
        with _blaming(f"the scenario {scenario.name}"):
            replace(scenario, n=min(scenario.n, 1000)).draw(1)
    for number, estimator in enumerate(study.estimators, 1):
        with _blaming(_key(number, estimator)):
            _check_names(_key(number, estimator), estimator, r)
    job, p = Job.of(study, r), study.correlation.p
    n = min(min(study.sizes_of(scenario)) for scenario in study.scenarios)
    cases = job.cases("trial", np.random.default_rng(0).standard_normal((min(n, 100 + 5 * p), p)), 1)
    for number, (estimator, case) in enumerate(zip(study.estimators, cases, strict=True), 1):
        with _blaming(f"{_key(number, estimator)} ({estimator.name}, with sample_sizes from {n})"):
            fields = fitted_fields(case, in_full=True)
            scatter = scatter_matrices(fields, p)[0]
            if np.isnan(scatter).any():
                raise InputError(f"it must give a {p}×{p} covariance or correlation, or components and eigenvalues")
        with _blaming(f"scores, of {estimator.name}"):
            own_scores(job.scores, fields, scatter, job.target.truth)


def _key(number: int, estimator: StudyEstimator) -> str:
    return f"estimators.{estimator.grid.family}" if estimator.grid else f"estimators[{number}]"


def _check_names(key: str, estimator: StudyEstimator, r: RChoice | None) -> None:
    if not isinstance(estimator.method, str):
        if estimator.reference and r:
            RFunction.named(estimator.reference).check(r)
        return
    kinds = (Gives.SCATTER, Gives.COMPONENTS)
    methods = [name for name, method in all_methods().items() if method.gives in kinds]
    if estimator.method not in methods:
        raise UsageError(f"{_UNUSABLE}{key}.method: unknown method; {did_you_mean(estimator.method, methods)}")
    known = set(estimator.spec.parameters) - _NOT_OPTIONS
    for option in sorted(estimator.options.keys() - known):
        raise UsageError(f"{_UNUSABLE}{key}.{option}: unknown key; {did_you_mean(option, known | {'name', 'label'})}")


@contextmanager
def _blaming(what: str) -> Iterator[None]:
    """Turn an error in the user's part of a study into a message that names that part."""
    try:
        with warnings.catch_warnings(action="ignore"):
            yield
    except (UsageError, RSetupError):
        raise
    except Exception as error:
        kind = "" if isinstance(error, InputError) else f"{type(error).__name__}: "
        raise UsageError(f"{_UNUSABLE}{what}: {kind}{error}") from None


def _tasks(gaps: dict[Scenario, list[range]], values: int) -> Iterator[Task]:
    """The scenarios advance together, which keeps the estimate of the time left honest."""

    def of(scenario: Scenario) -> Iterator[Task]:
        p = len(scenario.root)
        size = min(MAX_BATCH, max(1, values // (max(scenario.n, p) * p)))
        for gap in gaps[scenario]:
            yield from (Task(scenario, gap[start : start + size]) for start in range(0, len(gap), size))

    return heapq.merge(*map(of, gaps), key=lambda task: task.replicates.start)


def _batches(
    study: Study, r: RChoice | None, tasks: Iterable[Task], *, workers: int | None, scheduler: str | None
) -> Generator[Batch, None, None]:
    work = partial(run_batch, Job.of(study, r))
    finished: Generator[tuple[Task, Batch | TaskFailure], None, None]
    if scheduler:
        other_versions = partial(changes_here, study_versions(study, r), study, r)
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


def _first_with_other_numbers(checkpoint: Checkpoint, batches: Iterable[Batch]) -> str | None:
    """The first scenario whose saved records are not those of these batches."""
    for batch in batches:
        saved = checkpoint.records(batch.scenario, len(batch.records))
        for name in {*(saved.dtype.names or ())} - {"verdict", "stage", "errors"}:
            if not np.allclose(batch.records[name], saved[name], rtol=0, atol=SCORE_TOLERANCE, equal_nan=True):
                return batch.scenario
    return None


def _outdated(scenario: str, changed: str) -> UsageError:
    return UsageError(
        f"The saved results came from other versions (now {changed}), and {scenario} no longer "
        "gives the same numbers. Go on with those versions, or start afresh with another --out."
    )


def _first_saved(checkpoint: Checkpoint, scenarios: list[Scenario], most: int) -> Iterator[Task]:
    for scenario in scenarios:
        gaps = checkpoint.missing(scenario.id, most)
        if replicates := range(1, gaps[0].start if gaps else most + 1):
            yield Task(scenario, replicates)


def complete(
    study: Study,
    checkpoint: Checkpoint,
    r: RChoice | None,
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> str:
    """Compute and save every replicate that is missing. Returns how the versions differ from the saved ones."""
    run, scenarios = partial(_batches, study, r, workers=workers, scheduler=scheduler), scenarios_of(study)
    versions = study_versions(study, r)
    saved_versions = checkpoint.setting("versions", versions)
    if other_r := changes({name: saved_versions[name] for name in OF_R if name in saved_versions}, versions):
        raise UsageError(
            f"The saved results were compared with another R (now {other_r}). "
            "Go on with that R, or start afresh with another --out."
        )
    with checkpoint.without_damaged_batches() as damaged:
        changed = changes(saved_versions, versions)
        if changed or study.user_code():  # which may call code that no hash covers
            again = _first_saved(checkpoint, scenarios, RECHECKED if study.user_code() else 1)
            if outdated := _first_with_other_numbers(checkpoint, run(again)):
                is_unfinished = any(checkpoint.missing(each.id, study.replicates) for each in scenarios)
                if r or study.user_code() or is_unfinished:  # with R, "Conforms" would credit the wrong version
                    raise _outdated(outdated, changed or "other code behind your functions")
                changed += ", which give other numbers: this report holds only for the earlier versions"
    if damaged:
        say(f"{damaged:,} of the saved batches are damaged, and are computed again.")
    gaps = {scenario: checkpoint.missing(scenario.id, study.replicates) for scenario in scenarios}
    total, left = study.replicates * len(gaps), sum(len(gap) for each in gaps.values() for gap in each)
    if left < total:
        say(f"{total - left:,} of {total:,} replicates are already saved; {left:,} to go.")
    if not left:
        return changed
    tasks = partial(_tasks, gaps, BATCH_VALUES_WITH_R if r else BATCH_VALUES)
    with closing(run(tasks())) as batches:
        for batch in track(batches, sum(1 for _ in tasks()), "Simulating"):
            checkpoint.save(batch)
    return changed
