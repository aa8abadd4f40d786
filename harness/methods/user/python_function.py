"""Finding a user's Python function or class, and working out how to call it."""

import dis
import functools
import hashlib
import inspect
import keyword
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from py_estimators import RRandom

Target = str | Callable[..., Any]  # "MODULE:NAME", or the function or class itself

STREAM_PARAMETER = "rng"
SEED_PARAMETERS = ("seed", "random_state")


def name_of(target: Target) -> str:
    """What a report calls it."""
    return target if isinstance(target, str) else getattr(_unwrapped(target), "__name__", type(target).__name__)


def load(target: Target) -> Callable[..., Any]:
    """The function or class. Its module may be a file in the current folder."""
    return _import(target) if isinstance(target, str) else target


@functools.cache
def _import(target: str) -> Callable[..., Any]:
    if ":" not in target:
        raise ValueError("its name has no colon")
    sys.path.insert(0, str(Path.cwd()))
    loaded = pkgutil.resolve_name(target)
    if not callable(loaded):
        raise TypeError("it is not a function or a class")
    return loaded


def _unwrapped(function: Any) -> Any:
    return _unwrapped(function.func) if isinstance(function, functools.partial) else function


def library_versions(target: Target) -> dict[str, str]:
    """The versions of the installed distributions that provide it, and of those that its own code names."""
    function = _unwrapped(load(target))
    names = getattr(getattr(function, "__code__", None), "co_names", ())
    used = [function, *(function.__globals__[name] for name in names if name in function.__globals__)]
    modules = [*(module.__name__ for module in map(inspect.getmodule, used) if module), *names]
    providers = _distributions()
    return {name: metadata.version(name) for each in modules for name in providers.get(each.partition(".")[0], ())}


_distributions = functools.cache(metadata.packages_distributions)


def source_hash(target: Target) -> str:
    """A hash of the file that defines it or, where there is none, of its own source or name."""
    function = _unwrapped(load(target))
    text = name_of(target)
    for owner in (inspect.getmodule(function), function):
        try:
            text = inspect.getsource(owner)  # type: ignore[arg-type]
            break
        except (OSError, TypeError):
            continue
    bound = (target.args, target.keywords) if isinstance(target, functools.partial) else ()
    return hashlib.sha256(f"{name_of(target)}{bound}{text}".encode()).hexdigest()


def is_refusal(error: Exception) -> bool:
    """Whether a port declines its input, by a `raise` or through its arithmetic, and does not just have a bug."""
    if isinstance(error, ValueError | ArithmeticError | IndexError):
        return True
    last = error.__traceback__
    while last and last.tb_next:
        last = last.tb_next
    is_raised = last is not None and dis.opname[last.tb_frame.f_code.co_code[last.tb_lasti]] == "RAISE_VARARGS"
    return is_raised and not isinstance(error, NameError | AttributeError | ImportError | NotImplementedError)


def python_name(option: str) -> str:
    """R's `n.iter` is `n_iter` in Python, and its `lambda` is `lambda_`."""
    name = option.replace(".", "_")
    return f"{name}_" if keyword.iskeyword(name) else name


@dataclass(frozen=True)
class Call:
    """One call of a function f(X, …), or of a class whose instances have `fit(X)`."""

    target: Target
    options: Mapping[str, Any]
    seed: Any

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        return load(self.target)

    @functools.cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        return inspect.signature(self.function).parameters

    @property
    def options_not_taken(self) -> list[str]:
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.parameters.values()):
            return []
        return [name for name in self.options if name not in self.parameters]

    @property
    def source(self) -> str:
        """The call as Python source."""
        by_position, keywords = self._arguments(stream=_Verbatim(f"RRandom({self.seed})"))
        arguments = [*map(repr, by_position), *(f"{name}={value!r}" for name, value in keywords.items())]
        name = name_of(self.target).rpartition(":")[2]
        if inspect.isclass(self.function):
            return f"{name}({', '.join(arguments)}).fit(X)"
        return f"{name}({', '.join(['X', *arguments])})"

    def __call__(self, X: Any) -> Any:
        """The function's result, or the fitted instance."""
        stream = self.seed
        if STREAM_PARAMETER in self.parameters and not isinstance(stream, RRandom):
            stream = RRandom(self.seed)
        by_position, keywords = self._arguments(stream)
        X = X.copy()  # it may write to its input
        if inspect.isclass(self.function):
            model: Any = self.function(**keywords)
            model.fit(X)
            return model
        return self.function(X, *by_position, **keywords)

    def _arguments(self, stream: object) -> tuple[list[Any], dict[str, Any]]:
        not_taken = self.options_not_taken
        keywords = {name: value for name, value in self.options.items() if name not in not_taken}
        keywords |= {name: self.seed for name in SEED_PARAMETERS if name in self.parameters}
        if STREAM_PARAMETER in self.parameters:
            keywords[STREAM_PARAMETER] = stream
        second = [] if inspect.isclass(self.function) else list(self.parameters.values())[1:2]
        return [self.seed for each in second if each.name not in keywords and _is_required(each)], keywords


class _Verbatim(str):
    def __repr__(self) -> str:
        return str(self)


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind <= parameter.VAR_POSITIONAL
