"""One line on stderr that says where a long call is. A short call shows nothing.

A public function is `watched`, and its loops go through `steps`. They return to Python often enough for an
interrupt to stop them. Workers in other threads and processes are outside the call, and stay silent.
"""

from __future__ import annotations

import sys
from collections.abc import Callable, Iterable, Iterator, Sized
from contextlib import suppress
from contextvars import ContextVar
from functools import wraps
from math import inf
from time import monotonic
from typing import ParamSpec, TypeVar

P = ParamSpec("P")
T = TypeVar("T")
QUIET_SECONDS = 3.0  # so that the line is there by five, though a step may take two
_REDRAW_SECONDS = 0.5
_WIDTH = 79


class _Line:
    def __init__(self, name: str) -> None:
        self.name, self.start, self.drawn = name, monotonic(), 0
        self.due = self.start + QUIET_SECONDS
        self.loops: dict[object, tuple[str, int, int | None]] = {}

    def draw(self, doing: str = "") -> None:
        self.due = (now := monotonic()) + _REDRAW_SECONDS
        places = [f"{what} {i:,}" + (f" of {total:,}" if total else "") for what, i, total in self.loops.values()]
        text = f"{self.name}, {now - self.start:.0f} s: {', '.join(filter(None, [*places, doing])) or 'working'}"
        self.write(text[:_WIDTH].ljust(self.drawn))
        self.drawn = min(len(text), _WIDTH)

    def write(self, text: str) -> None:
        with suppress(AttributeError, OSError, ValueError):  # stderr may be None or closed, and the answer matters more
            sys.stderr.write("\r" + text)
            sys.stderr.flush()


_line: ContextVar[_Line | None] = ContextVar("line", default=None)


def watched(function: Callable[P, T]) -> Callable[P, T]:
    """Show the progress of `function` once it has run for a while, and wipe the line when it ends."""

    @wraps(function)
    def with_progress(*arguments: P.args, **keywords: P.kwargs) -> T:
        if _line.get():
            return function(*arguments, **keywords)
        token = _line.set(_Line(function.__name__))
        try:
            return function(*arguments, **keywords)
        finally:
            wipe()
            _line.reset(token)

    return with_progress


def steps(items: Iterable[T], what: str, total: int | None = None) -> Iterable[T]:
    """Go through `items`, shown as "`what` 3 of 20"."""
    total = len(items) if isinstance(items, Sized) else total
    line = _line.get()
    if line is None or total == 1:
        tick()
        return items
    return _counted(line, items, what, total)


def _counted(line: _Line, items: Iterable[T], what: str, total: int | None) -> Iterator[T]:
    loop = object()
    try:
        for i, item in enumerate(items, 1):
            line.loops[loop] = what, i, total
            if monotonic() >= line.due:
                line.draw()
            yield item
    finally:
        line.loops.pop(loop, None)


def tick(doing: str = "") -> None:
    """Show that the call is alive, in work that has no count."""
    if (line := _line.get()) and monotonic() >= line.due:
        line.draw(doing)


def wipe() -> None:
    """Clear the line, so that a message starts at the margin."""
    if (line := _line.get()) and line.drawn:
        line.write(" " * line.drawn + "\r")
        line.drawn = 0


def silence() -> None:
    """Show nothing more in this call."""
    if line := _line.get():
        line.due = inf
