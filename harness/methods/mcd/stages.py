"""The MCD's stages: which rows a result may have come from, and why they are not the reference's."""

from collections.abc import Callable, Iterator, Mapping
from functools import cache, partial
from typing import Any

import numpy as np

from harness.evidence.formulas import alpha_for_size, subset_size
from harness.evidence.replay import Convention, Recipe, Stages, State, Step
from harness.methods import conventions as shared
from harness.methods.conventions import moments, squared_distances
from harness.model.records import Cause
from py_estimators import InputError, mcd

_ROUND_ALPHAS = (0.5, 0.6, 0.7, 0.75, 0.8, 0.85, 0.9, 0.95, 1.0)
_SEARCH_OPTIONS = ("nsamp", "group_size", "max_groups", "scale")
_SAME_OBJECTIVE = 1e-9


RAW_CENTER = Convention("raw_center", "The raw centre", {"mean": "the subset's mean", "shorth": "a midrange"})


def _subset(state: State, recipe: Recipe) -> State:
    X, rows = state["X"], state["find_rows"]()
    center, scatter = state.get("given_fit") or moments(X[rows])
    if recipe["raw_center"] == "shorth" and X.shape[1] == 1 and len(rows) < len(X):
        ordered = np.sort(X[:, 0])  # scikit-learn's rule for one column: the middle of the shortest h + 1 values
        low, high = ordered[: -len(rows)], ordered[len(rows) :]
        center = np.array([((low + high) / 2)[high - low == (high - low).min()].mean()])
    return {
        "h": len(rows),
        "subset": rows,
        "raw_center": center,
        "fits": {},
        **shared.unscaled_fit(state, center, scatter),
    }


_RAW_FACTORS = (shared.RAW_DIVISOR, shared.RAW_CONSISTENCY, shared.RAW_SMALL_SAMPLE, shared.RAW_REPORT)
_STEPS = (
    Step("raw estimate", (RAW_CENTER,), _subset),
    Step("raw estimate", _RAW_FACTORS, shared.raw_factors, may_be_hidden=True),
    shared.WEIGHTS,
    Step("final estimate", (shared.DIVISOR, shared.CONSISTENCY, shared.SMALL_SAMPLE), shared.final_factors),
    shared.DISTANCES,
    shared.FLAGS_OR_WEIGHTS,
)


