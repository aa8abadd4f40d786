"""Saving and loading results.

A file is a ZIP archive. `result.json` has the format's version, the package's version and the result. In it, None,
text and finite numbers stand for themselves, and every other value is an object whose "kind" says what it is.
Arrays are members in NumPy's .npy format, and labels in Arrow's Feather format. Nothing is pickled.

A dataclass is stored by its name and those of its fields, so renaming either needs a new format and a migration.
A new field only needs a default.
"""

import dataclasses
import io
import json
import math
import os
import sys
import uuid
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from py_estimators.core.errors import InputError
from py_estimators.core.labels import axes_of
from py_estimators.core.migration import from_format_1

FORMAT = "robconform result"
FORMAT_VERSION = 2
_MANIFEST = "result.json"
_MOST_PACKED = 20  # `save` does not compress, and a file that was packed again this tightly is not one of its own


class _Archive(zipfile.ZipFile):
    """A ZIP archive in which an array that several fields share is stored once, and read once."""

    def __init__(self, *arguments: Any) -> None:
        super().__init__(*arguments)
        self.arrays: dict[str, np.ndarray] = {}
        self.format_version = FORMAT_VERSION

    def put(self, array: np.ndarray) -> str:
        """Store an array, and return its member's name."""
        for member, stored in self.arrays.items():
            if stored is array:
                return member
        member = f"{len(self.filelist)}.npy"
        with self.open(member, "w", force_zip64=True) as file:
            np.lib.format.write_array(file, array, allow_pickle=False)
        self.arrays[member] = array
        return member

    def get(self, member: str) -> np.ndarray:
        if member not in self.arrays:
            content = io.BytesIO(self.read(member))  # whole, so that its checksum is verified first
            self.arrays[member] = np.lib.format.read_array(content, allow_pickle=False)
        return self.arrays[member]


class Storable:
    """Gives a result its `save` method."""

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write this result to a file, from which `load` reads it.

        The file holds every field, the labels, the options and the version of this package.

        Parameters
        ----------
        path : str or path-like
            The file's whole name. An existing file is replaced only once the new one is complete.
        """
        from importlib.metadata import version

        target = Path(path).resolve()
        if not target.parent.is_dir():
            raise FileNotFoundError(f"cannot save {target.name}: there is no folder {target.parent}")
        unfinished = target.with_name(f".{uuid.uuid4().hex}.tmp")
        try:
            with unfinished.open("xb") as file:
                with _Archive(file, "w") as archive:
                    manifest = {
                        "format": FORMAT,
                        "format_version": FORMAT_VERSION,
                        "version": version("robconform"),
                        "result": _encode(self, archive),
                    }
                    archive.writestr(_MANIFEST, json.dumps(manifest, indent=1, allow_nan=False))
                file.flush()
                os.fsync(file.fileno())
            unfinished.replace(target)
        finally:
            unfinished.unlink(missing_ok=True)


def load(path: str | os.PathLike[str]) -> Any:
    """Read a result that its `save` method wrote. No code in the file is run.

    Parameters
    ----------
    path : str or path-like
        The file.

    Returns
    -------
    Estimate, PCAResult, Discriminant or MeansTest
        The result as it was saved, ready to score new rows.

    Raises
    ------
    InputError
        If the file is something else, is damaged, or has a newer format than this version reads.

    Examples
    --------
    >>> import tempfile
    >>> from py_estimators import pearson
    >>> with tempfile.TemporaryDirectory() as folder:
    ...     pearson([[1, 2], [2, 1], [3, 6]]).save(f"{folder}/fit.zip")
    ...     load(f"{folder}/fit.zip").center
    array([2., 3.])
    """
    try:
        with _Archive(path) as archive:
            if sum(member.file_size for member in archive.filelist) > _MOST_PACKED * Path(path).stat().st_size:
                raise ValueError(f"it unpacks to over {_MOST_PACKED} times its size")
            manifest = json.loads(archive.read(_MANIFEST))
            if manifest["format"] != FORMAT:
                raise ValueError(f"its format is {manifest['format']!r}")
            if manifest["format_version"] > FORMAT_VERSION:
                raise _NewerFile(f"format {manifest['format_version']}")
            archive.format_version = manifest["format_version"]
            if not isinstance(result := _decode(manifest["result"], archive), Storable):
                raise ValueError("it holds no result")
            return result
    except _NewerFile as error:
        raise InputError(
            f"{path} was saved by robconform {manifest['version']}, and this version does not know its {error}: "
            "upgrade robconform"
        ) from None
    except (FileNotFoundError, IsADirectoryError, PermissionError):
        raise
    except Exception as error:  # damage can show in any of the libraries that read a part
        raise InputError(f"{path} is not a saved result, or is damaged: {error}") from error


class _NewerFile(Exception):
    """Names what a file has that this version lacks."""


def _encode(value: Any, archive: _Archive) -> Any:
    """A value as JSON. Its arrays and labels go into the archive."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not math.isfinite(value):
        return {"kind": "float", "text": str(value)}
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, np.ndarray):
        return {"kind": "array", "member": archive.put(value)}
    if isinstance(value, list | tuple):
        kind = "list" if isinstance(value, list) else "tuple"
        return {"kind": kind, "items": [_encode(item, archive) for item in value]}
    if isinstance(value, dict):
        return {"kind": "dict", "items": {name: _encode(item, archive) for name, item in value.items()}}
    if _is_our_dataclass(type(value)):
        fields = {field.name: _encode(_held(value, field.name), archive) for field in dataclasses.fields(value)}
        return {"kind": "record", "type": type(value).__name__, "items": fields}
    if (pandas := sys.modules.get("pandas")) and isinstance(value, pandas.Index):
        levels = [_encode_level(value.get_level_values(level), archive) for level in range(value.nlevels)]
        return {"kind": "labels", "levels": levels, "names": _encode(list(value.names), archive)}
    raise InputError(f"cannot save {value!r}, of type {type(value).__name__}. If it is a label, convert it to text")


