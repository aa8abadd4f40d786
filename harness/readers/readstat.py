"""Files of SPSS, Stata and SAS. What they declare holds: their missing codes, and which columns are dates."""

import re
import tempfile
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from harness.readers import dates
from harness.readers.cells import Cells, from_frame

# pyreadstat's function for each ending, and the program whose formats the file uses.
FORMATS = {
    ".sav": ("read_sav", "spss"),
    ".zsav": ("read_sav", "spss"),
    ".por": ("read_por", "spss"),
    ".dta": ("read_dta", "stata"),
    ".sas7bdat": ("read_sas7bdat", "sas"),
    ".xpt": ("read_xport", "sas"),
}

# A SAS transport file is made of records of 80 bytes (SAS technical paper TS-140). A data set opens with two header
# records, and the third has its name from its ninth byte on: in 8 bytes, or 32 from version 8.
_RECORD = 80
_MEMBER_HEADER = re.compile(rb"HEADER RECORD\*{7}(MEMBER|MEMBV8)  HEADER RECORD")


def tables_in(path: Path, encoding: str) -> dict[str, Callable[[], Cells]]:
    """A function that reads each table, by its name. Only a SAS transport file can hold several."""
    members = _transport_members(path) if path.suffix.lower() == ".xpt" else {}
    if len(members) < 2:
        return {next(iter(members), path.stem): partial(_read, path, encoding)}
    return {name: partial(_read_member, content, encoding) for name, content in members.items()}


def _transport_members(path: Path) -> dict[str, tuple[memoryview, memoryview]]:
    """Each data set's records, after the file's own header. pyreadstat would take later ones for rows of the first."""
    content = memoryview(path.read_bytes())
    headers = [found for found in _MEMBER_HEADER.finditer(content) if found.start() % _RECORD == 0]
    bounds = [*(header.start() for header in headers), len(content)]
    members: dict[str, tuple[memoryview, memoryview]] = {}
    for header, end in zip(headers, bounds[1:], strict=True):
        name_at = header.start() + 2 * _RECORD + 8
        name = bytes(content[name_at : name_at + (8 if header[1] == b"MEMBER" else 32)]).decode("latin-1").strip()
        if name in members:
            name = f"{name} {len(members) + 1}"
        members[name] = content[: bounds[0]], content[header.start() : end]
    return members


def _read_member(parts: tuple[memoryview, memoryview], encoding: str) -> Cells:
    with tempfile.TemporaryDirectory() as folder:
        alone = Path(folder, "member.xpt")
        alone.write_bytes(b"".join(parts))
        return _read(alone, encoding)


def _read(path: Path, encoding: str) -> Cells:
    import pyreadstat  # slow to import

    function, program = FORMATS[path.suffix.lower()]
    keywords = {} if encoding == "utf-8" else {"encoding": encoding}  # by default, the file's own
    # Its own conversion knows only some formats, and fails the whole file for one date out of range.
    frame, metadata = getattr(pyreadstat, function)(str(path), disable_datetime_conversion=True, **keywords)
    cells = from_frame(frame)
    scales = {name: dates.scale_of(program, metadata.original_variable_types[name] or "") for name in cells.names}
    columns = list(cells.columns)
    for place, scale in enumerate(scales.values()):
        if scale and scale.origin:
            numbers = pd.to_numeric(frame.iloc[:, place], errors="coerce").to_numpy(float, na_value=np.nan)
            columns[place] = pd.Series(scale.as_text(numbers), dtype=object)
    return replace(
        cells,
        columns=columns,
        coded=metadata.variable_value_labels,
        dates=frozenset(name for name, scale in scales.items() if scale),
    )
