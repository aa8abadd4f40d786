import numpy as np
import pytest

from harness.evidence import invariants
from harness.methods import make_case
from harness.model.case import Dataset
from harness.model.differences import compare_fields, digits_of, failing, field_error
from harness.model.fields import STANDARD, UP_TO_SIGN, Field, Unit, schema_with, to_fields

COVARIANCE = np.array([[4.0, 1.0], [1.0, 9.0]])
FIELDS = {"center": np.array([1.0, 0.0]), "covariance": COVARIANCE, "subset": np.array([0, 2, 3]), "h": 3}


def broken_property(fields, X):
    return invariants.broken_property(fields, make_case("covMcd", Dataset("X", X)))


@pytest.mark.parametrize("units", [(1, 1), (1e-150, 1e-150), (1e150, 1e-6)])
def test_errors_do_not_depend_on_units(units):
    scale = np.outer(units, units)
    reference = {"center": FIELDS["center"] * units, "covariance": COVARIANCE * scale}
    moved = {
        "center": (FIELDS["center"] + [0, 3e-4]) * units,
        "covariance": (COVARIANCE + 6e-4 * (1 - np.eye(2))) * scale,
    }
    assert [d.error for d in compare_fields(moved, reference)] == pytest.approx([1e-4, 1e-4])


def test_nan_equals_nothing():
    fields = {"objective": np.nan, "distances": np.array([1.0, np.nan])}
    assert [d.ok for d in compare_fields(fields, fields)] == [False, False]


def test_rows_left_out_are_not_compared():
    fields = {"used": np.array([True, False]), "distances": np.array([1.0, np.nan])}
    assert not failing(compare_fields(fields, fields))


def test_a_wrong_shape_is_not_broadcast():
    assert field_error(STANDARD["center"], {"center": np.array([0.0])}, FIELDS | {"center": np.zeros(2)}) == np.inf


def test_only_shared_fields_are_compared_in_the_order_of_the_stages():
    found = compare_fields({"covariance": COVARIANCE, "subset": np.array([0, 1, 3]), "objective": 1.0}, FIELDS)
    assert [(d.name, d.error) for d in found] == [("subset", 1), ("covariance", 0)]


def test_conditioning_widens_distances_but_not_the_covariance():
    reference = {"covariance": np.array([[1, 1 - 1e-8], [1 - 1e-8, 1]]), "distances": np.ones(3)}
    assert [d.tolerance.reason for d in compare_fields(reference, reference)] == ["default", "conditioning"]


def test_a_methods_own_fields_take_their_place_in_their_stage():
    schema = schema_with(
        [Field("rho", "", Unit.RATIO, "raw estimate"), Field("weights", "n", Unit.ABSOLUTE, "weights")]
    )
    reference = {"center": np.ones(2), "weights": np.array([0.3, 1.0]), "rho": 0.1}
    found = compare_fields(reference | {"weights": np.array([0.1 + 0.2, 1.0]), "rho": 0.9}, reference, schema)
    assert [(d.name, d.ok) for d in found] == [("rho", False), ("weights", True), ("center", True)]


def test_fields_that_are_up_to_sign_must_change_sign_together():
    reference = {"components": np.eye(2), "scores": COVARIANCE}
    flipped = {name: value * [1, -1] for name, value in reference.items()}
    assert failing(compare_fields(flipped, reference))
    assert not failing(compare_fields(flipped, reference, schema_with(UP_TO_SIGN)))
    assert failing(compare_fields(flipped | {"scores": COVARIANCE}, reference, schema_with(UP_TO_SIGN)))


def test_digits():
    assert [digits_of(error) for error in (0, 1e-20, 1e-8, 5, np.inf, None)] == [16, 16, 8, 0, 0, 0]


def test_a_subset_may_be_a_mask_or_unsorted():
    for subset in ([True, False, True], [2, 0]):
        assert to_fields({"subset": subset})["subset"].tolist() == [0, 2]


@pytest.mark.parametrize(
    ("covariance", "finding"),
    [([[1, 2], [2, 1]], "not positive semi-definite"), ([[-1, 0], [0, 1]], "negative"), ([[np.nan] * 2] * 2, "finite")],
)
def test_broken_properties(covariance, finding):
    assert finding in broken_property({"covariance": np.array(covariance, float)}, np.eye(2))
    assert broken_property(FIELDS, np.eye(2)) is None


def test_an_exact_fit_is_checked_against_the_data():
    X = np.array([[0.0, 0.0], [1.0, 1.0], [2.0, 2.0], [0.0, 5.0]])
    line = {"exact_fit": True, "center": np.ones(2), "covariance": np.ones((2, 2)), "weights": np.array([1, 1, 1, 0])}
    assert broken_property(line, X) is None
    assert "not on its hyperplane" in broken_property(line | {"weights": np.ones(4)}, X)
    assert "not singular" in broken_property(line | {"covariance": COVARIANCE}, X)
