"""The objects in an .rds or .RData file, parsed but not interpreted. No code in the file is run."""

import sys
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from rdata import parser
from rdata.parser import DEFAULT_ALTREP_MAP, CharFlags, RData, RObject, RObjectType
from rdata.parser._xdr import ParserXDR

from harness.readers.packing import unpacked
from py_estimators import InputError

_WORKSPACE_MARKS = (b"RDX2\n", b"RDX3\n")
_XDR_MARK = b"X\n"
_DEEPEST = 50_000  # calls; the parser goes two deeper for each object of a workspace

# The parser stops at a type that it does not know, even far from the table. No table needs these types, so each is read
# as another that the file lays out in the same way (R Internals, "Serialization Formats").
_READ_AS = {
    24: RObjectType.CHAR,  # a raw vector
    248: RObjectType.NAMESPACE,  # an attached package
    250: RObjectType.BASEENV,  # the namespace of base
    252: RObjectType.NILVALUE,  # the value of an argument that was never evaluated
}


class _TolerantParser(ParserXDR):
    def __init__(self, data: memoryview) -> None:
        super().__init__(data, expand_altrep=True, altrep_constructor_dict=DEFAULT_ALTREP_MAP)
        self._bytes = self.file.getbuffer()

    def parse_R_object(
        self,
        reference_list: list[RObject] | None = None,
        bytecode_rep_list: list[RObject | None] | None = None,
        info_int: int | None = None,
    ) -> RObject:
        type_at = self.file.tell() + 3  # the lowest byte of the object's flags
        has_flags = info_int is None or info_int in _READ_AS  # bytecode has objects without any
        if has_flags and self._bytes[type_at] in _READ_AS:
            self._bytes[type_at] = _READ_AS[self._bytes[type_at]].value
        return super().parse_R_object(reference_list, bytecode_rep_list, info_int)


def parse(path: Path) -> RData:
    content = memoryview(unpacked(path))
    if content[:5] in _WORKSPACE_MARKS:
        content = content[5:]
    with warnings.catch_warnings(action="ignore"), _deep_recursion():  # it warns of every file that it cannot name
        if content[:2] != _XDR_MARK:  # saved with ascii = TRUE or xdr = FALSE, or not from R at all
            return parser.parse_data(content.tobytes())
        try:
            return _TolerantParser(content[2:]).parse_all()
        except (NotImplementedError, KeyError, RecursionError) as error:
            raise InputError(
                f"{path.name} holds a kind of R object that cannot be read here ({error}). In R, save the table alone: "
                'saveRDS(as.data.frame(x), "table.rds")'
            ) from error


@contextmanager
def _deep_recursion() -> Iterator[None]:
    usual = sys.getrecursionlimit()
    sys.setrecursionlimit(max(usual, _DEEPEST))
    try:
        yield
    finally:
        sys.setrecursionlimit(usual)


def pairs(pairlist: RObject | None) -> Iterator[tuple[bytes, RObject]]:
    """The names and values of a workspace or of an object's attributes."""
    while pairlist is not None and pairlist.info.type is RObjectType.LIST and pairlist.tag:
        name = name_of(pairlist.tag)
        value, pairlist = pairlist.value
        yield name, value


def name_of(tag: RObject) -> bytes:
    """A file holds each symbol once, and refers to it after that."""
    return (tag.referenced_object or tag).value.value


def attributes(value: RObject) -> dict[str, RObject]:
    return {name.decode(errors="replace"): attribute for name, attribute in pairs(value.attributes)}


def strings(vector: RObject | None, encoding: str = "utf-8") -> list[str | None]:
    """A character vector, with None for NA. `encoding` is that of the strings that are not marked with their own."""
    if vector is None or vector.info.type is not RObjectType.STR:
        return []
    return [None if string.value is None else _decoded(string, encoding) for string in vector.value]


def _decoded(string: RObject, encoding: str) -> str:
    if string.info.gp & CharFlags.LATIN1:
        return string.value.decode("cp1252", errors="replace")  # which is what R takes "latin1" for
    if string.info.gp & CharFlags.UTF8:
        return string.value.decode(errors="replace")
    return string.value.decode(encoding)
