"""Twins: harmless problems whose answers settle what the answer to a hard one must be."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np

from harness.model.case import Case, Dataset, Twin
from harness.model.differences import failing
from harness.model.fields import Field, Fields, Unit
from harness.model.trial import Trial

EXTREME = 1e4  # a unit, origin or outlier beyond this is worth a twin
NEAR = 1e3  # in median absolute deviations: where a twin has its far outliers


def derived_twins(case: Case) -> Iterator[Twin]:
    """Twins for a case that brings none, such as a user's own data."""
    X, name = case.data.values, f"{case.data.name}/twin"
    yield from case.method.twins(case)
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
        is_exact = not far.any() and (case.method.is_scale_equivariant or len(set(unit)) == 1)
        claim = f"the estimate is not misled by {' or by '.join(changes)}"
        yield Twin(claim, harmless, unit.tolist(), origin.tolist(), is_exact=bool(is_exact))


def twin_case(case: Case) -> Case:
    """The case of a case's twin."""
    assert case.twin
    options = case.options if case.twin.options is None else case.twin.options
    return replace(case, data=case.twin.data, options=options, twin=None)


def departure_from_twin(trial: Trial, fields: Fields) -> str | None:
    """How an answer fails to follow from the reference's answer to the case's twin, if it does."""
    case = trial.case
    assert case.twin
    twin = trial.reference.run(twin_case(case))
    if twin.fields is None:
        return f"the twin problem has no answer ({twin.message})"
    scale, shift = np.broadcast_to(case.twin.scale, case.data.values.shape[1]), np.asarray(case.twin.shift)
    with np.errstate(all="ignore"):
        in_place = np.isclose((case.data.values - shift) / scale, case.twin.data.values, rtol=1e-12, atol=0).all(axis=1)
    expected = {}
    for name, value in twin.fields.items():
        field = case.method.schema[name]
        expected[name] = _moved(field, value, scale, shift)
        if field.is_per_row and not field.is_discrete and np.shape(fields.get(name, ())) == np.shape(value):
            expected[name] = np.where(in_place, expected[name].T, fields[name].T).T  # a moved row lies elsewhere
    differences = trial.compare(fields, expected)
    return "; ".join(map(str, failing(differences))) or (None if differences else "no field can be checked")


def _moved(field: Field, value: Any, scale: np.ndarray, shift: np.ndarray) -> Any:
    """A field's value once the data are multiplied by `scale` and moved by `shift`."""
    match field.unit:
        case Unit.LOCATION:
            return value * scale + shift
        case Unit.SPREAD:
            return value * np.abs(scale)
        case Unit.SCATTER:
            return value * scale * scale[:, None]
        case Unit.LOG_DETERMINANT:
            return value + 2 * np.log(np.abs(scale)).sum()
        case Unit.LENGTH:
            return value * scale[0]
        case Unit.VARIANCE:
            return value * scale[0] ** 2
    return value
