"""Results in the few types that reticulate converts exactly. `results.R` gives them their classes."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import dataclass, is_dataclass
from functools import singledispatch
from typing import Any

import numpy as np
import pandas as pd

from pybridge.data.variables import level_text
from pybridge.graph.core import Graph
from pybridge.identification.next_steps import NextStep
from pybridge.identification.verdict import Identification
from pybridge.plotting.charts import Axis, Chart, Layer, Panel, Tiles
from pybridge.plotting.fields import fields_of, flat
from pybridge.rbridge.from_r import TAG
from pybridge.rbridge.graph_parts import to_parts
from pybridge.remedies import Call, Message, printout, spelt
from pybridge.results.estimates import Estimate
from pybridge.simulate import LinearModel


@dataclass
class Held:
    """A graph that R holds as a pointer, only to pass it back."""

    graph: Graph


@singledispatch
def encode(value: Any) -> Any:
    """Return `value` for R. Integers become doubles, since reticulate corrupts those beyond 32 bits."""
    if hasattr(value, "tocsc"):
        from scipy.sparse import csc_matrix

        return csc_matrix(value, dtype=float)  # the one sparse class that reticulate converts
    if is_dataclass(value) and hasattr(value, "to_dict") and hasattr(value, "text"):  # a result, such as Bounds
        kind = re.sub(r"(?<=.)(?=[A-Z])", "_", type(value).__name__).lower()
        return {TAG: "result", "kind": kind, "fields": {**encode(fields_of(value)), "text": printout(value, "r")}}
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, str | bool | float | None):
        return value
    return float(value) if isinstance(value, int) else None if value is pd.NA else str(value)


@encode.register
def _message(value: Message) -> Any:
    return spelt(value, "r")


@encode.register
def _part_of_chart(value: Chart | Panel | Axis | Tiles) -> Any:
    return encode(vars(value))


@encode.register
def _layer(value: Layer) -> Any:
    return encode(vars(value) | {key: np.array(getattr(value, key), float) for key in ("x", "y", "x2", "y2")})


@encode.register(Mapping)
def _mapping(value: Mapping[Any, Any]) -> Any:
    return {str(key): encode(item) for key, item in value.items()}


@encode.register(list)
@encode.register(tuple)
@encode.register(frozenset)
@encode.register(set)
def _collection(value: Any) -> Any:
    items = sorted(value) if isinstance(value, set | frozenset) else value
    return [encode(item) for item in items]


@encode.register(np.ndarray)
def _array(value: Any) -> Any:
    return value.astype(float, copy=False) if value.dtype.kind in "fiu" else encode(value.tolist())


def _level(level: Any) -> str:
    return str(level).upper() if isinstance(level, bool | np.bool_) else level_text(level)


def _column(series: pd.Series[Any]) -> dict[str, Any]:
    """Numbers with NaN for NA, or codes from 1 into `levels`."""
    kind = pd.api.types.infer_dtype(series)
    if series.dtype.kind in "fiub" or kind == "boolean":
        return {"kind": "logical" if kind == "boolean" else "number", "values": series.to_numpy(float, na_value=np.nan)}
    if isinstance(series.dtype, pd.CategoricalDtype):
        kind, codes, levels = "factor", series.cat.codes.to_numpy(), series.cat.categories
    else:
        kind, (codes, levels) = "text", pd.factorize(series)
    return {"kind": kind, "values": np.where(codes < 0, np.nan, codes + 1), "levels": [*map(_level, levels)]}


@encode.register(pd.DataFrame)
def _frame(value: pd.DataFrame) -> Any:
    value = flat(value)
    columns = [_column(column) for _, column in value.items()]
    rows = value.index.tolist() if pd.api.types.is_string_dtype(value.index) else []
    names = [*map(str, value.columns)]
    return {TAG: "frame", "names": names, "columns": columns, "rows": rows, "about": encode(value.attrs)}


@encode.register(pd.Series)
def _series(value: Any) -> Any:
    """One index gives a named vector, and several give a data frame."""
    if value.index.nlevels > 1:
        frame = value.to_frame()
        frame.attrs = {**value.attrs, "pybridge": "distribution"}
        return encode(frame)
    named = {TAG: "named", "values": value.to_numpy(float), "names": [*map(_level, value.index)]}
    return named | {"dropped_rows": encode(value.attrs.get("dropped_rows") or None)}


@encode.register
def _held(value: Held) -> Any:
    return value.graph


@encode.register
def _graph(value: Graph) -> Any:
    return {TAG: "graph", **to_parts(value)}


@encode.register
def _identification(value: Identification) -> Any:
    fields = value.to_dict() | {"next_steps": value.next_steps}
    return {TAG: "identification", **encode(fields), "text": printout(value, "r")}


@encode.register
def _next_step(value: NextStep) -> Any:
    return encode(value.to_dict() | {"function": Call(value.function).spelt("r").removesuffix("()")})


@encode.register
def _estimate(value: Estimate) -> Any:
    return {TAG: "estimate", **encode(fields_of(value)), "text": printout(value, "r")}


@encode.register
def _linear_model(value: LinearModel) -> Any:
    edges = pd.DataFrame([(*edge, x) for edge, x in value.coefficients.items()], columns=["from", "to", "coefficient"])
    fields = {"graph": value.graph, "coefficients": edges, "variances": pd.Series(value.variances)}
    return {TAG: "linear_model", **encode(fields), "errors": value.errors}
