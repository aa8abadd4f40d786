"""The study file: its schema, and reading it."""

import difflib
import re
import tomllib
from collections import Counter
from collections.abc import Iterable, Mapping
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Literal, Self

import numpy as np
from pydantic import (
    ConfigDict,
    Field,
    PlainSerializer,
    PlainValidator,
    ValidationError,
    field_validator,
    model_validator,
)
from pydantic_core import to_jsonable_python

from harness.methods import all_methods
from harness.methods.user import Choices, user_method
from harness.methods.user.python_function import name_of
from harness.model.errors import UsageError, check_version
from harness.model.method import Method
from harness.study.distributions import AnyDistribution, Distribution, Grid, Name, SampleSizes, Table
from harness.study.grids import expanded
from harness.study.user_code import Function, UserCode, as_user_code

FORMAT_VERSION = 1
SHIPPED = {name: Path(__file__).with_name(f"{name}.toml") for name in ("paper", "methods")}
MAX_REPLICATES = 1_000_000
MAX_VARIABLES = 1_000
MAX_VALUES = 200_000_000  # n·p of one replicate
MAX_FILE_BYTES = 50_000_000
ROUNDING = 1e-12  # a computed correlation matrix is this far from symmetric, or from a diagonal of 1, at most

Matrix = Annotated[list[list[float]], Field(min_length=1, max_length=MAX_VARIABLES)]


def did_you_mean(word: str, known: Iterable[str]) -> str:
    known = sorted(known)
    close = difflib.get_close_matches(word.lower(), known, n=1)
    return f"did you mean {close[0]!r}?" if close else f"choose from: {', '.join(known) or 'nothing, it has none'}"


def _check_correlation(rows: list[list[float]], key: str) -> None:
    if any(len(row) != len(rows) for row in rows):
        raise ValueError(f"{key} is not square: each of its {len(rows)} rows needs {len(rows)} numbers")
    matrix = np.array(rows)
    if len(unequal := np.argwhere(np.abs(matrix - matrix.T) > ROUNDING)):
        i, j = unequal[0]
        raise ValueError(
            f"{key} is not symmetric: row {i + 1}, column {j + 1} is {matrix[i, j]} and its mirror is {matrix[j, i]}"
        )
    if np.any(np.abs(np.diag(matrix) - 1) > ROUNDING):
        raise ValueError(f"{key} is not a correlation matrix: its diagonal must be all 1")
    smallest = np.linalg.eigvalsh(matrix)[0]
    if not smallest > ROUNDING:
        raise ValueError(
            f"{key} is not positive definite (smallest eigenvalue {smallest:.3g}); check its signs and sizes"
        )


class Correlation(Table):
    """The true correlation matrix K: uncorrelated blocks, or the whole of it."""

    blocks: Annotated[list[Matrix], Field(min_length=1)] | None = None
    matrix: Matrix | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if (self.blocks is None) == (self.matrix is None):
            raise ValueError("give exactly one of the keys blocks and matrix")
        if not 2 <= self.p <= MAX_VARIABLES:
            raise ValueError(f"a study needs from 2 to {MAX_VARIABLES:,} variables, not {self.p:,}")
        for number, part in enumerate(self._parts, 1):
            _check_correlation(part, f"blocks[{number}]" if self.blocks else "matrix")
        return self

    @property
    def _parts(self) -> list[list[list[float]]]:
        return self.blocks or [self.matrix or []]

    @property
    def p(self) -> int:
        return sum(map(len, self._parts))

    def full(self) -> np.ndarray:
        matrix = np.zeros((self.p, self.p))
        for part, member in zip(self._parts, self.membership().T == 1, strict=True):
            matrix[np.ix_(member, member)] = part
        lower = np.tril(matrix, -1)
        return lower + lower.T + np.eye(self.p)

    def membership(self) -> np.ndarray:
        """One column a block: 1 in its rows, 0 elsewhere."""
        return np.repeat(np.eye(len(self._parts)), [len(part) for part in self._parts], axis=0)


def _as_method(value: Any) -> str | UserCode:
    return value if isinstance(value, str) and ":" not in value else as_user_code(value)


def _named_after_its_method(table: Any) -> Any:
    if not isinstance(table, dict):
        return table
    method = table.get("method", "unnamed")
    name = name_of(method).rpartition(":")[2] if callable(method) or isinstance(method, str) else "unnamed"
    return {"name": name.strip("<>_"), **table}


class StudyScore(Table):
    """The user's `function(fit, truth)`: a number from an answer's fields and the true correlation matrix."""

    name: Name
    label: str | None = None
    function: Function


