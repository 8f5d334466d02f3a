"""A Numba pipeline for functions that only other compiled functions call.

Numba optimises every function and turns it into machine code, then does so again inside each of its
callers. Leaving both to the outermost function cuts compilation nearly in half.
"""

from typing import Any

from numba.core.codegen import JITCodeLibrary
from numba.core.compiler import Compiler


class _Unfinished(JITCodeLibrary):  # type: ignore[misc]
    def _optimize_final_module(self) -> None:
        """Left to the caller, like the machine code."""

    def _finalize_final_module(self) -> None:
        self._finalized = True


class LinkOnly(Compiler):  # type: ignore[misc]
    def compile_extra(self, function: Any) -> Any:
        context = self.state.targetctx
        self.state.flags.no_compile = True
        self.state.library = _Unfinished(context.codegen(), function.__qualname__)
        result = super().compile_extra(function)
        # Numba files an implementation under its entry point, which must be a built-in function.
        # This one is never called, and only has to be unique.
        entry_point = [None].copy
        context.insert_user_function(entry_point, result.fndesc, [result.library])
        return result._replace(entry_point=entry_point)
