"""The tests behind the known differences. Each returns what it showed, or None if the cause is not this one."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.judging.invariants import REAL_EIGENVALUE, broken_property
from harness.judging.trial import Trial
from harness.model.case import Dataset
from harness.model.differences import compare_fields, failing, field_error
from harness.model.fields import FACTORS, Fields
from py_estimators import mad, qn, tau_scale

SEEDS = 20
NUDGES = 24
LARGEST_SANE_FACTOR = 10.0
LARGEST_MOVEMENT = 1e-3  # beyond this, R's unsteadiness would excuse anything
EXACT_FIT_GAP = 50.0  # how much better an exact fit counts in a mean of log-determinants
SAME_OBJECTIVE = 1e-9


def wild_small_sample_factor(trial: Trial) -> str | None:
    if trial.case.estimator != "mcd":
        return None
    factors = {name: trial.their_fields.get(name, 1.0) for name in ("raw_small_sample", "small_sample")}
    wild = {name: factor for name, factor in factors.items() if not 0 < factor <= LARGEST_SANE_FACTOR}
    if trial.failing[0].field not in wild or any(trial.our_fields[name] != 1 for name in wild):
        return None
    if not Trial.run(trial.case_with(correction=False), trial.candidate, trial.reference).agrees:
        return None
    values = " and ".join(f"{factor:.4g}" for factor in wild.values())
    return f"R multiplies by {values}. With correction=False, every field matches."


def other_exact_fit(trial: Trial) -> str | None:
    ours, theirs = trial.our_fields, trial.their_fields
    if trial.case.estimator != "mcd" or not ours.get("objective") == theirs.get("objective") == -np.inf:
        return None
    rows = trial.case.data.values[ours["weights"] == 1]
    if len(rows) < theirs["h"] or trial.failing[0].field not in ("subset", "raw_center"):
        return None
    center, covariance = rows.mean(axis=0), np.cov(rows.T) * theirs["raw_consistency"] * theirs["raw_small_sample"]
    expected = {name: theirs[name] for name in ("used", "h", "exact_fit", *FACTORS) if name in theirs}
    expected |= {"raw_center": center, "raw_covariance": covariance, "center": center, "covariance": covariance}
    expected["outliers"] = ours["weights"] != 1
    has_subset_on_it = np.count_nonzero(ours["weights"][np.unique(ours["subset"])]) == theirs["h"]
    if failing(compare_fields(ours, expected)) or not has_subset_on_it:
        return None
    return f"Both sides find an exact fit, on other rows. Ours holds {len(rows)} rows, where h is {theirs['h']}."


def pca_of_an_exact_fit(trial: Trial) -> str | None:
    if trial.case.estimator != "pca" or not (inner := trial.inner()).our_fields.get("exact_fit"):
        return None
    if inner.agrees:
        matching = _matching_components(trial)
        return matching and f"The exact fit matches. {matching}"
    is_valid = not broken_property(inner.our_fields, trial.case.data.values)
    other = other_exact_fit(inner) if is_valid and inner.failing else None
    if not other or not trial.our_fields:
        return other
    matching = _matching_components(trial.from_our_estimate(inner))
    return matching and f"{other} R is given our estimate. {matching}"


def _matching_components(trial: Trial) -> str | None:
    """Compare the components that we keep. Any more that R keeps must have no variance."""
    if not trial.differences:
        return None
    theirs, k = trial.their_fields, trial.our_fields["k"]
    if (theirs["eigenvalues"][k:] > REAL_EIGENVALUE * theirs["eigenvalues"][0]).any():
        return None
    regular = {name: theirs[name][..., :k] for name in ("eigenvalues", "components", "scores")}
    regular |= {name: theirs[name] for name in ("used", "center")} | {"k": len(regular["eigenvalues"])}
    regular["score_distances"] = np.sqrt((regular["scores"] ** 2 / regular["eigenvalues"]).sum(axis=1))
    if k == theirs["k"] or not trial.case.options.get("rotation"):
        regular["loadings"] = theirs["loadings"][:, :k]
    if failing(compare_fields(trial.our_fields, regular, trial.tolerance)):
        return None
    return f"Our {k} component(s) match; the cut-offs, orthogonal distances and flags are not confirmed."


def arbitrary_sign(trial: Trial) -> str | None:
    ours, theirs = trial.our_fields, trial.their_fields
    if "components" not in theirs or np.shape(ours.get("components", ())) != theirs["components"].shape:
        return None
    components = theirs["components"]
    opposite = (ours["components"] * components).sum(axis=0) < 0
    is_balanced = np.abs(components.max(axis=0) + components.min(axis=0)) <= trial.tolerance.value
    signed = ("components", "loadings", "scores")
    flipped = theirs | {name: np.where(opposite, -theirs[name], theirs[name]) for name in signed}
    if not is_balanced[opposite].all() or failing(compare_fields(ours, flipped, trial.tolerance)):
        return None
    names = " and ".join(f"PC{number + 1}" for number in np.flatnonzero(opposite))
    return f"The largest entries of {names} are equal and opposite. With the other sign, every field matches."


def _their_subset(trial: Trial) -> list[int]:
    """R's subset. With raw.only it reports none, and the rows nearest to its raw estimate stand in."""
    theirs = trial.their_fields
    if "subset" in theirs:
        return theirs["subset"].tolist()
    offsets = trial.case.data.values - theirs["raw_center"]
    distances = (offsets @ np.linalg.pinv(theirs["raw_covariance"]) * offsets).sum(axis=1)
    return np.argsort(distances, kind="stable")[: theirs["h"]].tolist()


