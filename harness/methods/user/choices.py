"""What a user tells the comparison about the two results."""

import math
from collections.abc import Container, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from fnmatch import fnmatchcase

from harness.methods.user.results import plain_name
from harness.model.errors import UsageError

# R's usual names for the fields that have an error measure of their own.
USUAL_NAMES = {"cov": "covariance", "raw_cov": "raw_covariance", "cor": "correlation"}


def field_name(name: str) -> str:
    """The name under which a field is compared."""
    plain = plain_name(name)
    return USUAL_NAMES.get(plain, plain)


@dataclass(frozen=True)
class Choices:
    """How the results of an R function and its port are to be compared. Every choice is shown with the verdict.

    A name covers the parts inside that field too, and `*` in it matches anything. A paired field has its Python name.

    Parameters
    ----------
    pair : mapping
        Python's name for each of R's fields that it names otherwise.
    ignore : sequence of str
        Fields that are not compared.
    any_sign : sequence of str
        Fields whose columns may each have either sign. Those in one string, as in "loadings,scores", change together.
    from_zero : sequence of str
        Fields of positions, which Python counts from 0 and R from 1.
    tolerance : float or mapping
        The largest error allowed: for all fields, or by field. Whole numbers, flags and text must always be identical.
    only : sequence of str
        If given, no other fields are compared. An object's properties can be named too.
    absolute_tolerance : float or mapping
        A difference up to this counts as none, whatever the numbers' size: in all fields, or by field.

    Examples
    --------
    >>> list(Choices(pair={"wt": "weights"}, ignore=["call"]).sentences())
    ['By your choice, R’s wt is compared with Python’s weights.', 'By your choice, call is not compared.']
    """

    pair: Mapping[str, str] = field(default_factory=dict)
    ignore: Sequence[str] = ()
    any_sign: Sequence[str] = ()
    from_zero: Sequence[str] = ()
    tolerance: float | Mapping[str, float] = field(default_factory=dict)
    only: Sequence[str] = ()
    absolute_tolerance: float | Mapping[str, float] = field(default_factory=dict)

    def __post_init__(self) -> None:
        for name in ("ignore", "any_sign", "from_zero", "only"):
            if isinstance(value := getattr(self, name), str):
                object.__setattr__(self, name, (value,))
        for value in _by_pattern(self.tolerance).values():
            if not isinstance(value, int | float) or not 0 <= value < 1:
                raise UsageError(f"A tolerance is a relative error of at least 0 and below 1, not {value!r}.")
        for value in _by_pattern(self.absolute_tolerance).values():
            if not isinstance(value, int | float) or not 0 <= value < math.inf:
                raise UsageError(f"An absolute tolerance is a number of at least 0, not {value!r}.")

    def python_name(self, name: str) -> str:
        """The name of one of R's fields once it is paired."""
        for old, new in self.pair.items():
            old = plain_name(old)
            if name == old or name.startswith(f"{old}/"):
                return plain_name(new) + name.removeprefix(old)
        return name

    def wanted(self) -> list[str]:
        """The names in `only`, as Python has them."""
        return [self.python_name(plain_name(name.strip())) for each in self.only for name in each.split(",")]

    def ignores(self, name: str, fields: Container[str] = ()) -> bool:
        """`only` does not reach the attributes of an array among `fields`, such as the level of R's conf.int."""
        if _is_among(name, self.ignore) or not self.only:
            return _is_among(name, self.ignore)
        if name.rpartition("/")[0] in fields:
            return not any(fnmatchcase(name, field_name(pattern)) for pattern in self.wanted())
        return not _is_among(name, self.wanted())

    def not_found(self, fields: Iterable[str]) -> list[str]:
        """The names in `only`, other than patterns, that cover none of these fields."""
        names = [name.removeprefix("result/") for name in fields]
        return [each for each in self.wanted() if "*" not in each and not any(_is_among(n, [each]) for n in names)]

    def counts_from_zero(self, name: str) -> bool:
        return _is_among(name, self.from_zero)

    def sign_groups(self, names: Iterable[str]) -> list[list[str]]:
        """Those of the fields that may change sign, in groups that change together."""
        return [[name for name in names if _is_among(name, [group])] for group in self.any_sign]

    def tolerance_of(self, name: str) -> float | None:
        return _value_for(name, self.tolerance)

    def absolute_tolerance_of(self, name: str) -> float | None:
        return _value_for(name, self.absolute_tolerance)

    def sentences(self) -> Iterator[str]:
        """Each choice in words."""
        clauses = [f"R’s {old} is compared with Python’s {new}" for old, new in self.pair.items()]
        clauses += [f"{name} is not compared" for name in self.ignore]
        clauses += [f"each column of {' and '.join(each.split(','))} may have either sign" for each in self.any_sign]
        clauses += [f"{name} counts from 0 in Python and from 1 in R" for name in self.from_zero]
        clauses += [f"only {', '.join(self.only)} {'is' if len(self.wanted()) == 1 else 'are'} compared"] * bool(
            self.only
        )
        for kind, given in (("tolerance", self.tolerance), ("absolute tolerance", self.absolute_tolerance)):
            for name, value in _by_pattern(given).items():
                clauses.append(f"the {kind} {'' if name == '*' else f'of {name} '}is {value:g}")
        return (f"By your choice, {clause}." for clause in clauses)


def _by_pattern(tolerance: float | Mapping[str, float]) -> Mapping[str, float]:
    return tolerance if isinstance(tolerance, Mapping) else {"*": tolerance}


def _value_for(name: str, tolerance: float | Mapping[str, float]) -> float | None:
    """The tolerance under the longest pattern that covers the field."""
    patterns = [pattern for pattern in _by_pattern(tolerance) if _is_among(name, [pattern])]
    return _by_pattern(tolerance)[max(patterns, key=len)] if patterns else None


def _is_among(name: str, lists: Iterable[str]) -> bool:
    patterns = [field_name(pattern.strip()) for each in lists for pattern in each.split(",")]
    return any(fnmatchcase(name, pattern) or fnmatchcase(name, f"{pattern}/*") for pattern in patterns)
