"""The exceptions and the warning that pybridge raises, and help with their wording."""

from __future__ import annotations

from collections.abc import Collection, Iterable
from typing import Any

from pybridge.remedies import Code, Remedy, say


class PybridgeError(Exception):
    """The base of every error that pybridge raises. Its arguments are words and remedies, which are joined."""

    def __init__(self, *parts: str | Remedy) -> None:
        self.message = say(*parts)
        super().__init__(self.message)

    @property
    def remedy(self) -> tuple[Remedy, ...]:
        """The calls and options that the message advises."""
        return tuple(part for part in self.message.parts if not isinstance(part, str))


class GraphError(PybridgeError, ValueError):
    """The graph is malformed, or is not of its stated kind."""


class QueryError(PybridgeError, ValueError):
    """The question does not fit the graph or the estimator."""


class DataError(PybridgeError, ValueError):
    """The data cannot answer the question."""


class NotIdentifiedError(PybridgeError):
    """No formula gives the effect. `witness` is the hedge or the path that proves it; `next_steps` lead on."""

    def __init__(self, message: str, witness: Any = None, next_steps: Iterable[Any] = ()) -> None:
        super().__init__(message)
        self.witness, self.next_steps = witness, tuple(next_steps)


class UndecidedError(PybridgeError):
    """No known algorithm decides whether this effect is identified."""


class PybridgeWarning(UserWarning):
    """The answer stands, but leans on its models more than usual."""


def listing(items: Iterable[object], most: int = 12) -> str:
    """Quote and join `items` for a message, cutting a long list short."""
    shown = [repr(item) for item in items]
    rest = f" and {len(shown) - most:,} more" if len(shown) > most else ""
    return ", ".join(shown[:most]) + rest


def suggestion(name: str, known: Collection[str]) -> str:
    """Return a sentence that offers the nearest of `known` to a misspelt `name`."""
    from difflib import get_close_matches

    folded = {option.casefold().strip(): option for option in sorted(known)}
    nearest = get_close_matches(name.casefold().strip(), folded, n=1)
    if nearest:
        return f"Did you mean {folded[nearest[0]]!r}?"
    return f"The choices are {listing(known)}." if known else "There are none."


def require_option(keyword: str, value: object, options: Collection[str | None]) -> None:
    """Raise `QueryError` unless `value` is one of `options`."""
    if not (value is None or isinstance(value, str)) or value not in options:
        none = Code("None", "NULL")
        words = listing(option for option in options if option is not None)
        given = none if value is None else repr(value)
        last: tuple[str | Remedy, ...] = (", ", none) if None in options else ()
        raise QueryError(f"{keyword}=", given, f" is not an option. Use one of {words}", *last, ".")
