"""What is done to the treatment."""

from __future__ import annotations

from collections.abc import Iterator, Mapping


class Intervention(Mapping[str, float]):
    """A value for each treatment, as rows hold it: a number, or the position of a level. It never changes."""

    def __init__(self, values: Mapping[str, float]) -> None:
        self._values = dict(values)

    def setting(self, name: str, value: float) -> Intervention:
        """Return this intervention with one treatment at another value."""
        return Intervention(self._values | {name: value})

    def __getitem__(self, name: str) -> float:
        return self._values[name]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return hash(frozenset(self._values.items()))
