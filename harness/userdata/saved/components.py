"""Replays of saved principal components."""

import numpy as np
from scipy.special import chdtri, ndtri

from harness.methods.user.pairing import column_signs
from harness.model.errors import UsageError
from harness.model.fields import Fields
from harness.userdata.saved.file import SavedFit
from harness.userdata.saved.replay import Replay, Replayer, is_near

_MAD_CONSTANT = 1.4826  # R's
_NEGLIGIBLE = 1e-8  # an orthogonal distance this small beside the data is rounding error


def _robust(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    if "skew" in fit.parts and fit.number("skew"):
        raise UsageError(f"{fit.path.name} holds a PcaHubert with skew = TRUE, which we do not have.")
    left, _, right = np.linalg.svd(saved["components"], full_matrices=False)
    model = {name: saved[name] for name in ("center", "scale", "eigenvalues")} | {"components": left @ right}
    fields = _outlier_map(X, model, saved, _level(fit), is_robust=True) | {"components": model["components"]}
    if "all_eigenvalues" in saved:
        fields["total_variance"] = saved["all_eigenvalues"].sum()
        if fit.kind != "PcaHubert":  # whose are those of an earlier stage
            fields["all_eigenvalues"] = np.append(saved["eigenvalues"], saved["all_eigenvalues"][fields["k"] :])
    confirms = "the components are orthonormal, and the scores, distances, cut-offs and flags follow from them"
    leaves_open = "that the centre, scales, components and eigenvalues are the ones that the method finds"
    notes: tuple[str, ...] = ()
    if fit.kind in ("PcaGrid", "PcaProj") and (saved["scale"] != 1).any():
        notes = (f"With scale = TRUE, {fit.kind} is known to compute its scores from the unscaled data.",)
    return Replay(fields, confirms, leaves_open, notes)


def _classical(fit: SavedFit, saved: Fields, X: np.ndarray) -> Replay:
    center, deviations, k = X.mean(axis=0), X.std(axis=0, ddof=1), saved["components"].shape[1]
    scale = deviations if is_near(deviations, saved["scale"]) else saved["scale"]
    _, singular_values, right = np.linalg.svd((X - center) / scale, full_matrices=False)
    components = right[:k].T * column_signs(right[:k].T, saved["components"])
    spectrum = singular_values**2 / (len(X) - 1)
    eigenvalues = spectrum[:k]
    model = {"center": center, "scale": scale, "eigenvalues": eigenvalues, "components": components}
    fields = model | _outlier_map(X, model, saved, _level(fit), is_robust=False)
    fields |= {"all_eigenvalues": spectrum[: len(saved.get("all_eigenvalues", ()))], "total_variance": spectrum.sum()}
    if scale is deviations or (scale == 1).all():
        return Replay(fields, "the whole fit follows from the data, up to the components' signs")
    del fields["scale"]
    return Replay(fields, "the fit follows from the data and the saved scales", "how those scales were found")


def _level(fit: SavedFit) -> float:
    return fit.number("crit.pca.distances") if "crit.pca.distances" in fit.parts else 0.975


def _outlier_map(X: np.ndarray, model: Fields, saved: Fields, level: float, *, is_robust: bool) -> Fields:
    """The scores, both distances with their cut-offs, and the flags."""
    components, k = model["components"], model["components"].shape[1]
    offsets = (X - model["center"]) / model["scale"]
    scores = offsets @ components
    distances, cutoff = np.sqrt((scores**2 / model["eigenvalues"]).sum(axis=1)), np.sqrt(chdtri(k, 1 - level))
    fields = {"k": k, "scores": scores, "score_distances": distances, "score_cutoff": cutoff}
    orthogonal = np.linalg.norm(offsets - scores @ components.T, axis=1)
    rounding = _NEGLIGIBLE * np.abs(offsets).max()
    if (orthogonal <= rounding).all():
        fields["orthogonal_distances"] = np.clip(saved.get("orthogonal_distances", 0.0), 0, rounding)
        return fields | {"orthogonal_cutoff": 0.0, "outliers": distances > cutoff}
    roots = orthogonal ** (2 / 3)
    middle, spread = roots.mean(), roots.std(ddof=1)
    if is_robust:
        middle = np.median(roots)
        spread = _MAD_CONSTANT * np.median(np.abs(roots - middle))
    orthogonal_cutoff = (middle + ndtri(level) * spread) ** 1.5
    fields |= {"orthogonal_distances": orthogonal, "orthogonal_cutoff": orthogonal_cutoff}
    return fields | {"outliers": (distances > cutoff) | (orthogonal > orthogonal_cutoff)}


REPLAYERS: dict[str, Replayer] = {
    "PcaClassic": _classical,
    **dict.fromkeys(("PcaCov", "PcaHubert", "PcaLocantore", "PcaGrid", "PcaProj"), _robust),
}