class StudyEstimator(Table):
    """One of our methods or a user's function, with its options, which are all the other keys of its table."""

    model_config = ConfigDict(extra="allow")

    method: Annotated[Any, PlainValidator(_as_method), PlainSerializer(lambda method: getattr(method, "name", method))]
    name: Name
    label: str | None = None
    reference: str | None = None
    ignore: list[str] | None = None
    grid: Grid | None = None

    @model_validator(mode="after")
    def _check(self) -> Self:
        if isinstance(self.method, str) and (self.reference or self.ignore):
            raise ValueError("reference and ignore go with a method of your own, given as MODULE:NAME")
        return self

    @cached_property
    def spec(self) -> Method:
        if isinstance(self.method, str):
            return all_methods()[self.method]
        return user_method(self.method.target, self.reference, Choices(ignore=self.ignore or ()))

    def __getstate__(self) -> dict[str, Any]:
        """A worker makes the spec afresh, since it may hold a function that only `UserCode` can carry there."""
        state = super().__getstate__()
        return state | {"__dict__": {key: value for key, value in state["__dict__"].items() if key != "spec"}}

    @property
    def options(self) -> dict[str, Any]:
        return dict(self.model_extra or {})

    @property
    def title(self) -> str:
        return self.label or self.name


class Study(Table):
    format_version: Literal[1] = 1
    title: str = "Monte Carlo study"
    seed: int = 1
    replicates: Annotated[int, Field(ge=1, le=MAX_REPLICATES)] = 1000
    sample_sizes: SampleSizes
    k: int | float | Literal["kaiser"] = "kaiser"
    rotation: Literal["varimax", "none"] = "varimax"
    varimax_as_r: Literal[True] | None = None
    aggregate: Literal["rss", "sum"] = "rss"
    correlation: Correlation
    scenarios: Annotated[list[AnyDistribution], Field(min_length=1, max_length=1000)]
    estimators: Annotated[list[StudyEstimator], Field(min_length=1, max_length=200)]
    scores: Annotated[list[StudyScore], Field(min_length=1, max_length=50)] | None = None

    @field_validator("k", mode="plain")
    @classmethod
    def _check_k(cls, k: Any) -> int | float | str:
        if k == "kaiser" or (type(k) is int and k >= 1) or (type(k) is float and 0 < k < 1):
            return k
        raise ValueError(f'must be a whole number from 1, "kaiser", or a share between 0 and 1, not {k!r}')

    @model_validator(mode="after")
    def _check_across_keys(self) -> Self:
        p = self.correlation.p
        if isinstance(self.k, int) and self.k > p:
            raise ValueError(f"k: {self.k} components are more than the {p} variables")
        _check_distinct("scenarios: the name", [scenario.name for scenario in self.scenarios])
        _check_distinct("estimators: the name", [estimator.name for estimator in self.estimators])
        if self.scores:
            _check_distinct("scores: the name", [score.name for score in self.scores])
        for number, scenario in enumerate(self.scenarios, 1):
            location = getattr(scenario, "location", None) if scenario.kind != "custom" else None
            if location is not None and len(location) != p:
                raise ValueError(
                    f"scenarios[{number}].location: needs {p} numbers, one a variable, not {len(location)}"
                )
            key = f"scenarios[{number}].sample_sizes" if scenario.sample_sizes else "sample_sizes"
            _check_distinct(f"{key}: the size", self.sizes_of(scenario))
            if max(self.sizes_of(scenario)) * p > MAX_VALUES:
                raise ValueError(f"{key}: n·p is limited to {MAX_VALUES:,}")
        return self

    def sizes_of(self, distribution: Distribution) -> list[int]:
        return distribution.sample_sizes or self.sample_sizes

    def user_code(self) -> list[UserCode]:
        """Every function of the user's that it names."""
        tables = (*self.scenarios, *self.estimators, *(self.scores or ()))
        return [value for table in tables for _, value in table if isinstance(value, UserCode)]

    def identity(self) -> dict[str, Any]:
        """All that decides a replicate's results. The wording and the number of replicates do not."""
        labels = {"__all__": {"label", "grid"}}
        left_out: Any = {"format_version": True, "title": True, "replicates": True}
        return self.model_dump(
            exclude=left_out | dict.fromkeys(("scenarios", "estimators", "scores"), labels), exclude_none=True
        )


def _check_distinct(what: str, values: Iterable[object]) -> None:
    value, count = Counter(values).most_common(1)[0]
    if count > 1:
        raise ValueError(f"{what} {value!r} is used {count} times; give each its own")


