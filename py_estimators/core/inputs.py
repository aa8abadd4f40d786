"""Users' data as checked doubles, with its labels."""

import numbers
import os
import sys
import warnings
from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from py_estimators.core import threads
from py_estimators.core.errors import DroppedRowsWarning, InputError
from py_estimators.core.held_warnings import was_held

MAX_ROWS = 100_000_000
MAX_COLUMNS = 5_000
MAX_WIDE_COLUMNS = 1_000_000  # for the methods that never form a p by p matrix
_WIDE_ADVICE = ". For more columns than rows, use robpca or mrcd"
_EXACT_INTEGERS = 2**53
_COSTLIEST = 3


@dataclass(slots=True)
class Sample:
    """The rows of the input that are used. `values` may be the caller's own array: never write to it or keep it."""

    values: NDArray[np.float64]
    used: NDArray[np.bool_]  # one an input row
    columns: Any = None
    index: Any = None
    labels: list[Any] | None = None  # for the messages about a part of the input
    is_complete: bool = True  # or else `values` has NaN or Inf
    cause: str = ""  # which columns cost the rows that are not used

    @property
    def shape(self) -> tuple[int, ...]:
        """The numbers of rows and of columns."""
        return self.values.shape[-2:]

    def name(self, column: int) -> str:
        return _name(column, self.labels or self.columns)

    def names(self, columns: NDArray[np.intp]) -> str:
        """The first ten of them."""
        shown = [self.name(j).removeprefix("column ") for j in columns[:10]] + ["..."] * (len(columns) > 10)
        return f"column{'s' * (len(columns) > 1)} {', '.join(shown)}"

    def part(self, rows: NDArray[np.bool_], columns: NDArray[np.intp]) -> "Sample":
        """Some rows and columns, without labels. Its per-row results still line up with the input."""
        labels = self.labels or (range(self.values.shape[1]) if self.columns is None else self.columns)
        return Sample(self.values[np.ix_(rows, columns)], self.spread(rows, False), labels=[labels[j] for j in columns])

    def require_rows(self, needed: int, method: str) -> None:
        n, p = self.shape
        if n < needed:
            dropped = len(self.used) - n
            after = f" after leaving out {dropped} with NaN or Inf{self.cause}" if dropped and not self.labels else ""
            advice = _WIDE_ADVICE if 2 < n <= p < needed and not self.labels else ""
            raise InputError(
                f"{method} needs at least {needed} rows for p = {p} columns, but has n = {n}{after}{advice}"
            )

    def spread(self, per_row: np.ndarray, fill: float) -> np.ndarray:
        """Line per-row results up with the input, with `fill` for the rows left out."""
        if len(per_row) == len(self.used):
            return per_row
        lined_up = np.full((len(self.used), *per_row.shape[1:]), fill, per_row.dtype)
        lined_up[self.used] = per_row
        return lined_up

    def positions(self, chosen: NDArray[np.bool_]) -> NDArray[np.intp]:
        """The input positions of the chosen rows."""
        return self.spread(chosen, False).nonzero()[0]

    def chosen(self, name: str, positions: Any) -> NDArray[np.bool_]:
        """The inverse of `positions`, for rows given by the user."""
        rows = as_array(positions, name)
        if rows.ndim != 1 or rows.dtype.kind not in "iu" or not ((rows >= 0) & (rows < len(self.used))).all():
            raise InputError(f"{name} must list row positions, as whole numbers from 0 to {len(self.used) - 1}")
        chosen = np.zeros(len(self.used), bool)
        chosen[rows] = True
        if np.count_nonzero(chosen & self.used) < len(rows):
            raise InputError(f"{name} lists a row twice, or one that has a NaN or Inf")
        return chosen[self.used]


def _name(column: int, labels: Any) -> str:
    return f"column {column if labels is None else repr(labels[column])}"


def as_sample(X: Any, max_columns: int = MAX_COLUMNS, *, keep_incomplete: bool = False) -> Sample:
    """Check the data, and leave out rows with NaN or Inf, or only those without any value. A vector is one column."""
    if isinstance(X, Sample):
        return X
    return _usable_rows(*as_table(X, max_columns, fitting=True), fitting=True, keep_incomplete=keep_incomplete)


