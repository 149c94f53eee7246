"""Messages name their remedies in Python. This rewrites the remedies for R."""

from __future__ import annotations

import re

_PHRASES = {
    "estimate()": "estimate_effect()",
    "identify()": "identify_effect()",
    "call .cpdag()": "call cpdag()",
    "graph.replace(selected=[])": "causal_graph(graph, selected = character())",
    "Use to_networkx() or str(graph)": "Use convert_graph()",
    "data.cov()": "cov(data)",
    "a Covariance": "a covariance()",
    "Covariance(frame, n=...)": "covariance(matrix, n = ...)",
    "{'X': 1}": "list(X = 1)",
    "contrast=(a, b)": "contrast = c(a, b)",
    "two dicts with the keys": "a list of two lists with the names",
    "diagnostics['models']": "$diagnostics$models",
    "scipy.sparse.csr_array(matrix)": "as.matrix(network)",
    ", or use str(graph) or to_dot()": ", or use as.character(graph)",
    "[('A', 'B'), ...]": 'list(c("A", "B"), ...)',
}
_PHRASE = re.compile("|".join([*map(re.escape, _PHRASES), r", (?:or )?None\b"]))
_LIST_KEYWORD = re.compile(r"(?<=\w)=\[([^][]*)\]")


def in_r_words(message: str) -> str:
    """Return `message` with R's names for functions and R's way to write a list."""
    message = _PHRASE.sub(lambda found: _PHRASES.get(found[0]) or found[0].replace("None", "NULL"), message)
    return _LIST_KEYWORD.sub(r"=c(\1)", message)
