"""What `compare` is given: a table, the name of a data set in an R package, or a fit that R saved."""

import re
import tempfile
from dataclasses import replace
from pathlib import Path
from typing import Any, NamedTuple

import pyarrow

from harness.model.errors import UsageError
from harness.readers.table import Table, read_table
from harness.userdata.saved import SavedFit, read_fit, table_of
from r_bridge import RChoice, RError, session

_IN_PACKAGE = re.compile(r"([A-Za-z][\w.]*)::([\w.]+)")


class Source(NamedTuple):
    """The data, and the saved fit of them if there is one."""

    table: Table
    fit: SavedFit | None = None


def read_source(data: Any, fitted_to: Any = None, r: RChoice | None = None, **reading: Any) -> Source:
    """`fitted_to` gives a saved fit its data, and `reading` holds the keywords of `read_table`."""
    if isinstance(data, Source):
        return data
    fit = read_fit(Path(data)) if isinstance(data, str | Path) else None
    if fit is None:
        if fitted_to is not None:
            raise UsageError("--data gives a saved fit its data, and the first file holds no fit that we know.")
        return Source(_table(data, r, **reading))
    if fitted_to is None:
        if reading.get("columns"):
            raise UsageError("A saved fit is checked on all its columns, so leave out --columns.")
        return Source(table_of(fit), fit)
    names = reading.get("columns") or fit.columns
    try:
        table = _table(fitted_to, r, **reading | {"columns": names})
    except ValueError:  # the data name their columns otherwise than the fit does
        table = _table(fitted_to, r, **reading)
    return Source(table_of(fit, table), fit)


def _table(data: Any, r: RChoice | None, **reading: Any) -> Table:
    if isinstance(data, Table):
        return data
    found = _IN_PACKAGE.fullmatch(str(data)) if isinstance(data, str | Path) else None
    if not found or Path(data).exists():
        table = read_table(data, **reading)
        pyarrow.default_memory_pool().release_unused()  # or it keeps what the file's text needed
        return table
    package, name = found.groups()
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder, f"{name}.rds")
        try:
            session(r).call("save_dataset", package=package, name=name, path=str(path))
        except RError as error:
            raise UsageError(f"R could not give {data}: {error}") from None
        return replace(read_table(path, **reading), name=str(data))
