"""The help for arguments that many public functions share, written once."""

from __future__ import annotations

import inspect
import re
from collections.abc import Callable
from typing import TypeVar

F = TypeVar("F", bound=Callable[..., object])

_SHARED = {
    "question": """data : table or path
    A pandas, polars, Arrow or Dask table, a dict of columns, or a file. Columns are matched to nodes by name.
    Estimators also take a `Survey`, or a list of imputed tables, whose results are pooled.
graph : Graph, str or path
    The causal graph, or anything that reads as one.
treatment, outcome : str or list of str, optional
    By default, the nodes that the graph marks.""",
    "rows": """missing : {"error", "drop"}
    Whether a missing value in a column that is used stops the call, or drops its row.
weights : str, optional
    A column of weights.
weight_type : {"sampling", "frequency"}
    Whether the weights are relative, or counts of rows.
cluster : str, optional
    A column of ids. Errors then allow for dependence within each cluster.
discrete : str or list of str, optional
    Columns of integer codes that are categories.
na_values : number, str, list or dict, optional
    Codes for a missing value: in all columns, or by column as in `{"age": [98, 99]}`. `{"age": []}` says that all
    of that column's values are real.""",
    "bootstrap": """draws : int
    The number of bootstrap resamples.
seed : int, optional
    The source of all randomness.""",
    "study": """>>> import pybridge as pb
>>> graph = pb.Graph("C -> A -> M -> Y; C -> Y")
>>> data = pb.simulate.linear_model(graph, seed=1).sample(500, seed=1)""",
}


def documented(function: F) -> F:
    """Fill in each line of the docstring that reads `{question}`, `{rows}`, `{bootstrap}` or `{study}`."""
    function.__doc__ = re.sub(r"(?m)^\{(\w+)\}$", lambda found: _SHARED[found[1]], inspect.getdoc(function) or "")
    return function
