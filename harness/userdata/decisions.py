"""What each side decided about each row, and the part of that which is small enough for the results file."""

from contextlib import suppress
from dataclasses import dataclass

import numpy as np
from scipy.special import chdtri

from harness.methods.conventions import squared_distances
from harness.model.fields import Fields, Schema
from harness.readers.table import Table
from harness.reporting.results import DecisionsRecord, Rows, SeedsRecord

ROWS_LISTED = 500
POINTS_DRAWN = 2000
INFINITE = 1e300  # stands for the distance of a row off an exact fit's hyperplane, as JSON has no infinity


@dataclass(frozen=True)
class Decisions:
    """One side's flags, and the distances (not squared) and cut-offs behind them, each under its name."""

    flags: np.ndarray
    distances: dict[str, np.ndarray]
    cutoffs: dict[str, float]

    @property
    def excess(self) -> np.ndarray:
        """Each row's largest distance, in units of its cut-off."""
        ratios = (distances / (self.cutoffs[name] or np.inf) for name, distances in self.distances.items())
        return np.fmax.reduce([np.zeros(len(self.flags)), *ratios])


def decisions_of(fields: Fields | None, schema: Schema, X: np.ndarray) -> Decisions | None:
    """A side that offers no flags is taken to flag as R does, by its distances or by its centre and covariance."""
    n, p = X.shape
    fields = {
        name: value for name, value in (fields or {}).items() if name in schema and schema[name].fits(value, n, p)
    }
    if "distances" not in fields and {"center", "covariance"} <= fields.keys():
        with suppress(np.linalg.LinAlgError):
            fields["distances"] = squared_distances(X, fields["center"], fields["covariance"])
    if "distances" in fields and np.isnan(fields["distances"]).all():
        return None  # a side that broke down has decided nothing
    distances, cutoffs = {}, {}
    if "distances" in fields:
        distances["distance"] = np.sqrt(np.abs(fields["distances"]))
        cutoffs["distance"] = float(np.sqrt(fields.get("cutoff", chdtri(p, 0.025))))
    for kind in ("score", "orthogonal"):
        if f"{kind}_distances" in fields and fields.get(f"{kind}_cutoff", 0) > 0:
            distances[f"{kind}_distance"] = fields[f"{kind}_distances"]
            cutoffs[f"{kind}_distance"] = float(fields[f"{kind}_cutoff"])
    if "outliers" in fields:
        flags = np.asarray(fields["outliers"], dtype=bool)
        if "distance" in distances:
            cutoffs["distance"] = _cutoff_shown(distances["distance"], flags, cutoffs["distance"])
        return Decisions(flags, distances, cutoffs)
    if not distances:
        return None
    return Decisions(np.any([distances[name] >= cutoffs[name] for name in distances], axis=0), distances, cutoffs)


def _cutoff_shown(distances: np.ndarray, flags: np.ndarray, usual: float) -> float:
    """The usual cut-off, unless the flags show another: then the smallest flagged distance."""
    below, above = distances[~flags].max(initial=0), distances[flags].min(initial=np.inf)
    return float(above) if below < above < np.inf and not below < usual <= above else usual


def changed_rows(sides: dict[str, Decisions]) -> np.ndarray:
    return np.flatnonzero(sides["python"].flags != sides["r"].flags) if len(sides) == 2 else np.array([], dtype=int)


def summarise(table: Table, sides: dict[str, Decisions], classical: np.ndarray | None) -> DecisionsRecord:
    """One estimator's entry in the results file. Its size does not depend on that of the data."""
    first = next(iter(sides.values()))
    changed = changed_rows(sides)
    n = len(first.flags)
    furthest = np.argpartition(-first.excess, min(n, POINTS_DRAWN // 4) - 1)[: POINTS_DRAWN // 4]
    sample = np.random.default_rng(0).choice(n, min(n, POINTS_DRAWN), replace=False)
    drawn = np.unique(np.concatenate([furthest, changed[:ROWS_LISTED], sample]))

    def describe(rows: np.ndarray) -> Rows:
        described = _identify(table, rows)
        for name, side in sides.items():
            described.of(name)["flagged"] = side.flags[rows].tolist()
            described.of(name).update({kind: _short(values[rows]) for kind, values in side.distances.items()})
        return described

    points = describe(drawn)
    points.classical = None if classical is None else _short(classical[drawn])
    return DecisionsRecord(
        flagged={name: side.flags.sum() for name, side in sides.items()},
        cutoffs={name: side.cutoffs for name, side in sides.items()},
        changed_count=len(changed) if len(sides) == 2 else None,
        changed=describe(changed[:ROWS_LISTED]),
        points=points,
    )


def summarise_seeds(table: Table, counts: np.ndarray, seeds: list[int]) -> SeedsRecord:
    """`counts` holds, for each row, under how many of the seeds it is flagged."""
    unsteady = np.flatnonzero((counts > 0) & (counts < len(seeds)))
    listed = unsteady[np.argsort(-counts[unsteady], kind="stable")][:ROWS_LISTED]
    rows = _identify(table, listed)
    rows.count = counts[listed].tolist()
    always, never = (counts == len(seeds)).sum(), (counts == 0).sum()
    return SeedsRecord(seeds=seeds, always=always, sometimes=len(unsteady), never=never, rows=rows)


def short_label(label: object) -> str:
    return str(label)[:200]


def _identify(table: Table, rows: np.ndarray) -> Rows:
    return Rows(place=table.places[rows].tolist(), label=list(map(short_label, table.labels[rows])))


def _short(values: np.ndarray) -> list[float | None]:
    return [float(f"{value:.7g}") for value in np.minimum(values, INFINITE).tolist()]
