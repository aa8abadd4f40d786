"""Studies from Python. The command line is a thin layer over this."""

import re
import tempfile
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from harness.model.case import Case
from harness.model.errors import UsageError
from harness.reporting.folder import write_reports
from harness.reporting.results import Results
from harness.study.analysis import analyse
from harness.study.batches import Job, Task, run_batch
from harness.study.cells import main_psi
from harness.study.checkpoint import Checkpoint, open_checkpoint
from harness.study.exports import figures_of, psi_table, write_files
from harness.study.records import SCORES, SIDES
from harness.study.report import build_report
from harness.study.run import check_study, complete
from harness.study.scenarios import scenarios_of
from harness.study.spec import Study, did_you_mean, load_study
from r_bridge import RChoice

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

Source = str | Path | Mapping[str, Any] | Study


@dataclass(frozen=True, repr=False)
class StudyResult:
    cells: "pd.DataFrame"  # as cells.csv
    fits: "pd.DataFrame"  # one row a replicate and estimator, by id
    conclusions: "pd.DataFrame"  # one row a claim of the paper; empty for other studies
    results: Results  # as results.json

    def figures(self) -> dict[str, "Figure"]:
        """The Matplotlib figures of ψ: "psi" has every cell, and each other one goes along a grid."""
        return {name: draw() for name, draw in figures_of(self.results).items()}

    def table(self, markup: str = "markdown") -> str:
        """Mean ψ ± its Monte Carlo standard error, in "markdown" or "latex"."""
        return psi_table(self.results, markup)

    def __repr__(self) -> str:
        return self.cells.loc[:, :"published"].dropna(axis="columns", how="all").to_string(index=False)


@dataclass(frozen=True)
class Replayed:
    """One fit, computed again."""

    case: Case  # with its data and seed
    psi_python: float
    psi_r: float
    raw_psi_python: float  # of the estimate before reweighting; NaN if the method has none
    raw_psi_r: float
    record: dict[str, Any]  # its verdict, calls and error at each stage, as in results.json


def run_study(
    study: Study,
    folder: Path,
    r: RChoice | None,
    *,
    command: str,
    workers: int | None = None,
    scheduler: str | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Results:
    """Bring the folder's checkpoint up to the study's replicates."""
    if scheduler and workers:
        raise UsageError("A Dask cluster has its own workers: leave out --workers.")
    if r:
        r.prepare()
    check_study(study, r)
    with open_checkpoint(folder, study, with_r=r is not None) as checkpoint:
        if checkpoint.began_in_format_1:  # its saved scores are of R's varimax, and the new ones must be alike
            study = study.model_copy(update={"varimax_as_r": True})
        changed_versions = complete(study, checkpoint, r, workers=workers, scheduler=scheduler, say=say)
        return analyse(study, checkpoint, r, command, changed_versions)


def _fits(study: Study, checkpoint: Checkpoint) -> "pd.DataFrame":
    import pandas as pd

    numbers = np.arange(1, study.replicates + 1)
    frames = []
    for scenario in scenarios_of(study):
        records = checkpoint.records(scenario.id, study.replicates)
        for estimator, own in zip(study.estimators, records.T, strict=True):
            columns = {"scenario": scenario.name, "n": scenario.n, "replicate": numbers, "estimator": estimator.name}
            columns |= {f"psi_{side}": main_psi(study, own[side]) for side in SIDES}
            columns |= {name: own[name].astype(str) for name in ("verdict", "stage")}
            columns |= dict(zip(SCORES, own["python"][:, 0].T, strict=True))
            for place, score in enumerate(study.scores or ()):
                columns[f"score_{score.name}"] = own["own_python"][:, place]
            ids = pd.Index([f"{scenario.id}/{number}/{estimator.name}" for number in numbers], name="id")
            frames.append(pd.DataFrame(columns, ids))
    return pd.concat(frames)


def simulate(
    study: Source,
    *,
    replicates: int | None = None,
    python_only: bool = False,
    out: str | Path | None = None,
    workers: int | None = None,
    scheduler: str | None = None,
    r: RChoice | None = None,
) -> StudyResult:
    """Run "paper", "methods", a TOML file, or a mapping with the keys of one.

    With `out`, it resumes from that folder and writes its reports there.
    """
    import pandas as pd

    checked = load_study(study, replicates=replicates)
    source = repr(str(study)) if isinstance(study, str | Path) else checked.model_dump(exclude_none=True)
    command = f"harness.study.simulate({source}, replicates={checked.replicates}, python_only={python_only})"
    choice = None if python_only else r or RChoice()
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(out or scratch)
        results = run_study(checked, folder, choice, command=command, workers=workers, scheduler=scheduler)
        with open_checkpoint(folder, checked, with_r=not python_only) as checkpoint:
            fits = _fits(checked, checkpoint)
    if out:
        write_reports(results, folder, build_report, partial(write_files, results))
    claims = [
        {"conclusion": each["number"], "statement": each["statement"], "overall": each["outcome"], **claim}
        for each in results["conclusions"]
        for claim in each["claims"]
    ]
    return StudyResult(pd.DataFrame(results["cells"]), fits, pd.DataFrame(claims), results)


def replay(study: Source, fit_id: str, *, python_only: bool = False, r: RChoice | None = None) -> list[Replayed]:
    """Compute SCENARIO/nSIZE/REPLICATE again: for every estimator, or for the one that a further /NAME gives."""
    checked = load_study(study)
    choice = None if python_only else r or RChoice()
    check_study(checked, choice)
    scenarios = {scenario.id: scenario for scenario in scenarios_of(checked)}
    parts = re.fullmatch(r"([^/]+/[^/]+)/([1-9][0-9]{0,8})(?:/([^/]+))?", fit_id)
    if not parts:
        example = f"{next(iter(scenarios))}/17/{checked.estimators[0].name}"
        raise UsageError(f"{fit_id!r} is not the id of a replicate. One looks like {example}, counting from 1.")
    scenario_id, number, name = parts[1], int(parts[2]), parts[3]
    if scenario_id not in scenarios:
        raise UsageError(f"The study has no scenario {scenario_id!r}; {did_you_mean(scenario_id, scenarios)}")
    estimators = [each for each in checked.estimators if name in (None, each.name)]
    if not estimators:
        names = [each.name for each in checked.estimators]
        raise UsageError(f"The study has no estimator {name!r}; {did_you_mean(name, names)}")
    scenario = scenarios[scenario_id]
    job = replace(Job.of(checked, choice), estimators=estimators)
    batch = run_batch(job, Task(scenario, range(number, number + 1)), in_full=number)
    psi = (main_psi(checked, batch.records[0][side], form).tolist() for form in (0, 1) for side in SIDES)
    return [Replayed(*each) for each in zip(job.cases_of(scenario, number), *psi, batch.cases, strict=True)]
