"""Compile functions with Numba when they are first needed, and cache them on disk."""

import functools
import hashlib
import os
import sys
from collections.abc import Callable, Iterable
from types import FunctionType, ModuleType
from typing import Any, ParamSpec, TypeVar

import numba
from numba.core import event
from numba.core.caching import FunctionCache
from numba.core.runtime import rtsys
from numba.extending import register_jitable

from boundwise._numerics.engine.link_only import LinkOnly

P = ParamSpec("P")
R = TypeVar("R")

on_compile: list[Callable[[], object]] = []
"""Called before anything is compiled, so that a front end can explain the pause."""

_ARITHMETIC = {"error_model": "numpy", "fastmath": {"contract"}}
OPTIONS = {"pipeline_class": LinkOnly, **_ARITHMETIC}
"""For a function that only compiled code calls."""


def jitable(function: Callable[P, R]) -> Callable[P, R]:
    """Let compiled code call `function`. From Python it stays an ordinary function."""
    # Unless told otherwise, it would inherit the option from an `inlined` caller.
    register_jitable(forceinline=False, **OPTIONS)(function)
    return function


def inlined(function: Callable[P, R]) -> Callable[P, R]:
    """Like `jitable`, but always expanded in place, which drops the results that go unused."""
    register_jitable(forceinline=True, **OPTIONS)(function)
    return function


def compiled(function: Callable[P, R]) -> Callable[P, R]:
    """An entry point from Python into compiled code. It releases the GIL.

    For work that is not one formula a row. Call it with the same types every time, since each new
    combination compiles again.
    """
    dispatcher = functools.cache(lambda: _cached_dispatcher(function, "", ()))

    @functools.wraps(function)
    def call(*args: P.args, **kwargs: P.kwargs) -> R:
        result: R = dispatcher()(*args, **kwargs)
        return result

    return call


def entry_point(
    function: Any, signature: Any, variant: str = "", uses: Iterable[Any] = (), **names: Any
) -> Callable[..., Any]:
    """Machine code for one `signature`, which is quick to load and call but checks no types.

    `function` may neither allocate nor call BLAS. The rest is as in `_cached_dispatcher`.
    """
    dispatcher = _cached_dispatcher(function, variant, uses, **names)
    if isinstance(dispatcher._cache, FunctionCache):
        dispatcher._cache = _SelfContainedCache(dispatcher.py_func)
    entry: Callable[..., Any] = dispatcher.compile(signature)
    return entry


class _SelfContainedCache(FunctionCache):  # type: ignore[misc]
    """Load code without first importing all that Numba can compile, SciPy's BLAS included.

    That takes a quarter of a short command's time, and a plain loop needs only the runtime.
    """

    def load_overload(self, signature: Any, context: Any) -> Any:
        rtsys.initialize(context)
        with self._guard_against_spurious_io_errors():
            return self._load_overload(signature, context)


def _cached_dispatcher(function: Any, variant: str, uses: Iterable[Any], **names: Any) -> Any:
    """Numba's dispatcher for a copy of `function` that also sees `names` as globals.

    Numba notices changes to a function's own file only, and two processes that add different
    variants to one cache index can corrupt it. So the copy is named for its variant and for the
    state of every module behind the functions that it `uses`.
    """
    modules: set[str] = set()
    for used in (function, *uses):
        _add_dependencies(used.__module__, modules)
    states = [os.stat(sys.modules[name].__file__ or "") for name in sorted(modules)]
    identity = repr((variant, [(state.st_size, state.st_mtime_ns) for state in states]))
    copy = FunctionType(function.__code__, function.__globals__ | names)
    copy.__qualname__ = f"{function.__name__}_{hashlib.sha256(identity.encode()).hexdigest()[:16]}"
    options = {"nogil": True, "no_cfunc_wrapper": True, **_ARITHMETIC}
    try:
        return numba.njit(cache=True, **options)(copy)
    except RuntimeError:  # no folder is writable, so each process compiles for itself
        return numba.njit(**options)(copy)


def _add_dependencies(name: str, found: set[str]) -> None:
    if name in found or not name.startswith("boundwise."):
        return
    found.add(name)
    for value in vars(sys.modules[name]).values():
        if isinstance(value, ModuleType):
            _add_dependencies(value.__name__, found)
        elif isinstance(value, FunctionType | type):
            _add_dependencies(value.__module__, found)


class _Announcer(event.Listener):  # type: ignore[misc]
    def on_start(self, _: Any) -> None:
        for callback in on_compile:
            callback()

    def on_end(self, _: Any) -> None:
        """Numba requires this method, but only the start is of interest."""


event.register("numba:compile", _Announcer())
