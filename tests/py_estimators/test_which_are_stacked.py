"""Which tables of a batch are fitted together. `test_stacked.py` holds those to the bits of single fits."""

from functools import partial

import numpy as np
import pandas as pd
import pytest

import py_estimators as pe
from py_estimators.covariance.stacked import StackedFits

TABLES = np.random.default_rng(0).normal(size=(8, 30, 2))


@pytest.mark.parametrize(
    ("shape", "is_stacked"),
    [
        ((8, 30, 2), True),
        ((7, 30, 2), False),
        ((8, 30, 1), False),
        ((8, 600, 25), True),
        ((8, 601, 2), False),
        ((8, 100, 26), False),
    ],
)
@pytest.mark.parametrize("kind", [np.asarray, list, np.float32])
def test_a_stack_has_eight_tables_of_up_to_600_rows_and_2_to_25_columns(shape, is_stacked, kind):
    stacked = StackedFits(partial(pe.ogk, as_r=True), kind(np.random.default_rng(0).normal(size=shape)))
    assert [position in stacked for position in range(shape[0])] == [is_stacked] * shape[0]
    assert stacked.left == ([] if is_stacked else list(range(shape[0])))


@pytest.mark.parametrize("options", [{"nsamp": "deterministic"}, {"converge": True}, {"start": range(9)}])
def test_only_the_plain_search_of_the_mcd_is_stacked(options):
    assert len(StackedFits(partial(pe.mcd, **options), TABLES).left) == 8
    assert not StackedFits(partial(pe.mcd, nsamp=5), TABLES).left


def test_the_arrays_of_a_batch_need_no_single_result(monkeypatch):
    expected = np.array([pe.ogk(table).center for table in TABLES])
    monkeypatch.delattr(StackedFits, "__getitem__")
    np.testing.assert_array_equal(pe.fit_each(pe.ogk, TABLES).center, expected)


def test_labelled_tables_keep_their_labels_and_one_result_is_built_once():
    batch = pe.fit_each(pe.ogk, [pd.DataFrame(table, columns=["a", "b"]) for table in TABLES])
    assert batch.center.columns.tolist() == ["a", "b"]
    assert batch[3] is batch[3]


def test_a_stacked_table_of_integers_is_checked_as_a_single_one_is():
    with pytest.raises(pe.InputError, match="integers too large"):
        pe.fit_each(pe.ogk, 2**60 + (TABLES * 1e6).astype(int))


@pytest.mark.filterwarnings("ignore::py_estimators.ExactFitWarning")
def test_a_table_with_a_rounded_relation_gets_a_fit_of_its_own():
    tables = np.random.default_rng(0).normal(size=(9, 30, 3))
    tables[4, :, 2] = tables[4, :, :2].sum(axis=1)
    assert StackedFits(pe.ogk, tables.round(1)).left == [4]
