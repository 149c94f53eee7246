"""Node names: what counts as one, and how one is written in text."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable
from numbers import Integral, Real
from typing import Any

from pybridge.errors import GraphError, PybridgeError
from pybridge.remedies import Code

Edge = tuple[str, str]
Names = str | int | Iterable[str | int]

MAX_NAME_LENGTH = 1_000
_PLAIN = re.compile(r"\w[\w.]*|nb\(\w[\w.]*\)")


def as_name(node: Any, error: type[PybridgeError] = GraphError) -> str:
    """Return `node` as a name. Whole numbers are labels, so 81 and "81" are one node."""
    if isinstance(node, str):
        if len(node) > MAX_NAME_LENGTH:
            raise error(f"The name {node[:30]!r}... is longer than {MAX_NAME_LENGTH:,} characters. Shorten it.")
        if not node:
            raise error("A node has an empty name. Give every node a name.")
        return str(node)
    if isinstance(node, Integral) or (isinstance(node, Real) and float(node).is_integer()):
        return str(int(node))  # type: ignore[call-overload]
    raise error(f"{node!r:.60} cannot name a node. Use text or a whole number.")


def as_names(nodes: Names | None, error: type[PybridgeError] = GraphError) -> tuple[str, ...]:
    """Return one name or many as a tuple. A string is one name, never its letters."""
    if nodes is None:
        return ()
    if isinstance(nodes, str) or not isinstance(nodes, Iterable):
        return (as_name(nodes, error),)
    names = tuple(as_name(node, error) for node in nodes)
    return tuple(sorted(names)) if isinstance(nodes, set | frozenset) else names


def as_edges(pairs: Iterable[Any], keyword: str) -> list[Edge]:
    """Return `pairs`, or the rows of a two-column table, as pairs of names."""
    if hasattr(pairs, "to_numpy"):
        pairs = pairs.to_numpy()
    edges = []
    for pair in pairs if hasattr(pairs, "__iter__") else [pairs]:
        try:
            tail, head = () if isinstance(pair, str) else pair
        except (TypeError, ValueError):
            fault = f"{keyword} holds {pair!r:.60}, which is not a pair of names. Write it as "
            raise GraphError(fault, Code("[('A', 'B'), ...]", 'list(c("A", "B"), ...)'), ".") from None
        edges.append((as_name(tail), as_name(head)))
    return edges


def quoted(name: str) -> str:
    """Write `name` as the graph text does: bare where it is plain, else as a JSON string."""
    return name if _PLAIN.fullmatch(name) else json.dumps(name, ensure_ascii=not name.isprintable())


def edge_text(edge: Edge, mark: str = "->") -> str:
    """Write one edge as the graph text does."""
    return f"{quoted(edge[0])} {mark} {quoted(edge[1])}"
