"""Compiling with Numba. Importing this module is what loads it, so only the fits that need a loop do."""

from collections.abc import Callable
from contextlib import suppress
from typing import Any

import numba

_SETTINGS = {"nogil": True, "fastmath": {"reassoc", "contract", "nsz", "arcp"}, "error_model": "numpy"}
# For a loop that only other loops call. Without an entry from Python, it compiles in half the time.
inner: Any = numba.njit(**_SETTINGS, no_cpython_wrapper=True, no_cfunc_wrapper=True)
# For such a loop that makes no array, and so need not count references to those that it is lent.
borrowing: Any = numba.njit(**_SETTINGS, no_cpython_wrapper=True, no_cfunc_wrapper=True, _nrt=False)


def compiled(function: Callable[..., Any]) -> Any:
    """Numba keeps compiled code on disk. That only saves time, so no fault of its cache may end a fit."""
    kept, fresh = numba.njit(function, **_SETTINGS), numba.njit(function, **_SETTINGS)
    try:
        kept.enable_caching()
    except RuntimeError:  # There is no folder that it may write to.
        return fresh

    def run(*arguments: Any) -> Any:
        nonlocal kept
        if kept is not fresh:
            try:
                return kept(*arguments)
            except Exception:  # The loops raise nothing, so this came from loading or saving, before any work.
                with suppress(Exception):
                    kept.recompile()  # This empties a damaged cache, for the next process.
                kept = fresh
        return fresh(*arguments)

    return run