class McdStages(Stages):
    """The replay starts from a subset, which is given, recovered, or found with the case's seed and options."""

    def __init__(self, X: np.ndarray, options: Mapping[str, Any], seed: int) -> None:
        correction = options.get("correction", True)
        usual = {"reweighting": options.get("reweight", True), "cutoff_scaling": False}
        usual |= {"raw_small_sample": correction, "small_sample": correction}
        if options.get("convention") == "robustbase-0.95" or options.get("alpha") == 1:
            usual["consistency"] = "share"
        super().__init__(X, _STEPS, usual)
        self.n, self.p = X.shape
        self.alpha = options.get("alpha", 0.5)
        self._fit = partial(mcd, X, seed=seed, **{name: options[name] for name in _SEARCH_OPTIONS if name in options})
        self.searched = cache(self._search)

    def starts(self, answer: Mapping[str, Any], reference: State | None) -> Iterator[tuple[int, State]]:
        if "subset" in answer:
            rows = np.sort(np.atleast_1d(answer["subset"])).astype(int)
            if 1 < len(rows) <= self.n and rows[0] >= 0 and rows[-1] < self.n and np.diff(rows).all():
                yield from self._starts(0, len(rows), lambda: rows)
                yield from self._cut_short(answer, reference, rows)
        elif (recovered := self._recover(answer)) is not None:
            yield from self._starts(0, len(recovered), lambda: recovered)
        else:
            usual = reference["h"] if reference else subset_size(self.n, self.p, self.alpha)
            yield from self._starts(0, usual, lambda: reference["subset"] if reference else self.searched(usual))
            others = {int(answer["h"])} if "h" in answer else {usual - 1, usual + 1, subset_size(self.n, self.p, 0.75)}
            for h in sorted(others - {usual}):
                if self.p < h <= self.n:
                    yield from self._starts(1, h, partial(self.searched, h))

    def _starts(self, cost: int, h: int, find_rows: Callable[[], np.ndarray]) -> Iterator[tuple[int, State]]:
        """The small-sample factors follow alpha, so another h may bring another alpha with it."""
        alphas = [self.alpha]
        if subset_size(self.n, self.p, self.alpha) != h:
            alphas += [alpha for alpha in _ROUND_ALPHAS if subset_size(self.n, self.p, alpha) == h]
        for alpha in alphas:
            yield cost, {"X": self.X, "alpha": alpha, "find_rows": find_rows}

    def _cut_short(
        self, answer: Mapping[str, Any], reference: State | None, rows: np.ndarray
    ) -> Iterator[tuple[int, State]]:
        """On large data the search stops early, and its subset is one step ahead of its raw estimate."""
        if reference and np.array_equal(rows, reference["subset"]):
            fit = reference.get("given_fit")
        elif reference is None and {"raw_center", "raw_covariance", "objective"} <= answer.keys():
            surplus = np.linalg.slogdet(answer["raw_covariance"])[1] - answer["objective"]
            fit = answer["raw_center"], answer["raw_covariance"] / np.exp(surplus / self.p)
        else:
            return
        if fit:
            yield 1, {"X": self.X, "alpha": self.alpha, "find_rows": lambda: rows, "given_fit": fit}

    def _recover(self, answer: Mapping[str, Any]) -> np.ndarray | None:
        """An optimum's rows are those nearest under its raw fit: as many of them as average to its centre."""
        n, p = self.X.shape
        if not {"raw_center", "raw_covariance"} <= answer.keys():
            return None
        center, covariance = answer["raw_center"], answer["raw_covariance"]
        try:
            order = np.argsort(squared_distances(self.X, center, covariance), kind="stable")
        except np.linalg.LinAlgError:
            return None
        offsets = np.cumsum(self.X[order] - center, axis=0) / np.arange(1, n + 1)[:, None]
        gaps = np.abs(offsets / np.sqrt(np.diag(covariance))).max(axis=1)[p:]
        return np.sort(order[: p + 1 + gaps.argmin()]) if gaps.min() < 1e-6 else None

    def _search(self, h: int) -> np.ndarray:
        """The subset that R's search reaches for this h; below R's smallest h, by concentration from that one."""
        rows = np.asarray(self._fit(alpha=alpha_for_size(h, self.n, self.p)).subset)
        for _ in range(100 if len(rows) != h else 0):
            rows, previous = self._step(rows, h), rows
            if np.array_equal(rows, previous):
                break
        return rows

    def _step(self, rows: np.ndarray, h: int) -> np.ndarray:
        return np.sort(np.argsort(squared_distances(self.X, *moments(self.X[rows])), kind="stable")[:h])

    def _objective(self, rows: np.ndarray) -> float:
        return float(np.linalg.slogdet(moments(self.X[rows])[1])[1])

    def causes(self, candidate: State, reference: State) -> Iterator[Cause]:
        rows, reference_rows = candidate["subset"], reference["subset"]
        h, (n, p) = len(rows), self.X.shape
        whose = "the reference's"
        try:
            if h != len(reference_rows):
                rounded = ", (n + p + 1)/2 rounded up," if 2 * h == n + p + 2 else ""
                text = f"h is {h}{rounded} where the reference has {len(reference_rows)}."
                yield Cause(
                    code="subset_size",
                    stage="h",
                    text=text,
                    remedy="Take h = ⌊(n + p + 1)/2⌋, or R's h for this alpha.",
                )
                reference_rows, whose = self.searched(h), "that of our seeded search at this h"
            if np.array_equal(rows, reference_rows):
                return
            own, other = self._objective(rows), self._objective(reference_rows)
            converged = self._objective(self._step(rows, h)) > own - _SAME_OBJECTIVE
        except (InputError, np.linalg.LinAlgError):
            return
        better = "the candidate's is better" if own < other else f"{whose} is better"
        verdict = "they are equally good" if abs(own - other) < _SAME_OBJECTIVE else better
        what = "is another optimum" if converged else "is no optimum, as one more step improves it"
        yield Cause(
            code="other_optimum" if converged else "unconverged_subset",
            stage="subset",
            remedy="Draw R's starts from R's random stream." if converged else "Take C-steps until the subset repeats.",
            text=f"The subset {what}: {len(np.setdiff1d(rows, reference_rows))} of {h} rows differ, and {verdict} "
            f"(log-determinant {own:.6g} for the candidate, against {other:.6g}).",
        )
