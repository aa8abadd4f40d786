"""From a complete checkpoint to results.json, holding one scenario's records at a time."""

from itertools import islice
from typing import Any

import numpy as np

from harness.model.verdicts import Verdict
from harness.reporting.results import CellRecord, Results, new_results
from harness.sides import LiveR, Ours
from harness.study.batches import CASES_KEPT
from harness.study.cells import main_psi, summarise, tally
from harness.study.checkpoint import Checkpoint
from harness.study.conclusions import judge_conclusions
from harness.study.published import has_paper_design
from harness.study.records import MAPPED_STAGES, UNCONFIRMED, has_failed, is_unusual
from harness.study.scenarios import Scenario, scenarios_of
from harness.study.spec import Study, StudyEstimator
from r_bridge import RChoice

IDS_LISTED = 20  # of each cell
POINTS_SHOWN = 400
SAMPLES_SHOWN = 12


def _cell_case(scenario: Scenario, estimator: StudyEstimator, records: np.ndarray) -> CellRecord:
    """A cell as one test case, with the worst verdict of its fits."""
    verdicts = tally(records["verdict"])
    shown = is_unusual(records)
    is_unconfirmed = records["stage"] == UNCONFIRMED.encode()
    severity = np.array([list(Verdict).index(verdict.decode()) for verdict in records["verdict"][shown]], dtype=int)
    unusual = np.flatnonzero(shown)[np.lexsort((~is_unconfirmed[shown], severity))] + 1  # failures first
    counts = ", ".join(f"{verdicts[verdict]:,} {verdict}" for verdict in Verdict if verdicts[verdict])
    if failed := np.count_nonzero(has_failed(records)):
        counts += f"; {failed:,} gave no ψ"
    ids = [f"{scenario.id}/{number}/{estimator.name}" for number in unusual[:IDS_LISTED]]
    worst = zip(MAPPED_STAGES, np.fmax.reduce(records["errors"]).tolist(), strict=True)
    return CellRecord(
        id=f"{scenario.id}/{estimator.name}",
        estimator=estimator.name,
        verdict=next(verdict for verdict in Verdict if verdicts[verdict]),
        reason=f"Of {len(records):,} replicates: {counts}." + (f" See --replay {ids[0]}" if ids else ""),
        counts={verdict: verdicts[verdict] for verdict in Verdict if verdicts[verdict]},
        stage_errors={stage: error for stage, error in worst if error >= 0},
        unconfirmed=int(is_unconfirmed.sum()),
        unusual=len(unusual),
        unusual_ids=ids,
    )


def _samples(scenarios: list[Scenario]) -> list[dict[str, Any]]:
    """The first two variables of each distribution's first replicate, at its smallest size."""
    smallest: dict[str, Scenario] = {}
    for scenario in scenarios:
        smallest.setdefault(scenario.name, scenario)
    return [
        {"label": each.label, "n": each.n, "points": each.draw(1).data[:POINTS_SHOWN, :2].round(3).tolist()}
        for each in islice(smallest.values(), SAMPLES_SHOWN)
    ]


def _description(estimator: StudyEstimator, example: dict[str, Any]) -> dict[str, Any]:
    reference = estimator.spec.reference_for(estimator.options)
    return {"reference": reference.title, "independent": reference.independent, "example": example}


def analyse(study: Study, checkpoint: Checkpoint, r: RChoice | None, command: str, changed_versions: str) -> Results:
    scenarios, is_paper = scenarios_of(study), has_paper_design(study)
    cells, cases, psi = [], [], {}
    exceptions: list[dict[str, Any]] = []
    for scenario in scenarios:
        records = checkpoint.records(scenario.id, study.replicates)
        for column, estimator in enumerate(study.estimators):
            own = records[:, column]
            cells.append(summarise(study, scenario, estimator, own, with_r=r is not None))
            cases.append(_cell_case(scenario, estimator, own))
            if cases[-1].unusual:
                ids = cases[-1].unusual_ids[:CASES_KEPT]
                kept = (case for case in checkpoint.cases(scenario.id, study.replicates) if case["id"] in ids)
                exceptions += sorted(islice(kept, len(ids)), key=lambda case: ids.index(case["id"]))
            if is_paper:
                psi[scenario.name, scenario.n, estimator.name] = main_psi(study, own["python"]).copy()
    examples = list(checkpoint.cases(scenarios[0].id, 1))
    return new_results(
        "simulate",
        command=command,
        cases=cases,
        candidate=Ours().name,
        reference=LiveR(r).name if r else None,
        r_versions=LiveR(r).versions() if r else None,
        study=study.model_dump(exclude_none=True),
        seconds=checkpoint.seconds(study.replicates),
        changed_versions=changed_versions,
        estimators={each.name: _description(each, case) for each, case in zip(study.estimators, examples, strict=True)},
        cells=cells,
        conclusions=judge_conclusions(study, psi) if is_paper else [],
        exceptions=exceptions,
        samples=_samples(scenarios),
    )