def _is_finite(values: NDArray[np.float64]) -> bool:
    return np.count_nonzero(np.isfinite(values)) == values.size


def _usable_rows(values: NDArray[np.float64], columns: Any, index: Any, fitting: bool, keep_incomplete: bool) -> Sample:
    used: Any = np.empty(len(values), bool)
    used.fill(True)
    if all(threads.run(_is_finite, threads.split(values, values.shape[1] / 3))):
        return Sample(values, used, columns, index)
    finite = np.isfinite(values)
    if fitting and len(empty := np.flatnonzero(~finite.any(axis=0))):
        raise InputError(f"{_name(empty[0], columns)} has no finite value, so no row is complete")
    if keep_incomplete:
        used, cause = ~np.isnan(values).all(axis=1), ""
    else:
        used, cause = finite.all(axis=1), _costliest(~finite, columns)
    if dropped := len(used) - np.count_nonzero(used):
        reason = "for having no value" if keep_incomplete else "for a missing or infinite value"
        warn(f"left out {dropped} of {len(used)} rows {reason}{cause}", DroppedRowsWarning)
    return Sample(values[used], used, columns, index, is_complete=bool(finite[used].all()), cause=cause)


def _costliest(holes: NDArray[np.bool_], labels: Any) -> str:
    """The columns that lack the most values, for a message."""
    counts = np.count_nonzero(holes, axis=0)
    worst = [j for j in np.argsort(-counts, kind="stable")[:_COSTLIEST] if counts[j]]
    more = ", ..." if np.count_nonzero(counts) > len(worst) else ""
    return f" ({', '.join(f'{counts[j]} in {_name(j, labels)}' for j in worst)}{more})"


def as_new_rows(X: Any, p: int, columns: Any, *, keep_incomplete: bool = False) -> Sample:
    """Rows to score against a fit. Labelled columns are matched by name, and a vector of p values is one row."""
    X, pandas = _arrow_as_pandas(X), sys.modules.get("pandas")
    if pandas and isinstance(X, pandas.Series) and p > 1:
        X = X.to_frame().T
    if pandas and isinstance(X, pandas.DataFrame) and columns is not None and not X.columns.equals(columns):
        if missing := [name for name in columns if name not in X.columns]:
            raise InputError(f"the data lack the fitted columns {missing}")
        X = X[columns]
        if X.shape[1] != p:
            raise InputError("a column label is repeated: give just the fitted columns, in their order")
    values, columns, index = as_table(X, MAX_WIDE_COLUMNS, fitting=False)
    if values.shape == (p, 1) and np.ndim(X) == 1:
        values = values.T
    if values.shape[1] != p:
        raise InputError(f"the fit has {p} columns, but the data have {values.shape[1]}")
    return _usable_rows(values, columns, index, fitting=False, keep_incomplete=keep_incomplete)


def warn(message: str, category: type[Warning]) -> None:
    """Warn at the first frame outside this package, unless the warning is held."""
    if was_held(category(message)):
        return
    package, frame, level = __file__.rsplit(os.sep, 2)[0] + os.sep, sys._getframe(1), 2
    while frame.f_back and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)


def _arrow_as_pandas(X: Any) -> Any:
    """Tables of pyarrow and polars keep their column names this way."""
    return X.to_pandas() if hasattr(X, "to_pandas") and hasattr(X, "__arrow_c_stream__") else X


def as_array(values: Any, what: str) -> np.ndarray:
    try:
        return np.asarray(values)
    except ValueError as error:
        raise InputError(f"the rows of {what} differ in length") from error
    except TypeError as error:
        raise InputError(f"{what} cannot be read as an array: {error}") from error


