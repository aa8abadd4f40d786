"""Replays of saved estimates of location and scatter."""

from collections.abc import Iterator

import numpy as np
from scipy.special import chdtr, chdtri

import py_estimators
from harness.evidence.formulas import consistency_factor, subset_size
from harness.methods.conventions import moments, squared_distances
from harness.model.errors import UsageError
from harness.model.fields import Fields, to_fields
from harness.userdata.saved.file import SavedFit
from harness.userdata.saved.replay import CannotReplayError, Replay, Replayer, is_near
from py_estimators.covariance.mcd.factors import small_sample_factors

_SEARCH = "that the subset is the best one, or the one that a seed would give"
_OLDER = "robustbase-0.95"
_MOST_CELLS_CONVERGED = 100_000  # on larger data covMcd stops its last steps early
_BETAS = (0.9, 0.95, 0.975, 0.99, 0.85, 0.8, 0.75)
_MM_STEPS, _MM_LEAST_FALL = 50, 1e-7  # rrcov's stopping rule


def _mcd(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    if any(name.startswith("singularity.") for name in fit.parts):
        raise CannotReplayError("R reports a singular fit, whose stages cannot be replayed. Compare the data instead.")
    if not np.isin(saved.get("weights", 0), (0, 1)).all() and {"wgtFUN", "control"} & fit.options:
        raise CannotReplayError("The fit has weights between 0 and 1, from a wgtFUN that we do not support.")
    (n, p), alpha = X.shape, fit.number("alpha")
    options = {"alpha": alpha, "correction": saved["raw_small_sample"] != 1, "as_r": True}
    options["reweight"] = "raw.only" not in fit.parts
    if p == 1 or alpha == 1:
        confirms, leaves_open = "the whole fit follows from the data", ""
    else:
        confirms, leaves_open = "every later stage follows from the subset", _SEARCH
        rows = saved["subset"] if "subset" in saved else _nearest_rows(X, saved)
        options["subset"] = _checked(rows, n, subset_size(n, p, alpha))
        if X.size > _MOST_CELLS_CONVERGED and not is_near(X[rows].mean(axis=0), saved["raw_center"]):
            return _mcd_from_raw_estimate(saved, X, alpha)
    current = to_fields(py_estimators.mcd(X, **options))
    older = to_fields(py_estimators.mcd(X, **options, convention=_OLDER))
    fields, note = _by_convention(saved, current, older)
    if not options["reweight"] and p > 1 and alpha < 1:  # R then flags against the ⌊n/2⌋-th distance
        distances = fields["distances"]
        fields["outliers"] = distances / np.sort(distances)[n // 2 - 1] * chdtri(p, 0.5) >= _cutoff(X)
    return Replay(fields, confirms, leaves_open, (note,))


def _by_convention(saved: Fields, current: Fields, older: Fields) -> tuple[Fields, str]:
    if is_near(current["consistency"], older["consistency"]):
        return current, "Both robustbase conventions give this fit the same consistency factor."
    if is_near(older["consistency"], saved["consistency"]):
        return older, f'A robustbase before 0.99-0 made this fit. In Python, mcd(…, convention="{_OLDER}") follows it.'
    if is_near(current["consistency"], saved["consistency"]):
        return current, "robustbase 0.99-0 or later made this fit, and our default follows it."
    return current, "The consistency factor is that of no robustbase convention."


def _mcd_from_raw_estimate(saved: Fields, X: np.ndarray, alpha: float) -> Replay:
    """The search was cut short, so the saved subset is one step ahead of the raw estimate."""
    (n, p), h = X.shape, subset_size(len(X), X.shape[1], alpha)
    raw_small_sample, small_sample = small_sample_factors(n, p, alpha) if saved["raw_small_sample"] != 1 else (1, 1)
    raw: Fields = {"raw_consistency": consistency_factor(p, h / n), "raw_small_sample": raw_small_sample}
    scatter = saved["raw_covariance"] / raw["raw_consistency"] / raw_small_sample
    raw |= {"h": h, "subset": _nearest_rows(X, saved), "objective": np.linalg.slogdet(scatter)[1]}
    raw |= _raw_weights(X, saved["raw_center"], saved["raw_covariance"])
    shares = (0.975, raw["weights"].mean())
    current, older = (raw | _reweighted(X, raw["weights"], consistency_factor(p, q), small_sample) for q in shares)
    fields, note = _by_convention(saved, current, older)
    leaves_open = "the raw estimate, as R stops its search early on data of this size"
    return Replay(fields, "every later stage follows from the raw estimate", leaves_open, (note,))


def _nearest_rows(X: np.ndarray, saved: Fields) -> np.ndarray:
    distances = squared_distances(X, saved["raw_center"], saved["raw_covariance"])
    return np.sort(np.argsort(distances, kind="stable")[: saved["h"]])


def _checked(rows: np.ndarray, n: int, h: int | None = None) -> np.ndarray:
    if len(np.unique(rows)) != (h or len(rows)) or len(rows) != (h or len(rows)) or rows.min() < 0 or rows.max() >= n:
        raise ValueError(f"the saved subset is not {h or len(rows)} different rows of the {n}")
    return rows


def _cutoff(X: np.ndarray) -> float:
    return float(chdtri(X.shape[1], 0.025))


def _raw_weights(X: np.ndarray, center: np.ndarray, covariance: np.ndarray) -> Fields:
    distances = squared_distances(X, center, covariance)
    return {"raw_distances": distances, "weights": distances < _cutoff(X)}


def _reweighted(X: np.ndarray, weights: np.ndarray, consistency: float, small_sample: float) -> Fields:
    center, scatter = moments(X[weights])
    factors = {"consistency": consistency, "small_sample": small_sample}
    return factors | _final(X, center, scatter * consistency * small_sample)


def _final(X: np.ndarray, center: np.ndarray, covariance: np.ndarray) -> Fields:
    distances = squared_distances(X, center, covariance)
    return {"center": center, "covariance": covariance, "distances": distances, "outliers": distances >= _cutoff(X)}


def _mve(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    (n, p), h = X.shape, subset_size(len(X), X.shape[1], fit.number("alpha"))
    center, scatter = moments(X[_checked(saved["subset"], n, h)])
    distances = squared_distances(X, center, scatter)
    factor = np.quantile(distances, h / n) / chdtri(p, 1 - h / n)
    fields = {"h": h, "raw_center": center, "raw_covariance": scatter * factor}
    fields |= {"raw_consistency": factor, "raw_small_sample": 1.0}
    fields["criterion"] = np.median(distances) * np.exp(np.linalg.slogdet(scatter)[1] / p)
    fields |= _raw_weights(X, center, scatter * factor)
    fields |= _reweighted(X, fields["weights"], consistency_factor(p, fields["weights"].mean()), 1.0)
    return Replay(fields, "every later stage follows from the subset", _SEARCH)


def _mrcd(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    (n, p), rho = X.shape, fit.number("rho")
    rows = _checked(saved["subset"], n)
    center, scatter = moments(X[rows])
    consistency = consistency_factor(p, len(rows) / n)
    covariance = rho * saved["target"] + (1 - rho) * consistency * scatter
    scales = np.maximum(np.asarray(py_estimators.qn(X)), 0.001)  # rrcov's floor
    deviations = np.sqrt(saved["target"].diagonal())
    fields = _final(X, center, covariance) | {"h": len(rows), "consistency": consistency}
    fields |= {"precision": np.linalg.inv(covariance), "criterion": np.linalg.slogdet(covariance)[1]}
    fields["target"] = saved["target"] * np.outer(scales / deviations, scales / deviations)
    confirms = "the estimate and its distances follow from the subset, ρ and the target, whose scales are the data's"
    leaves_open = "that the subset is the best one, or the choice of ρ"
    return Replay(fields, confirms, leaves_open, tolerances={"target": (1e-6, "saved_qn")})


def _classical(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    center, covariance = moments(X)
    by_n = covariance * (1 - 1 / len(X))
    if is_near(by_n.diagonal(), saved["covariance"].diagonal()):
        return Replay(_final(X, center, by_n), "the fit follows from the data, with the divisor n")
    return Replay(_final(X, center, covariance), "the whole fit follows from the data")


def _ogk(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    """The object keeps neither its scale nor β, so the usual ones are tried."""
    n_iter = int(fit.number("iter"))

    def fits() -> Iterator[tuple[str, Fields]]:
        for scale in ("tau", "mad"):
            for beta in _BETAS:
                fields = to_fields(py_estimators.ogk(X, scale=scale, n_iter=n_iter, beta=beta, as_r=True))
                yield f'ogk(X, scale="{scale}", n_iter={n_iter}, beta={beta})', fields

    for call, fields in fits():
        if all(is_near(fields[name], saved[name]) for name in ("raw_center", "weights")):
            return Replay(fields, f"the whole fit follows from the data, as {call}")
    if given := sorted(fit.options & {"beta", "control"}):
        raise CannotReplayError(f"The fit's {' or '.join(given)} holds a setting that we do not support.")
    call, fields = next(fits())
    note = f"Neither the τ scale nor the MAD gives the saved raw centre and weights, so {call} is compared."
    return Replay(fields, "the whole fit follows from the data", notes=(note,))


def _biweight_loss(squared: np.ndarray, c: float) -> float:
    return float(np.mean(1 - (1 - np.minimum(squared / c**2, 1)) ** 3) * c**2 / 6)


def _biweight_step(
    X: np.ndarray, center: np.ndarray, covariance: np.ndarray, c: float
) -> tuple[np.ndarray, np.ndarray]:
    """The weighted mean, and the weighted scatter at the determinant of `covariance`."""
    weights = (1 - np.minimum(squared_distances(X, center, covariance) / c**2, 1)) ** 2
    center = weights @ X / weights.sum()
    scatter = (X - center).T * weights @ (X - center)
    return center, scatter * (_scale(covariance) / _scale(scatter)) ** 2


def _scale(covariance: np.ndarray) -> float:
    return float(np.exp(np.linalg.slogdet(covariance)[1] / (2 * len(covariance))))


def _expected_loss(p: int, c: float) -> float:
    t = c**2
    moment = [np.prod(p + 2 * np.arange(k)) * chdtr(p + 2 * k, t) for k in (1, 2, 3)]  # of χ², up to c²
    return moment[0] / 2 - moment[1] / (2 * t) + moment[2] / (6 * t**2) + t / 6 * (1 - chdtr(p, t))


def _s_equations(fit: SavedFit, X: np.ndarray, prefix: str = "") -> tuple[np.ndarray, np.ndarray]:
    """One more step of the S-estimate's equations, which leaves a solution where it is."""
    center, covariance, c = fit[f"{prefix}center"], fit[f"{prefix}cov"], fit.number(f"{prefix}cc")
    loss = _biweight_loss(squared_distances(X, center, covariance), c)
    center, covariance = _biweight_step(X, center, covariance, c)
    return center, covariance * loss / _expected_loss(len(center), c)


_S_OPEN = "that this solution has the smallest scale of all, or is the one that a seed would give"
_UNCONVERGED = (1e-5, "saved_s")


def _s(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    if not any(word in fit.method.upper() for word in ("S-FAST", "DET-S", "SURREAL")):
        raise UsageError(f"{fit.path.name} holds “{fit.method}”. Of CovSest's methods, we have sfast and sdet.")
    center, covariance = _s_equations(fit, X)
    fields = _final(X, saved["center"], saved["covariance"]) | {"center": center, "covariance": covariance}
    fields |= {"criterion": _scale(saved["covariance"]), "expected_loss": _expected_loss(X.shape[1], fit.number("cc"))}
    tolerances = dict.fromkeys(("center", "covariance"), _UNCONVERGED)
    return Replay(fields, "the centre and covariance solve the S-estimate's equations", _S_OPEN, tolerances=tolerances)


def _mm(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    c, start = fit.number("c1"), (fit["sest.center"], fit["sest.cov"])
    estimate, first_loss = start, _biweight_loss(squared_distances(X, *start), c)
    loss, previous, steps = first_loss, np.inf, 0
    while steps < _MM_STEPS and previous - loss > _MM_LEAST_FALL:
        estimate, previous = _biweight_step(X, *estimate, c), loss
        loss = _biweight_loss(squared_distances(X, *estimate), c)
        steps += 1
    center, covariance = estimate if loss <= first_loss else start
    fields = _final(X, center, covariance) | {"criterion": _scale(start[1]), "iterations": steps}
    fields["expected_loss"] = _expected_loss(X.shape[1], fit.number("sest.cc"))
    fields |= dict(zip(("raw_center", "raw_covariance"), _s_equations(fit, X, "sest."), strict=True))
    confirms = "the S-estimate inside solves its equations, and the MM-estimate follows from it"
    tolerances = dict.fromkeys(("raw_center", "raw_covariance"), _UNCONVERGED)
    return Replay(fields, confirms, _S_OPEN.replace("this solution", "the S-estimate"), tolerances=tolerances)


REPLAYERS: dict[str, Replayer] = {
    "mcd": _mcd,
    "CovMcd": _mcd,
    "CovOgk": _ogk,
    "CovClassic": _classical,
    "CovMve": _mve,
    "CovMrcd": _mrcd,
    "CovSest": _s,
    "CovMMest": _mm,
}