def _follows_from_its_subset(trial: Trial) -> bool:
    """Whether our answer is what the later stages, which R's subset vouches for, make of our own subset."""
    ours = trial.our_fields
    replay = trial.with_our_options(subset=ours["subset"].tolist()).our_fields
    return bool(replay) and not failing(compare_fields(ours, replay, trial.tolerance))


def other_optimum_on_ties(trial: Trial) -> str | None:
    case, differing = trial.case, [difference.field for difference in trial.failing]
    has_ties = (np.diff(np.sort(case.data.values, axis=0), axis=0) == 0).any()
    if case.estimator != "mcd" or not {"subset", "objective"}.intersection(differing) or not has_ties:
        return None
    if not trial.with_our_options(subset=_their_subset(trial)).agrees:
        return None
    if not _follows_from_its_subset(trial):
        return None
    replayed = "From R's subset, every field matches."
    if "objective" not in differing:
        return f"{replayed} Ours is another subset with the same determinant."
    ours, theirs = trial.our_fields["objective"], trial.their_fields["objective"]
    if ours == -np.inf:
        return f"{replayed} We find an exact fit, which R's search misses."
    if isinstance(trial.option("nsamp"), str):  # no seed to vary
        if ours < theirs:
            return f"{replayed} Our log-determinant is the smaller: {ours:.4f} against {theirs:.4f}."
        if any(ours <= answer.get("objective", -np.inf) + SAME_OBJECTIVE for answer in _nudged_answers(trial)):
            return (
                f"{replayed} Our log-determinant is {ours:.4f} against {theirs:.4f}; R's is as large as ours once "
                "the data change in their last bit."
            )
        return None
    others = [Trial.run(replace(case, seed=seed), trial.candidate, trial.reference) for seed in range(1, SEEDS + 1)]
    objectives = [[fields.get("objective", np.nan) for fields in (t.their_fields, t.our_fields)] for t in others]
    gaps = np.diff(np.maximum(objectives, min(ours, theirs) - EXACT_FIT_GAP)).ravel()
    mean, standard_error = gaps.mean(), gaps.std(ddof=1) / np.sqrt(SEEDS)
    if not mean <= 3 * standard_error + SAME_OBJECTIVE:
        return None
    return (
        f"{replayed} Of {SEEDS} seeds, our determinant is smaller in {np.sum(gaps < -SAME_OBJECTIVE)} and larger in "
        f"{np.sum(gaps > SAME_OBJECTIVE)} (mean gap in its logarithm {mean:.1e} ± {standard_error:.1e})."
    )


def rounding_decides(trial: Trial) -> str | None:
    errors = np.array([difference.error for difference in trial.failing])
    movement = np.zeros_like(errors)

    def within_movement() -> str | None:
        if not (errors <= 4 * movement).all() or np.isinf(movement).any():
            return None
        return f"{trial.failing[0]}, and R's own moves by {movement[0]:.2g} when the data change in their last bit."

    for answer in _nudged_answers(trial):
        differences = compare_fields(trial.our_fields, answer, trial.tolerance)
        if len(differences) >= len(trial.differences) and not failing(differences):
            return f"{trial.failing[0]}, but R gives our answer once the data change in their last bit."
        moved = [field_error(d.field, answer, trial.their_fields) if d.field in answer else 0 for d in trial.failing]
        movement = np.maximum(movement, moved)
        if movement.max() <= LARGEST_MOVEMENT and (shown := within_movement()):
            return shown
    if (shown := within_movement()) and _has_arbitrary_axes(trial):
        return f"{shown} The pairwise matrix has a repeated eigenvalue, so R cannot confirm our answer more closely."
    return None


def _has_arbitrary_axes(trial: Trial) -> bool:
    """Whether one of OGK's matrices of pairwise correlations has a repeated eigenvalue, so any rotation will do."""
    if trial.fitted_by != "ogk":
        return False
    scale = {"tau": tau_scale, "mad": mad}.get(trial.option("scale", "tau"), qn)
    Z = trial.case.data.values[trial.our_fields["used"]]
    for _ in range(int(trial.option("n_iter", 2))):
        Z = Z / scale(Z)
        pairwise = np.array([scale(Z + z[:, None]) ** 2 - scale(Z - z[:, None]) ** 2 for z in Z.T]) / 4
        eigenvalues, axes = np.linalg.eigh(pairwise)
        if np.diff(eigenvalues).min(initial=1) < 1e-12:
            return True
        Z = Z @ axes
    return False


def _nudged_answers(trial: Trial) -> Iterator[Fields]:
    """R's answers when each nonzero value moves by at most one unit in its last place. Half the copies keep ties."""
    data, time_limit = trial.case.data, 3 + 10 * trial.theirs.seconds
    ranks = np.column_stack([np.unique(column, return_inverse=True)[1] for column in data.values.T])
    for number in range(NUDGES):
        steps = np.random.RandomState(number).randint(-1, 2, data.values.shape)  # NumPy keeps this stream fixed
        steps = np.take_along_axis(steps, ranks, axis=0) if number % 2 else steps
        nudged = Dataset(data.name, data.values + steps * np.spacing(data.values) * (data.values != 0))
        outcome = trial.reference.run(replace(trial.case, data=nudged, time_limit=time_limit))
        if outcome.failure == "timeout":  # covMcd can hang on near ties
            return
        yield outcome.fields or {}
