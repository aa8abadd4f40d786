"""Notice a table that has its samples in the columns and its variables in the rows, as tables of genes do."""

import re
from collections.abc import Iterator, Sequence

import numpy as np
import pandas as pd

from harness.readers.roles import FEWEST_TELLING, words_of

_VARIABLE = re.compile(
    r"(.* )?(gene|symbol|probe|probeset|transcript|ensembl|protein|peptide|metabolite|compound|analyte|element|feature"
    r"|otu|asv|taxon|taxa|variable|wavelength|wavenumber|nm|mz|m z)s?( ?(id|name))?|id ref"
)
_VARIABLE_LABEL = re.compile(r"ENS[A-Z]*[GTP]\d{6,}.*|.+_at|ILMN_\d+|cg\d{8}|(?i:gene|otu|asv)[_ -]?\d+")
_SAMPLE = re.compile(r"(?i)(sample|patient|subject|specimen|donor|mouse)[_ .-]?\w*\d\w*|(GSM|[SE]RR)\d+.*|TCGA[-.].+")
_YEAR = re.compile(r"\D*(19|20)\d\d\D*")
_FEWEST_SAMPLES = 4
_MANY_VARIABLES = 100
_SAMPLED = 1000  # rows, and columns


def names_variables(column: str) -> bool:
    """Whether a column's name, such as "gene", says that each row is a variable."""
    return bool(_VARIABLE.fullmatch(words_of(column)))


def suggestion(values: np.ndarray, names: Sequence[str], label_column: str | None, labels: pd.Index) -> Iterator[str]:
    """Point to --transpose if the columns are alike, as samples are, and the names or the rows' levels agree."""
    rows, width = values.shape
    if width < _FEWEST_SAMPLES or rows < FEWEST_TELLING:
        return
    values = values[:: rows // _SAMPLED + 1, :: width // _SAMPLED + 1]
    rows_are_variables = names_variables(label_column or "") or _mostly(_VARIABLE_LABEL, labels)
    is_named_so = rows_are_variables or _mostly(_SAMPLE, names)
    # A panel of countries by years has rows of very different levels too, and is the right way round.
    may_be_so = label_column is not None and rows >= _MANY_VARIABLES and not _mostly(_YEAR, names)
    if (is_named_so or (may_be_so and _rows_differ_in_level(values))) and _columns_are_alike(values):
        yield (
            "The columns look like samples, and the rows like the variables measured on them. If so, `--transpose` "
            "looks for outlying samples; as it is, each row is taken for an observation."
        )


def _mostly(pattern: re.Pattern[str], names: Sequence[str] | pd.Index) -> bool:
    return bool(np.mean([bool(pattern.fullmatch(str(name))) for name in names[:_SAMPLED]]) > 0.5)


def _columns_are_alike(values: np.ndarray) -> bool:
    """Whether most columns have about the same centre and spread, which different measurements seldom have."""
    low, centres, high = np.quantile(values, (0.05, 0.5, 0.95), axis=0)
    spreads = high - low
    spread = np.median(spreads)
    is_alike = (abs(centres - np.median(centres)) < spread / 4) & (spreads > spread / 3) & (spreads < spread * 3)
    return bool(is_alike.mean() > 0.8)


def _rows_differ_in_level(values: np.ndarray) -> bool:
    """Whether the rows' levels span orders of magnitude, and vary far more than the values within a row."""
    if (values < 0).any():
        return False
    logs = np.log10(values + 1)
    levels = np.median(logs, axis=1)
    low, high = np.quantile(levels, (0.05, 0.95))
    return bool(high - low > 2 and levels.std() > 3 * np.median(logs.std(axis=1)))