def _encode_level(labels: Any, archive: _Archive) -> Any:
    import pandas as pd

    if labels.inferred_type.startswith("mixed"):  # such as 0, 1, "total"; an Arrow column has one type
        return _encode(labels.tolist(), archive)
    if labels.dtype == "category":  # Arrow cannot read back categories that are intervals, as those of pd.cut
        categories, codes = _encode(labels.categories, archive), _encode(np.asarray(labels.codes), archive)
        return {"kind": "categories", "categories": categories, "codes": codes, "ordered": bool(labels.ordered)}
    member, buffer = f"{len(archive.filelist)}.feather", io.BytesIO()
    labels.to_frame(index=False, name="labels").to_feather(buffer, compression="uncompressed")
    if not pd.Index(_column(buffer.getvalue())).equals(labels):
        raise InputError(f"cannot save labels of type {labels.dtype}: convert them to text")
    archive.writestr(member, buffer.getvalue())
    return {"kind": "column", "member": member}


def _held(record: Any, name: str) -> Any:
    """A field's value without labels. One that is yet to be computed stays so if its recipe is itself a dataclass."""
    if not hasattr(record, "__dict__") or name not in vars(record):
        return getattr(record, name)
    value = vars(record)[name]
    if callable(value) and not dataclasses.is_dataclass(value):
        return value()
    return value


def _decode(stored: Any, archive: _Archive) -> Any:
    if not isinstance(stored, dict):
        return stored
    match stored["kind"]:
        case "float":
            return float(stored["text"])
        case "array":
            return archive.get(stored["member"])
        case "list":
            return [_decode(item, archive) for item in stored["items"]]
        case "tuple":
            return tuple(_decode(item, archive) for item in stored["items"])
        case "dict":
            return {name: _decode(item, archive) for name, item in stored["items"].items()}
        case "record":
            fields = {name: _decode(item, archive) for name, item in stored["items"].items()}
            name = stored["type"]
            if archive.format_version == 1:
                name, fields = from_format_1(name, fields)
            return _with_agreeing_axes(_record_type(name, set(fields))(**fields))
        case "column":
            return _column(archive.read(stored["member"]))
        case "categories":
            import pandas as pd

            codes, categories = _decode(stored["codes"], archive), _decode(stored["categories"], archive)
            return pd.Categorical.from_codes(codes, categories, stored["ordered"])
        case "labels":
            return _labels([_decode(level, archive) for level in stored["levels"]], _decode(stored["names"], archive))
    raise _NewerFile(f"values of kind {stored['kind']!r}")


def _column(content: bytes) -> Any:
    import pandas as pd

    return pd.read_feather(io.BytesIO(content))["labels"]


def _with_agreeing_axes(record: Any) -> Any:
    """Kernels check no index, so arrays of the wrong size must not get past here."""
    lengths: dict[str, int] = {}
    for name, axes in axes_of(record).items() if hasattr(record, "__dict__") else ():
        if axes and isinstance(value := vars(record)[name], np.ndarray):
            for axis, length in zip(axes, value.shape, strict=True):
                if lengths.setdefault(axis, length) != length:
                    raise ValueError(f"{name} has a wrong shape")
    return record


def _labels(levels: list[Any], names: list[Any]) -> Any:
    import pandas as pd

    indexes = [pd.Index(level, tupleize_cols=False) for level in levels]
    if len(indexes) == 1:
        return indexes[0].set_names(names)
    return pd.MultiIndex.from_arrays(indexes, names=names)


def _is_our_dataclass(candidate: object) -> bool:
    is_class = isinstance(candidate, type) and dataclasses.is_dataclass(candidate)
    return is_class and candidate.__module__.startswith("py_estimators.")


def _record_type(name: str, fields: set[str]) -> type:
    """This package's dataclass of that name and with those fields, wherever it is now defined."""
    for module_name, module in list(sys.modules.items()):
        if module_name.startswith("py_estimators."):
            found: Any = vars(module).get(name)
            if _is_our_dataclass(found) and fields <= {field.name for field in dataclasses.fields(found)}:
                return found
    raise _NewerFile(f"kind of {name}")