def _known_keys(location: tuple[int | str, ...]) -> Iterable[str]:
    schema = Study.model_json_schema()
    if location[0] == "scenarios":
        mapping = schema["properties"]["scenarios"]["items"]["discriminator"]["mapping"]
        return schema["$defs"][mapping[location[2]].rsplit("/")[-1]]["properties"]
    tables: dict[str, type[Table]] = {"correlation": Correlation, "scores": StudyScore}
    return tables.get(str(location[0]), Study).model_fields


def _describe(error: Mapping[str, Any]) -> str:
    """One line for one of pydantic's errors, with tables counted from 1."""
    location = error["loc"]
    steps = location[:2] + location[3:] if location[:1] == ("scenarios",) else location  # the third is the kind
    key = "".join(f"[{step + 1}]" if isinstance(step, int) else f".{step}" for step in steps).lstrip(".")
    match error["type"]:
        case "extra_forbidden" if location[-1] in Study.model_fields:
            problem = "belongs at the top of the file, above the first [table]"
        case "extra_forbidden":
            problem = f"unknown key; {did_you_mean(location[-1], _known_keys(location))}"
        case "model_type" | "model_attributes_type":
            problem = f"must be a table of keys, not {error['input']!r:.60}"
        case "missing":
            problem = "this key is required"
        case "union_tag_not_found":
            key, problem = f"{key}.kind", "this key is required"
        case "union_tag_invalid":
            key, problem = f"{key}.kind", f"{error['ctx']['tag']!r} is not one of {error['ctx']['expected_tags']}"
        case "string_pattern_mismatch":
            problem = f"{error['input']!r} may hold only letters, digits and . _ -; other text can go in its label"
        case "value_error":
            problem = str(error["ctx"]["error"])
        case _:
            problem = f"{error['msg'].replace('Input should', 'must')}, not {error['input']!r:.60}"
    return f"{key}: {problem}" if key else problem


def _read(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > MAX_FILE_BYTES:
            raise UsageError(f"{path} is larger than {MAX_FILE_BYTES:,} bytes, the limit for a study file.")
        return tomllib.loads(path.read_text("utf-8-sig"))
    except OSError as error:
        raise UsageError(
            f"Cannot read the study file {path}: {error.strerror}. Give a TOML file or the word 'paper' or 'methods'; "
            "`robconform init-study` writes a file to start from."
        ) from None
    except (UnicodeDecodeError, tomllib.TOMLDecodeError) as error:
        raise UsageError(f"{path} is not valid TOML in UTF-8: {error}") from None


def _plain(value: Any) -> Any:
    """With lists and numbers, as TOML gives them, in place of tuples, NumPy's types and DataFrames."""
    if isinstance(value, Mapping):
        return {key: _plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_plain(item) for item in value]
    if callable(value):
        return value
    try:
        return to_jsonable_python(value, fallback=lambda array: np.asarray(array).tolist())
    except ValueError:
        raise UsageError("The study cannot be used: it may hold only numbers, text, arrays and functions.") from None


def load_study(source: str | Path | Mapping[str, Any] | Study, *, replicates: int | None = None) -> Study:
    """A checked study from "paper", "methods", a TOML file or a mapping of its keys. No code that it names is run."""
    if isinstance(source, Study):
        origin, tables = "The study", dict(source)
    elif isinstance(source, Mapping):
        origin, tables = "The study", _plain(source)
    else:
        origin, tables = str(source), _read(SHIPPED.get(str(source), Path(source)))
    if isinstance(version := tables.get("format_version"), int):
        check_version(version, FORMAT_VERSION, origin)
    if replicates is not None:
        tables["replicates"] = _plain(replicates)
    if isinstance(tables.get("estimators"), list):
        tables["estimators"] = list(map(_named_after_its_method, tables["estimators"]))
    numbers = {}  # the table of the file that each point of a grid comes from
    for key in ("scenarios", "estimators"):
        if isinstance(tables.get(key), list):
            points = [(number, point) for number, table in enumerate(tables[key], 1) for point in expanded(table)]
            numbers[key], tables[key] = [number for number, _ in points], [point for _, point in points]
    try:
        return Study.model_validate(tables)
    except ValidationError as error:
        lines = (
            re.sub(r"^(scenarios|estimators)\[(\d+)]", lambda m: f"{m[1]}[{numbers[m[1]][int(m[2]) - 1]}]", line)
            for line in map(_describe, error.errors()[:20])
        )
        raise UsageError(
            f"{origin} cannot be used:" + "".join(f"\n  {line}" for line in dict.fromkeys(lines))
        ) from None
