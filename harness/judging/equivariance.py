"""Twins: harmless problems whose answers settle what the answer to a hard one must be."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from harness.model.case import Case, Dataset, Twin
from harness.model.differences import compare_fields, failing
from harness.model.fields import DISCRETE, FACTORS, Fields
from harness.model.outcome import Side
from harness.model.tolerances import Tolerance

DISTANCES = ("raw_distances", "distances")
EXTREME = 1e4  # a unit, origin or outlier beyond this is worth a twin
NEAR = 1e3  # in median absolute deviations: where a twin has its far outliers


def derived_twins(case: Case) -> Iterator[Twin]:
    """Twins for a case that brings none, such as a user's own data."""
    X, name = case.data.values, f"{case.data.name}/twin"
    if case.estimator == "mcd" and X.shape[1] == 1:
        exact = {option: value for option, value in case.options.items() if option not in ("nsamp", "scale")}
        if exact != case.options:
            yield Twin("in one column every search gives the exact MCD", case.data, options=exact)
        yield Twin("mirroring the data mirrors the estimate", Dataset(name, -X), -1.0, options=exact)
    complete = X[np.isfinite(X).all(axis=1)]
    with np.errstate(all="ignore"):
        origin = np.median(complete, axis=0)
        spread = np.median(np.abs(complete - origin), axis=0)
        unit = np.ldexp(1.0, np.frexp(spread)[1])
        plain = (X - origin) / unit
    far = np.isfinite(X) & (np.abs(plain) > EXTREME)
    has_extreme_units = ((unit > EXTREME) | (unit < 1 / EXTREME) | (np.abs(origin) / unit > EXTREME)).any()
    changes = ["the data's units and origin"] * bool(has_extreme_units) + ["how far out outliers lie"] * bool(far.any())
    if changes:
        harmless = Dataset(name, np.where(far, NEAR * np.sign(plain), plain))
        # Outliers can sway a search from anywhere, and the median ball is round in the data's own units.
        is_exact = not far.any() and (case.estimator != "olive_hawkins" or len(set(unit)) == 1)
        claim = f"the estimate is not misled by {' or by '.join(changes)}"
        yield Twin(claim, harmless, unit.tolist(), origin.tolist(), is_exact=bool(is_exact))


def twin_case(case: Case) -> Case:
    assert case.twin
    options = case.options if case.twin.options is None else case.twin.options
    return replace(case, data=case.twin.data, options=options, twin=None)


def departure_from_twin(case: Case, fields: Fields, side: Side, tolerance: Tolerance) -> str | None:
    """How an answer fails to follow from `side`'s answer to the case's twin, if it does."""
    assert case.twin
    twin = side.run(twin_case(case))
    if twin.fields is None:
        return f"the twin problem has no answer ({twin.message})"
    scale, shift = np.broadcast_to(case.twin.scale, case.data.values.shape[1]), case.twin.shift
    with np.errstate(all="ignore"):
        in_place = np.isclose((case.data.values - shift) / scale, case.twin.data.values, rtol=1e-12, atol=0).all(axis=1)
    moves = {
        **dict.fromkeys((*DISCRETE, *FACTORS, "correlation", *DISTANCES), lambda same: same),
        "objective": lambda log_determinant: log_determinant + 2 * np.log(np.abs(scale)).sum(),
        **dict.fromkeys(("raw_center", "center"), lambda center: center * scale + shift),
        **dict.fromkeys(("raw_covariance", "covariance"), lambda covariance: covariance * scale * scale[:, None]),
        "value": lambda spread: spread * scale,
    }
    expected = {name: move(twin.fields[name]) for name, move in moves.items() if name in twin.fields}
    for name in DISTANCES:  # a row that the twin moves has another distance
        if name in expected and np.shape(fields.get(name, ())) == in_place.shape:
            expected[name] = np.where(in_place, expected[name], fields[name])
    differences = compare_fields(fields, expected, tolerance)
    return "; ".join(map(str, failing(differences))) or (None if differences else "no field can be checked")
