"""How kernels are compiled. This and `cache.py` use private parts of Numba, so its version has an upper bound."""

import functools
import gc
import sys
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

from numba._dynfunc import make_function
from numba.core import config
from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler
from numba.core.compiler_lock import global_compiler_lock
from numba.core.registry import CPUDispatcher
from numba.core.typing import templates
from numba.extending import register_jitable

from .cache import KernelCache

Compiled = Callable[..., Any]

# Without Numba's runtime an allocation does not compile, and arrays are passed without reference counting.
_OPTIONS: dict[str, Any] = {"_nrt": False, "error_model": "numpy", "no_cfunc_wrapper": True}


def kernel(function: Compiled) -> "Kernel":
    """Compile a function that Python calls. It is cached on disk and releases the GIL."""
    compiled = Kernel(
        function, targetoptions={"nopython": True, "nogil": True, **_OPTIONS}, pipeline_class=_KernelCompiler
    )
    compiled._cache = KernelCache(function)
    return compiled


def inner(function: Compiled) -> Compiled:
    """Compile a function that only kernels call."""
    return _helper(function, forceinline=False)


def inlined(function: Compiled) -> Compiled:
    """Like `inner`, for a function too short to be worth a call."""
    return _helper(function, forceinline=True)


def _helper(function: Compiled, **options: bool) -> Compiled:
    register_jitable(pipeline_class=_HelperCompiler, **options, **_OPTIONS)(function)
    template: Any = templates.builtin_registry.functions[-1]
    template._impl_cache = _ByArguments()
    return function


class _ByArguments(dict[Any, Any]):
    """Numba compiles a helper for each set of its callers' options, which ends a key. Ours set their own."""

    def __getitem__(self, key: Any) -> Any:
        return super().__getitem__(key[:-1])

    def __setitem__(self, key: Any, value: Any) -> None:
        super().__setitem__(key[:-1], value)


class Kernel(CPUDispatcher):
    """Compiled even under NUMBA_DISABLE_JIT, which is meant for the user's own code: vectors have no Python form."""

    _cache: KernelCache

    def compile(self, sig: Any) -> Any:
        settings = vars(config)
        with global_compiler_lock:
            users_choice, settings["DISABLE_JIT"] = settings["DISABLE_JIT"], 0
            try:
                return super().compile(sig)
            finally:
                settings["DISABLE_JIT"] = users_choice


class _KernelCompiler(Compiler):
    """Runs only when the cache lacks the code."""

    def compile_extra(self, func: Compiled) -> Any:
        _explain_the_wait()
        self.state.library = _OptimizedOnce(self.state.targetctx.codegen(), func.__qualname__)
        self.state.library.enable_object_caching()
        with _without_garbage_collection():
            return super().compile_extra(func)


class _OptimizedOnce(JITCodeLibrary):
    """Without the two lighter rounds that Numba runs first, to remove reference counting that kernels do not have."""

    def _optimize_functions(self, ll_module: Any) -> None:
        ll_module.data_layout = self._codegen._data_layout

    def _optimize_final_module(self) -> None:
        passes, builder = self._codegen._module_pass_manager()
        passes.run(self._final_module, builder)


@functools.cache
def _explain_the_wait() -> None:
    """Once, and only where a person is watching."""
    if "ipykernel" in sys.modules or (sys.stderr and sys.stderr.isatty()):
        print(
            "robconform is compiling its code for this machine. That takes a few seconds for each method, and is kept "
            "for later runs. `robconform doctor --compile` does it for all of them.",
            file=sys.stderr,
            flush=True,
        )


@contextmanager
def _without_garbage_collection() -> Iterator[None]:
    """Compiling makes millions of objects, and searching them for cycles again and again takes a tenth of its time."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class _HelperCompiler(Compiler):
    """Stops at LLVM's intermediate code.

    Numba would optimise each helper and make machine code of it. Both are wasted, since every kernel takes in its
    helpers' intermediate code, and does both again for the whole.
    """

    def compile_extra(self, func: Compiled) -> Any:
        context = self.state.targetctx = self.state.targetctx.subtarget()  # a copy, to be changed
        context.get_executable = functools.partial(_executable, context.get_executable)
        self.state.library = _Intermediate(context.codegen(), func.__qualname__)
        return super().compile_extra(func)


class _Intermediate(_OptimizedOnce):
    def _optimize_final_module(self) -> None:
        pass

    def _finalize_final_module(self) -> None:
        self._finalize_dynamic_globals()
        self._finalized = True


def _executable(usual: Callable[..., Any], library: Any, description: Any, environment: Any) -> Any:
    """Numba knows a compiled function by its entry point. A helper's has no address, and is never called."""
    if not isinstance(library, _Intermediate):
        return usual(library, description, environment)
    return make_function(description.lookup_module(), description.qualname, "", 0, environment, (library,))