def as_table(X: Any, max_columns: int, fitting: bool) -> tuple[NDArray[np.float64], Any, Any]:
    if type(X) is np.ndarray and X.ndim == 2 and X.dtype == np.float64:  # nothing to convert
        _check_shape(X.shape, max_columns)
        return X, None, None
    X, pandas = _arrow_as_pandas(X), sys.modules.get("pandas")
    if pandas and isinstance(X, pandas.DataFrame | pandas.Series):
        frame = X if X.ndim == 2 else X.to_frame()
        _check_shape(frame.shape, max_columns)
        dtypes = frame.dtypes.tolist()
        values = _frame_doubles(frame, dtypes)
        if fitting:
            _check_rounding(values, [j for j, dtype in enumerate(dtypes) if dtype.kind in "iu"], frame.columns)
        return values, frame.columns, frame.index
    if hasattr(X, "toarray"):
        raise InputError("sparse matrices are not supported: pass X.toarray()")
    array = as_array(X, "the data")
    if array.ndim == 0:
        raise InputError(f"the data must be an array or a DataFrame, not {type(X).__name__}")
    _check_shape(array.shape, max_columns)
    whole = fitting and array.dtype.kind in "iu"
    if isinstance(X, list | tuple) and np.ma.MaskedArray in map(type, X):
        X = np.ma.array(X)
    if isinstance(X, np.ma.MaskedArray):
        array = np.where(np.ma.getmaskarray(X), np.nan, as_doubles(X.filled(0), "the data"))
    values = as_doubles(array, "the data").reshape(len(array), -1)
    if whole:
        _check_rounding(values, range(values.shape[1]), None)
    return values, None, None


def _check_rounding(values: NDArray[np.float64], integer_columns: Sequence[int], labels: Any) -> None:
    """Refuse integers so large that doubles keep fewer than six digits of their spread."""
    if integer_columns and (np.abs(values) > _EXACT_INTEGERS).any():
        for j in integer_columns:
            if len(sizes := np.abs(values[~np.isnan(values[:, j]), j])):
                low, middle, high = np.quantile(sizes, (0.25, 0.5, 0.75))
                if middle > _EXACT_INTEGERS and high - low < 1e6 * np.spacing(middle):
                    raise InputError(
                        f"{_name(j, labels)} has integers too large for double precision to tell apart: "
                        "subtract an offset from it"
                    )


def _check_shape(shape: tuple[int, ...], max_columns: int) -> None:
    if len(shape) > 2:
        raise InputError(f"the data must be rows by columns, not of shape {shape}")
    n, p = (*shape, 1)[:2]
    if n == 0 or p == 0:
        raise InputError(f"the data are empty: n = {n} rows, p = {p} columns")
    if n > MAX_ROWS or p > max_columns:
        advice = _WIDE_ADVICE if n <= p <= MAX_WIDE_COLUMNS else ""
        raise InputError(
            f"the limits are {MAX_ROWS:,} rows and {max_columns:,} columns, but n = {n:,} and p = {p:,}{advice}"
        )


def _frame_doubles(frame: Any, dtypes: list[Any]) -> NDArray[np.float64]:
    if all(isinstance(dtype, np.dtype) and dtype.kind in "fiub" for dtype in dtypes):
        return frame.to_numpy(np.float64)
    values = np.empty(frame.shape, order="F")
    for j, (name, column) in enumerate(frame.items()):
        if column.dtype.kind in "fiub":
            values[:, j] = column.to_numpy(np.float64, na_value=np.nan)
        elif column.dtype.name == "category":
            raise InputError(f"column {name!r} is categorical, not numeric: leave it out or convert it")
        else:
            values[:, j] = as_doubles(column.to_numpy(object, na_value=None), f"column {name!r}")
    return values


def as_doubles(array: np.ndarray, what: str) -> NDArray[np.float64]:
    if array.dtype.kind == "O":
        missing = getattr(sys.modules.get("pandas"), "NA", None)
        cells = [None if cell is missing else cell for cell in array.flat]
        for cell in cells:
            if cell is not None and not isinstance(cell, numbers.Real | Decimal | np.bool_):
                raise InputError(f"{what} must be numeric, but has {cell!r}: leave it out or convert it")
        try:
            return np.array(cells, np.float64).reshape(array.shape)
        except OverflowError as error:
            raise InputError(f"{what} has a number too large for double precision") from error
    if array.dtype.kind not in "fiub":
        raise InputError(f"{what} must be numeric (real numbers), not of type {array.dtype}")
    return array.astype(np.float64, copy=False)
