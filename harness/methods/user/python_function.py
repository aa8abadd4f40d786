"""Finding a user's Python function or class, and working out how to call it."""

import copy
import dis
import functools
import hashlib
import inspect
import pkgutil
import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from importlib import metadata
from pathlib import Path
from typing import Any

from harness.model.calls import Call, Formula, Verbatim, python_name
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


def resolve(name: str) -> Any:
    """Whatever "MODULE:NAME" stands for."""
    if ":" not in name:
        raise ValueError("its name has no colon")
    sys.path.insert(0, str(Path.cwd()))
    return pkgutil.resolve_name(name)


@functools.cache
def _import(target: str) -> Callable[..., Any]:
    loaded = resolve(target)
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


@dataclass(frozen=True)
class Invocation:
    """One call of a function, or of a class whose instances have `fit`.

    The function gets all of the `call`, and those of the `options` that it has parameters for.
    """

    target: Target
    call: Call
    options: Mapping[str, Any]
    seed: Any

    @functools.cached_property
    def function(self) -> Callable[..., Any]:
        return load(self.target)

    @functools.cached_property
    def parameters(self) -> Mapping[str, inspect.Parameter]:
        try:
            return inspect.signature(self.function).parameters
        except ValueError:  # a compiled function may not say, and is then given everything
            return {"options": inspect.Parameter("options", inspect.Parameter.VAR_KEYWORD)}

    @property
    def options_not_taken(self) -> list[str]:
        if any(parameter.kind is parameter.VAR_KEYWORD for parameter in self.parameters.values()):
            return []
        return [name for name in self.options if name not in self.parameters]

    @property
    def names_not_known(self) -> tuple[str, ...]:
        """The options and named arguments that no parameter has the name of."""
        names = (*self.options, *map(python_name, self.call.kwargs))
        return tuple(name for name in names if name not in self.parameters)

    @property
    def source(self) -> str:
        """The call as Python source."""
        call = self._completed(self.call.in_symbols(), stream=Verbatim(f"RRandom({self.seed})"))
        name = name_of(self.target).rpartition(":")[2]
        if inspect.isclass(self.function):
            return f"{name}({Call(**call.kwargs).text(_source)}).fit({Call(*call.args).text(_source)})"
        return f"{name}({call.text(_source)})"

    def __call__(self) -> Any:
        """The function's result, or the fitted instance."""
        stream = self.seed
        if STREAM_PARAMETER in self.parameters and not isinstance(stream, RRandom):
            stream = RRandom(self.seed)
        call = self._completed(copy.deepcopy(self.call), stream)  # it may write to its input
        if inspect.isclass(self.function):
            model: Any = self.function(**call.kwargs)
            model.fit(*call.args)
            return model
        return self.function(*call.args, **call.kwargs)

    def _completed(self, call: Call, stream: object) -> Call:
        not_taken = self.options_not_taken
        keywords = {name: value for name, value in self.options.items() if name not in not_taken}
        keywords |= {python_name(name): value for name, value in call.kwargs.items()}
        by_position = [] if inspect.isclass(self.function) else list(self.parameters)[: len(call.args)]
        for name, value in (*((name, self.seed) for name in SEED_PARAMETERS), (STREAM_PARAMETER, stream)):
            if name in self.parameters and name not in by_position:
                keywords.setdefault(name, value)
        # After a single matrix, a second parameter that must be given is the seed, whatever its name.
        second = list(self.parameters.values())[1:2] if by_position and self.call.is_one_matrix else []
        seeds = [self.seed for each in second if each.name not in keywords and _is_required(each)]
        return Call(*call.args, *seeds, **keywords)


def _source(value: Any) -> str:
    return repr(str(value) if isinstance(value, Formula) else value.tolist() if hasattr(value, "tolist") else value)


def _is_required(parameter: inspect.Parameter) -> bool:
    return parameter.default is parameter.empty and parameter.kind <= parameter.VAR_POSITIONAL
