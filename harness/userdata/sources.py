"""What `compare` is given: a table, the name of a data set in an R package, or a fit that R saved."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow

from harness.model.errors import UsageError
from harness.readers import roles
from harness.readers.options import ReadOptions
from harness.readers.table import Table, complete_rows, read_table
from harness.userdata.saved import SavedFit, read_fit, table_of
from r_bridge import RChoice, RError, session

_CODES = (roles.IDENTIFIER, roles.COUNTER, roles.YEARS, roles.CLASS_CODES)
_FEWEST_WITH_NONE_COMPLETE = 20  # rows
_IN_PACKAGE = re.compile(r"([A-Za-z][\w.]*)::([\w.]+)")


class Source(NamedTuple):
    """The data to fit, the same with their incomplete rows, and the saved fit of them if there is one."""

    table: Table
    whole: Table
    fit: SavedFit | None = None


def read_source(data: Any, fitted_to: Any = None, r: RChoice | None = None, **reading: Any) -> Source:
    """`fitted_to` gives a saved fit its data. `reading` holds the keywords of `read_table`, and `as_it_is`.

    A table without a complete row is refused, unless it is read `for_outliers` and is long enough to have some.
    """
    if isinstance(data, Source):
        return data
    fit = read_fit(Path(data)) if isinstance(data, str | Path) else None
    if fit is None:
        if fitted_to is not None:
            raise UsageError("--data gives a saved fit its data, and the first file holds no fit that we know.")
        return _source(data, r, **reading)
    if fitted_to is None:
        if reading.get("columns"):
            raise UsageError("A saved fit is checked on all its columns, so leave out --columns.")
        table = table_of(fit)
        return Source(table, table, fit)
    by_name: dict[str, Any] = reading | {"columns": reading.get("columns") or fit.columns}
    try:
        source = _source(fitted_to, r, **by_name)
    except ValueError:  # the data name their columns otherwise than the fit does
        source = _source(fitted_to, r, **reading)
    return Source(table_of(fit, source.table), source.whole, fit)


def _source(
    data: Any, r: RChoice | None, *, options: ReadOptions | None = None, for_outliers: bool = False, **reading: Any
) -> Source:
    options = options or ReadOptions()
    whole = _table(data, r, options=replace(options, keep_incomplete=True), **reading)
    if isinstance(data, Table) or options.keep_incomplete or reading.get("as_it_is"):
        return Source(whole, whole)
    is_worth_searching = for_outliers and len(whole.values) >= _FEWEST_WITH_NONE_COMPLETE
    return Source(whole.complete() if is_worth_searching else complete_rows(whole, options), whole)


def _table(data: Any, r: RChoice | None, **reading: Any) -> Table:
    read = _read_as_it_is if reading.pop("as_it_is", False) else read_table
    if isinstance(data, Table):
        return data
    found = _IN_PACKAGE.fullmatch(str(data)) if isinstance(data, str | Path) else None
    if not found or Path(data).exists():
        table = read(data, **reading)
        pyarrow.default_memory_pool().release_unused()  # or it keeps what the file's text needed
        return table
    package, name = found.groups()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.rds")
        try:
            session(r).call("save_dataset", package=package, name=name, path=str(path))
        except RError as error:
            raise UsageError(f"R could not give {data}: {error}") from None
        return replace(read(path, **reading), name=str(data))


def _read_as_it_is(source: Any, *, options: ReadOptions, **reading: Any) -> Table:
    """Every row, and every column of numbers: what a user's function makes of gaps and codes is for it to say."""
    table = read_table(source, options=options, **reading)
    if options.transpose or options.compositional:
        return table
    codes = [name for name, why in table.dropped_columns.items() if why in _CODES]
    if table.label_column and not reading.get("index") and table.labels.astype(str).str.isdigit().all():
        codes.append(table.label_column)
    if codes and not reading.get("columns"):
        table = read_table(source, options=replace(options, keep=[*{*options.keep, *codes}]), **reading)
    return table
