"""The one door through which the R package calls Python."""

from __future__ import annotations

import warnings
from collections.abc import Callable
from contextlib import suppress
from operator import attrgetter
from typing import Any

import numpy as np

import pybridge
from pybridge.errors import PybridgeError, PybridgeWarning, QueryError, UndecidedError
from pybridge.graph.core import Graph
from pybridge.rbridge import eff2_calls
from pybridge.rbridge.from_r import decode
from pybridge.rbridge.graph_parts import parts_for
from pybridge.rbridge.to_r import Held, encode
from pybridge.remedies import spelt
from pybridge.results.estimates import inference_columns

_FOR_DEVELOPERS = DeprecationWarning, PendingDeprecationWarning, FutureWarning, ResourceWarning, ImportWarning
_REMEDY = "code", "keyword", "value"  # what R is told of each remedy


def _make_graph(graph: Graph | None, kind: str | None, **changes: Any) -> Graph:
    changes = {key: value for key, value in changes.items() if value is not None}
    if graph is None:
        return Graph(kind=kind, **changes)
    return graph.replace(kind=kind or (None if graph.kind == "dag" else graph.kind), **changes) if changes else graph


def _layout(graph: Graph, witness: bool, direction: str, **question: Any) -> Any:
    from pybridge.plotting.layout.picture import layout

    proof = None
    with suppress(QueryError, UndecidedError):
        proof = pybridge.identify(graph, **question).witness if witness else None
    return layout(graph, **question, witness=proof, direction=direction)


def _inference(values: Any, errors: Any, df: Any = None, **options: Any) -> Any:
    df = tuple(df) if isinstance(df, list) else df
    return inference_columns(np.array(values, float, ndmin=1), np.array(errors, float, ndmin=1), df, **options)


def _chart(fields: dict[str, Any], terms: Any) -> Any:
    from pybridge.plotting.catalog import chart_of

    return chart_of(fields, terms)


# What R needs beyond the public functions.
_HELPERS: dict[str, Callable[..., Any]] = {
    "make_graph": _make_graph,
    "hold": Held,
    "graph_text": lambda graph: str(graph),
    "layout": _layout,
    "chart": _chart,
    "parts_for": parts_for,
    "inference": _inference,
    "estimateEffect": eff2_calls.estimate_effect,
    "isIdentified": eff2_calls.is_identified,
}


def call(name: str, arguments: dict[str, Any]) -> dict[str, Any]:
    """Call a public function or method, such as "Graph.cpdag", whose object is then the argument `self`.

    Nothing is raised: R turns the answer's `error` and `warnings` into its own conditions.
    """
    answer: dict[str, Any] = {}
    # R's NA is a signalling NaN, about which numpy would warn.
    with warnings.catch_warnings(record=True) as caught, np.errstate(invalid="ignore"):
        warnings.simplefilter("always", PybridgeWarning)
        try:
            function = _HELPERS.get(name) or attrgetter(name)(pybridge)
            answer["value"] = encode(function(**_decoded(arguments)))
        except Exception as error:
            answer["error"] = _described(error)
    answer["warnings"] = [_warning_text(w.message) for w in caught if not issubclass(w.category, _FOR_DEVELOPERS)]
    return answer


def _decoded(arguments: dict[str, Any]) -> dict[str, Any]:
    decoded: dict[str, Any] = decode(arguments)
    if "network" not in decoded:
        return decoded
    from pybridge.rbridge.r_ties import with_ties

    return with_ties(decoded)


def _warning_text(warning: Warning | str) -> str:
    words = warning.args[0] if isinstance(warning, PybridgeWarning) else str(warning)
    return spelt(words, "r")


def _described(error: Exception) -> dict[str, Any]:
    if isinstance(error, PybridgeError):
        witness = getattr(error, "witness", None)
        remedy = [{**vars(part), "code": part.spelt("r")} for part in error.remedy]
        remedy = [{key: value for key, value in part.items() if key in _REMEDY and value is not ...} for part in remedy]
        found = {"message": error.message, "remedy": remedy, "witness": witness and witness.to_dict()}
        found["next_steps"] = getattr(error, "next_steps", ())
        return {"type": type(error).__name__, **encode(found)}
    if isinstance(error, ImportError):
        return {"type": "SetupError", "message": str(error)}
    return {"type": "UnexpectedError", "message": f"{type(error).__name__}: {error}"}
