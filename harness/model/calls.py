"""The arguments of one call, and the arrays among them, which can be nudged and shrunk."""

import keyword
from collections.abc import Callable, Iterable, Iterator, Mapping
from itertools import chain, count
from typing import Any

import numpy as np
import pandas as pd

SHORT = 8  # a list of no more plain values is written out in the text of a call


class Formula(str):
    """A model formula. R gets it as a formula, and Python as text. Like your script, it is code that R runs.

    Examples
    --------
    >>> Formula("y ~ x + g")
    Formula('y ~ x + g')
    """

    def __repr__(self) -> str:
        return f"Formula({str(self)!r})"


class Call:
    """The positional and named arguments that a Python function and an R function are both given.

    R gets the natural R value of each. A name is spelt as in Python: `var_equal` reaches R's `var.equal`.

    Examples
    --------
    >>> Call([1.5, 2.0, 4.0], mu=2)
    Call([1.5, 2.0, 4.0], mu=2)
    """

    def __init__(self, /, *args: Any, **kwargs: Any) -> None:
        self.args, self.kwargs = args, kwargs

    def __repr__(self) -> str:
        return f"Call({self.text(repr)})"

    def items(self) -> Iterator[tuple[str, Any]]:
        """Each argument with its name, which is empty for a positional one."""
        return chain((("", value) for value in self.args), self.kwargs.items())

    def text(self, show: Callable[[Any], str]) -> str:
        """The arguments as they stand between a call's brackets."""
        return ", ".join(f"{name}={show(value)}" if name else show(value) for name, value in self.items())

    @property
    def is_one_matrix(self) -> bool:
        first = self.args[0] if len(self.args) == 1 and not self.kwargs else None
        return type(first) is np.ndarray and first.ndim == 2 and first.dtype == np.float64

    def symbols(self) -> list[str]:
        """For each argument, the variable that stands for it in the text of a call; "" if it is written out."""
        first = "X" if self.args and getattr(self.args[0], "ndim", 0) == 2 else "x"
        names = chain((first, "y", "z"), (f"x{number}" for number in count(4)))
        free = (name for name in names if name not in self.kwargs)
        return ["" if _is_short(value) else python_name(name) or next(free) for name, value in self.items()]

    def variables(self) -> dict[str, Any]:
        """The arguments that have a symbol, by that symbol."""
        return {symbol: value for symbol, (_, value) in zip(self.symbols(), self.items(), strict=True) if symbol}

    def in_symbols(self) -> "Call":
        """The call as it is shown, with each symbol in the place of its value."""
        values = [Verbatim(symbol) or value for symbol, (_, value) in zip(self.symbols(), self.items(), strict=True)]
        return Call(*values[: len(self.args)], **dict(zip(self.kwargs, values[len(self.args) :], strict=True)))

    def map_arrays(self, change: Callable[[Any], Any]) -> "Call":
        """The call with `change` applied to each array, frame or list of plain values, however deep it lies."""
        return Call(*(_mapped(each, change) for each in self.args), **_mapped(self.kwargs, change))

    def map_numbers(self, change: Callable[[np.ndarray], np.ndarray]) -> "Call":
        """The call with `change` applied to the doubles of each array, and of each column of a frame."""
        return self.map_arrays(lambda array: _with_doubles(array, change))

    def arrays(self) -> list[Any]:
        found: list[Any] = []
        self.map_arrays(found.append)
        return found

    def with_arrays(self, arrays: Iterable[Any]) -> "Call":
        """The call with these in the places of `arrays()`."""
        following = iter(arrays)
        return self.map_arrays(lambda _: next(following))

    def numbers(self) -> list[np.ndarray]:
        """All that `map_numbers` reaches."""
        found = []

        def note(values: np.ndarray) -> np.ndarray:
            found.append(values)
            return values

        self.map_numbers(note)
        return found


class Verbatim(str):
    """Text that is shown without quotes."""

    def __repr__(self) -> str:
        return str(self)


def python_name(option: str) -> str:
    """R's `n.iter` is `n_iter` in Python, and its `lambda` is `lambda_`."""
    name = option.replace(".", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


def is_plain_list(value: Any) -> bool:
    """Whether it is a list or a tuple of single values, which R takes as a vector."""
    return isinstance(value, list | tuple) and all(map(pd.api.types.is_scalar, value))


def _is_short(value: Any) -> bool:
    """Whether its `repr` is short, and is source that needs no import."""
    items = value if isinstance(value, list | tuple) and len(value) <= SHORT else [value]
    is_literal = (
        type(each) in (bool, int, str, Formula) or (type(each) is float and np.isfinite(each)) for each in items
    )
    return value is None or all(is_literal)


def _mapped(value: Any, change: Callable[[Any], Any]) -> Any:
    if is_plain_list(value) or getattr(value, "ndim", 0) > 0:
        return change(value)
    if isinstance(value, Mapping):
        return {key: _mapped(each, change) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return type(value)(_mapped(each, change) for each in value)
    return value


def _with_doubles(array: Any, change: Callable[[np.ndarray], np.ndarray]) -> Any:
    if isinstance(array, pd.DataFrame):
        changed = array.copy()
        for place in range(array.shape[1]):
            changed.isetitem(place, _with_doubles(array.iloc[:, place], change))
        return changed
    if isinstance(array, list | tuple):
        has_doubles = array and all(isinstance(each, float) for each in array)
        return type(array)(change(np.array(array)).tolist()) if has_doubles else array
    if isinstance(array, pd.Series) and array.dtype == np.float64:
        return pd.Series(change(array.to_numpy()), array.index, name=array.name)
    return change(array) if type(array) is np.ndarray and array.dtype == np.float64 else array
