import numpy as np
import pytest


@pytest.fixture(scope="session")
def hbk(samples):
    """Its first 14 rows are outliers."""
    return samples.tables["hbk"].values[:, :3]


@pytest.fixture(scope="session")
def octane(samples):
    return samples.tables["octane"].values[:, 1:]


@pytest.fixture(scope="session")
def spectra():
    """40 rows near a plane in 120 columns, of which the first four are far from it."""
    rng = np.random.default_rng(1)
    X = rng.normal(size=(40, 2)) * [4, 2] @ rng.normal(size=(2, 120)) + rng.normal(size=(40, 120)) / 3
    X[:4] += rng.normal(size=(4, 120)) * 3
    X.flags.writeable = False
    return X
