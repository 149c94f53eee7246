"""numba's decorators, with a cache on disk that may be missing, damaged or full."""

from __future__ import annotations

from collections.abc import Callable
from contextlib import suppress
from functools import update_wrapper
from typing import Any, TypeVar, cast

import numba

F = TypeVar("F", bound=Callable[..., Any])
_OPTIONS = {"nogil": True, "fastmath": True, "error_model": "numpy"}


class _Kernel:
    """A compiled function that raises nothing itself, so that any exception comes from loading or saving it."""

    def __init__(self, function: Callable[..., Any]) -> None:
        update_wrapper(self, function)
        self.dispatcher = self._uncached = numba.njit(**_OPTIONS)(function)
        with suppress(RuntimeError):  # no folder is writable
            self.dispatcher = numba.njit(cache=True, **_OPTIONS)(function)

    def __call__(self, *arguments: Any) -> Any:
        with suppress(Exception):
            return self.dispatcher(*arguments)
        with suppress(Exception):
            self.dispatcher.recompile()  # which empties the cache's index
            return self.dispatcher(*arguments)
        self.dispatcher = self._uncached
        return self.dispatcher(*arguments)

    def __reduce__(self) -> str:
        return self._uncached.__name__  # type: ignore[no-any-return]


def compiled(function: F) -> F:
    return cast(F, _Kernel(function))


def inlined(function: F) -> F:
    return cast(F, numba.njit(inline="always")(function))
