"""Messages whose remedies are data, so that Python, R and the command line each spell them in their own way."""

from __future__ import annotations

import json
import shlex
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

Interface = Literal["python", "r", "cli"]

_IN_R = {"estimate": "estimate_effect", "identify": "identify_effect"}


@dataclass(frozen=True)
class Call:
    """A public function to call."""

    function: str

    def spelt(self, interface: Interface) -> str:
        if interface == "cli":
            return f"`pybridge {self.function.replace('_', '-')}`"
        return f"{_IN_R.get(self.function, self.function) if interface == 'r' else self.function}()"


@dataclass(frozen=True)
class Option:
    """A keyword to pass, with its value if one is known."""

    keyword: str
    value: Any = ...

    def spelt(self, interface: Interface) -> str:
        if interface == "cli":
            flag = "--" + self.keyword.replace("_", "-")
            if isinstance(self.value, Mapping):
                return " ".join(f"{flag} {shlex.quote(f'{name}={value}')}" for name, value in self.value.items())
            values = self.value if isinstance(self.value, list) else [self.value]
            return " ".join(flag if v is ... else f"{flag} {shlex.quote(str(v))}" for v in values)
        if self.value is ...:
            return f"{self.keyword}="
        return f"{self.keyword} = {_in_r(self.value)}" if interface == "r" else f"{self.keyword}={self.value!r}"


@dataclass(frozen=True)
class Code:
    """Any other code, written out for both languages."""

    python: str
    r: str

    def spelt(self, interface: Interface) -> str:
        return self.r if interface == "r" else self.python


Remedy = Call | Option | Code


class Message(str):
    """Text in Python's spelling that remembers its `parts`. Make one with `say`; an f-string would lose them."""

    parts: tuple[str | Remedy, ...]


def say(*parts: str | Remedy) -> Message:
    """Join words, remedies and other messages."""
    flat = tuple(piece for part in parts for piece in parts_of(part))
    message = Message(_joined(flat, "python"))
    message.parts = flat
    return message


def parts_of(message: str | Remedy) -> tuple[str | Remedy, ...]:
    return message.parts if isinstance(message, Message) else (message,)


def spelt(message: str, interface: Interface) -> str:
    """Return any text with its remedies in the spelling of `interface`."""
    return _joined(parts_of(message), interface)


def printout(result: Any, interface: Interface) -> str:
    """Return a result's text: from its method `text(interface)` or `message()`, if it has one."""
    text = getattr(result, "text", None)
    if callable(text):
        return str(text(interface))
    return spelt(result.message() if hasattr(result, "message") else str(result), interface)


def _joined(parts: tuple[str | Remedy, ...], interface: Interface) -> str:
    return "".join(part if isinstance(part, str) else part.spelt(interface) for part in parts)


def _in_r(value: Any) -> str:
    if isinstance(value, Mapping):
        return f"list({', '.join(f'{_in_r(str(name))} = {_in_r(item)}' for name, item in value.items())})"
    if isinstance(value, list | tuple):
        return f"c({', '.join(map(_in_r, value))})"
    if isinstance(value, str):
        return json.dumps(value, ensure_ascii=False)
    return "NULL" if value is None else str(value).upper() if isinstance(value, bool) else str(value)
