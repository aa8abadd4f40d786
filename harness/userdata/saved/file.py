"""The numbers in a fit that `saveRDS` wrote. No code in the file is run."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from rdata.parser import RObject, RObjectType

from harness.model.errors import UsageError
from harness.readers.r_objects import attributes, name_of, parse, strings

_VECTORS = (RObjectType.LGL, RObjectType.INT, RObjectType.REAL, RObjectType.STR)


@dataclass(frozen=True)
class SavedFit:
    """A covMcd result or an rrcov object.

    Attributes
    ----------
    kind
        Its class in R.
    parts
        Its arrays by R's names; those of a fit inside it as `sest.cov`.
    names
        The names along each axis of a part; none where it has none.
    options
        The names of the arguments in the call that made it, and in any call inside that.
    """

    path: Path
    kind: str
    r_version: str
    parts: dict[str, np.ndarray]
    names: dict[str, list[list[str]]]
    options: frozenset[str]

    def __getitem__(self, name: str) -> np.ndarray:
        if name not in self.parts:
            raise UsageError(f"The {self.kind} object in {self.path.name} lacks its part {name}.")
        return self.parts[name]

    def number(self, name: str) -> float:
        return float(self[name].flat[0])

    @property
    def columns(self) -> list[str]:
        """The names of the columns that were fitted, if it keeps them."""
        return self.names.get("loadings", self.names.get("center", [[]]))[0]

    @property
    def method(self) -> str:
        """R's own description of how it was fitted."""
        return str(self["method"].flat[0])


def read_fit(path: Path) -> SavedFit | None:
    """The fit in an .rds file; None if the file holds something else."""
    if path.suffix.lower() != ".rds":
        return None
    try:
        parsed = parse(path)
    except Exception:  # the reader of tables says what is wrong with the file
        return None
    top = parsed.object
    kind = next(iter(_text(attributes(top).get("class"))), "")
    if kind != "mcd" and not (top.info.type is RObjectType.S4 and kind.startswith(("Cov", "Pca"))):
        return None
    vectors = dict(_vectors(top))
    parts = {name: array for name, value in vectors.items() if (array := _array(value)).size}
    names = {name: _names(value) for name, value in vectors.items()}
    options = frozenset(_argument_names(_members(top).get("call")))
    version = ".".join(map(str, parsed.versions.serialized.to_bytes(3)))
    return SavedFit(path, kind, version, parts, names, options)


def _members(fit: RObject) -> dict[str, RObject]:
    """The entries of a list, or the slots of an S4 object."""
    if fit.info.type is RObjectType.VEC:
        return dict(zip(_text(attributes(fit).get("names")), fit.value, strict=False))
    return attributes(fit)


def _argument_names(call: RObject | None) -> Iterator[str]:
    while call is not None and call.info.type in (RObjectType.LANG, RObjectType.LIST):
        if call.tag:
            yield name_of(call.tag).decode(errors="replace")
        argument, call = call.value
        yield from _argument_names(argument)


def _vectors(fit: RObject, prefix: str = "") -> Iterator[tuple[str, RObject]]:
    for name, member in _members(fit).items():
        if member.info.type in _VECTORS:
            yield prefix + name, member
        elif name in ("sest", "singularity") and member.info.type in (RObjectType.S4, RObjectType.VEC):
            yield from _vectors(member, f"{name}.")
        elif name == "X" and member.info.type is RObjectType.VEC:  # a data frame
            yield from _vectors(member, "X$")


def _text(value: RObject | None) -> list[str]:
    return ["NA" if each is None else each for each in strings(value)]


def _array(value: RObject) -> np.ndarray:
    if value.info.type is RObjectType.STR:
        return np.array(_text(value))
    array: Any = np.ma.filled(np.ma.asarray(value.value).astype(float), np.nan)
    dimensions = attributes(value).get("dim")
    return array.reshape(tuple(dimensions.value), order="F") if dimensions else array


def _names(value: RObject) -> list[list[str]]:
    found = attributes(value)
    if "dimnames" in found:
        return [_text(each) for each in found["dimnames"].value]
    return [_text(found.get("names"))]
