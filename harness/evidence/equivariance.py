"""The twins that any method's data may call for: plain units, or nearer outliers."""

from collections.abc import Iterator

import numpy as np

from harness.model.case import Case, Dataset, Twin

EXTREME = 1e4  # a unit, origin or outlier beyond this is worth a twin
NEAR = 1e3  # in median absolute deviations: where a twin has its far outliers


def derived_twins(case: Case, is_scale_equivariant: bool) -> Iterator[Twin]:
    """A harmless problem with the same answer, if these data are extreme."""
    X, name = case.data.values, f"{case.data.name}/twin"
    complete = X[np.isfinite(X).all(axis=1)]
    if not len(complete):
        return
    with np.errstate(all="ignore"):
        origin = np.median(complete, axis=0)
        deviations = np.abs(complete - origin)
        spread = np.median(deviations, axis=0)
        spread = np.where(spread > 0, spread, deviations.mean(axis=0))
        own_unit = np.ldexp(1.0, np.frexp(spread)[1])
        is_far = np.isfinite(X) & (np.abs(X - origin) / own_unit > EXTREME)
        unit = own_unit if is_scale_equivariant else np.full_like(own_unit, own_unit.max())
        plain = (X - origin) / unit
    if ((unit > EXTREME) | (unit < 1 / EXTREME) | (np.abs(origin) / own_unit > EXTREME)).any():
        claim = "the estimate follows the data's units and origin"
        yield Twin(claim, Dataset(name, plain), unit.tolist(), origin.tolist())
    elif is_far.any() and case.method.is_robust:
        nearer = Dataset(name, np.where(is_far, origin + NEAR * own_unit * np.sign(plain), X))
        # Outliers can sway a search from anywhere, so a right answer need not follow.
        yield Twin("moving an outlier further out changes nothing", nearer, is_exact=False)
