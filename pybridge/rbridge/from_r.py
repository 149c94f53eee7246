"""Arguments as the R package sends them."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd

import pybridge
from pybridge.data.sources import LabelledTable
from pybridge.data.surveys import Survey
from pybridge.data.value_labels import Declared, apply_labels, attached
from pybridge.errors import DataError
from pybridge.rbridge.graph_parts import from_parts

TAG = ""  # the key that gives a dict's type, since no node or argument has this name


class RTable(LabelledTable):
    """An R data frame. `fetch(position)` brings one column across, when it is first asked for."""

    def __init__(self, names: list[str], fetch: Callable[[int], dict[str, Any]], declared: str | None = None) -> None:
        self._names, self._fetch = names, fetch
        self._position = {name: i for i, name in enumerate(names, 1)}
        self._fetched: dict[str, Any] = {}
        self.declared = attached(declared)

    def __getitem__(self, name: str) -> Any:
        if name not in self._fetched:
            self._fetched[name], about = _labelled(name, **self._fetch(self._position[name]))
            self.declared.update({name: about} if about else {})
        return self._fetched[name]

    def __contains__(self, name: object) -> bool:
        return name in self._position

    def __iter__(self) -> Iterator[str]:
        return iter(self._names)  # with repeats, so that a source can refuse them

    def __len__(self) -> int:
        return len(self._names)


def _labelled(name: str, labelled: dict[str, Any] | None = None, **column: Any) -> tuple[Any, Declared | None]:
    """haven's labelled vectors come with their `codes` and `labels`, and with SPSS's missing codes and range."""
    values = _column(name, **column)
    if not labelled:
        return values, None
    ranges = [labelled["na_range"]] if len(labelled["na_range"]) else []
    return apply_labels(values, dict(zip(labelled["codes"], labelled["labels"])), labelled["na_values"], ranges)


def _column(name: str, kind: str, values: Any = None, levels: Any = ()) -> Any:
    """Labels come as codes from 1, with 0 for NA. Numbers are R's own memory, with NaN for NA."""
    if kind == "number":
        return values
    if kind == "time":
        return pd.to_datetime(values, unit="s").to_numpy()
    if kind == "logical":
        return values == 2 if values.all() else pd.arrays.BooleanArray(values == 2, values == 0)
    if kind == "text":
        return np.array([None, *levels], dtype=object)[values]
    if kind in ("factor", "ordered"):
        return pd.Categorical.from_codes(values - 1, pd.Index(levels), ordered=kind == "ordered")
    raise DataError(f"The column {name!r} is a {kind}. Give one number or label for each row.")


def _covariance(values: Any, rows: list[str], columns: list[str], n: float | None) -> Any:
    return pybridge.Covariance(pd.DataFrame(values, index=rows or None, columns=columns), decode(n))


def _linear_model(graph: Any, tails: list[str], heads: list[str], coefficients: list[float], **rest: Any) -> Any:
    return pybridge.simulate.LinearModel(decode(graph), dict(zip(zip(tails, heads), coefficients)), **rest)


def _frame(names: list[str], columns: list[dict[str, Any]]) -> Any:
    frame = pd.DataFrame({i: _labelled(name, **column)[0] for i, (name, column) in enumerate(zip(names, columns))})
    return frame.set_axis(names, axis=1)


def survey_of(table: RTable, roles: dict[str, list[str]], lonely: str) -> Survey:
    """`roles` names the columns that R has added for the design."""
    return Survey(table, lonely=lonely, weights=roles.pop("weights")[0], **roles)  # type: ignore[arg-type]


_MAKERS: dict[str, Callable[..., Any]] = {
    "graph": lambda **parts: from_parts(parts),
    "table": RTable,
    "frame": _frame,
    "survey": lambda table, roles, lonely: survey_of(decode(table), roles, lonely),
    "covariance": _covariance,
    "linear_model": _linear_model,
}


def decode(value: Any) -> Any:
    """Return an argument as Python's functions take it. R has one kind of number, so 3.0 becomes 3."""
    if isinstance(value, dict):
        if TAG in value:
            return _MAKERS[value.pop(TAG)](**value)
        return {key: decode(item) for key, item in value.items()}
    if isinstance(value, list):
        return [decode(item) for item in value]
    return int(value) if isinstance(value, float) and value.is_integer() else value
