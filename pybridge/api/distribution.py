"""`distribution`: the whole distribution of discrete outcomes under an intervention."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import pandas as pd

from pybridge.api.arguments import as_query
from pybridge.api.richer_data import takes_surveys
from pybridge.api.tasks import as_values
from pybridge.data.missing_codes import NaValues
from pybridge.data.sample import RowOptions, Sample
from pybridge.graph.names import Names
from pybridge.identification.verdict import decide
from pybridge.io.opening import open_source
from pybridge.progress import watched


@watched
@takes_surveys
def distribution(
    data: Any,
    graph: Any,
    do: Mapping[Any, Any],
    outcome: Names | None = None,
    given: Mapping[Any, Any] | None = None,
    weights: str | None = None,
    *,
    missing: str = "error",
    weight_type: str = "sampling",
    na_values: NaValues = None,
) -> pd.Series[float]:
    """Return P(outcome | do, given) from cell frequencies. Every column counts as discrete.

    Parameters
    ----------
    data : table or path
        Columns are matched to nodes by name.
    graph : Graph, str or path
        The causal graph, or anything that reads as one.
    do, given : dict
        The level of each treatment, and of each variable that names a subgroup.
    outcome : str or list of str, optional
        By default, the nodes that the graph marks.
    weights : str, optional
        A column of weights.
    missing : {"error", "drop"}
        Whether a missing value in a column that is used stops the call, or drops its row.
    weight_type : {"sampling", "frequency"}
        Whether the weights are relative, or counts of rows.
    na_values : number, str, list or dict, optional
        Codes for a missing value: in all columns, or by column as in `{"age": [98, 99]}`.

    Returns
    -------
    Series
        Probabilities, indexed by the outcome's levels. `attrs` says how many rows were used and dropped.

    Raises
    ------
    DataError
        If the formula needs a combination of levels that no row has. It names the cell.

    Examples
    --------
    >>> import pybridge as pb
    >>> data = {"A": [0, 0, 1, 1, 1, 1], "Y": ["no", "yes", "no", "yes", "yes", "yes"]}
    >>> pb.distribution(data, "A -> Y", {"A": 1}, "Y").round(2).to_dict()
    {'no': 0.25, 'yes': 0.75}
    """
    from pybridge.estimators.g_formula.frequencies import CellFrequencies

    do, given = as_values(do, "do"), as_values(given, "given")
    effect = decide(as_query(graph, list(do), outcome, list(given), data=data)).shortest
    options = RowOptions(missing, weights, weight_type, na_values=na_values)
    sample = Sample(open_source(data), effect.variables, options, all_discrete=True)
    setting = {
        name: sample.variables[name].value_of(value) for name, value in (do | given).items() if name in sample.column
    }
    values = CellFrequencies(sample, effect, [setting]).distribution()
    found = _cells({name: sample.variables[name].levels for name in effect.outcome})
    every = _cells({name: sample.known_levels[name] for name in effect.outcome})
    result = pd.Series(values.ravel(), found, name="probability").reindex(every, fill_value=0.0)
    result.attrs.update(n=sample.n, **sample.diagnostics())
    return result


def _cells(levels: Mapping[str, Sequence[Any]]) -> pd.Index[Any]:
    axes = [pd.Index(values, name=name, tupleize_cols=False) for name, values in levels.items()]
    return pd.MultiIndex.from_product(axes) if len(axes) > 1 else axes[0]
