"""`instruments` and `instrumental`."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

from pybridge.api.arguments import as_graph, as_query
from pybridge.api.docstrings import documented
from pybridge.api.richer_data import pools_imputations, takes_surveys
from pybridge.errors import NotIdentifiedError, QueryError, require_option
from pybridge.graph.names import Names, as_names
from pybridge.identification.instruments import InstrumentSearch
from pybridge.identification.verdict import decide
from pybridge.progress import watched
from pybridge.questions.query import Query, observed_nodes
from pybridge.remedies import Call, say

if TYPE_CHECKING:
    from pybridge.data.missing_codes import NaValues
    from pybridge.results.estimates import Estimate


def instruments(
    graph: Any, treatment: Names | None = None, outcome: Names | None = None
) -> list[tuple[str, list[str]]]:
    """Find the instruments for one treatment and one outcome, in a DAG or an ADMG.

    Parameters
    ----------
    graph : Graph, str or path
        The causal graph, or anything that reads as one.
    treatment, outcome : str, optional
        By default, the nodes that the graph marks.

    Returns
    -------
    list of (str, list of str)
        Each instrument, with a minimal set to condition on. The list is empty only if the graph has none.

    Examples
    --------
    >>> import pybridge as pb
    >>> pb.instruments("Z -> X -> Y; X <-> Y; Z <- C -> Y", "X", "Y")
    [('Z', ['C'])]
    """
    return list(InstrumentSearch(as_query(graph, treatment, outcome)).each())


@watched
@pools_imputations
@takes_surveys
@documented
def instrumental(
    data: Any,
    graph: Any,
    treatment: Names | None = None,
    outcome: Names | None = None,
    using: Names | None = None,
    method: str = "auto",
    se: str | None = "robust",
    *,
    missing: str = "error",
    weights: str | None = None,
    weight_type: str = "sampling",
    cluster: str | None = None,
    discrete: Names | None = None,
    na_values: NaValues = None,
    seed: int | None = None,
) -> Estimate:
    """Estimate the effect of one binary or continuous treatment by instruments, despite hidden confounding.

    It conditions on what the instruments need, and on the outcome's other measured causes.

    Parameters
    ----------
    {question}
    using : str or list of str, optional
        The instruments. By default, as many of the graph's as are valid together.
    method : {"auto", "doubly_robust", "parametric"}
        "parametric" is two-stage least squares. The others allow for the conditioning set by flexible models.
    se : {"robust", "model", None}
        "model" assumes equal variances.
    {rows}
    seed : int, optional
        The source of all randomness.

    Returns
    -------
    Estimate
        Its interval spans the Anderson-Rubin set, and can be infinite. `diagnostics` has that set's pieces as
        "anderson_rubin", and "first_stage_f".

    Examples
    --------
    >>> import pybridge as pb
    >>> graph = pb.Graph("Z -> X -> Y; X <- U -> Y; hidden: U")
    >>> data = pb.simulate.linear_model(graph, seed=1).sample(500, seed=1)
    >>> pb.instrumental(data, graph, "X", "Y").diagnostics["instruments"]
    ['Z']
    """
    from pybridge.api.tasks import as_data, as_errors
    from pybridge.data.sample import RowOptions
    from pybridge.estimators.confounded.two_stage import InstrumentTask
    from pybridge.estimators.methods import run
    from pybridge.questions.question import Question

    require_option("method", method, ("auto", "doubly_robust", "parametric"))
    query = as_query(graph, treatment, outcome, data=data)
    search = InstrumentSearch(query)
    named = as_names(using, QueryError) and observed_nodes(as_graph(graph, data), using, "instrument")
    found = search.together(named) if named else search.best()
    if found is None:
        raise _no_instrument(query)
    rows = RowOptions(missing, weights, weight_type, cluster, discrete, na_values)
    source, errors = as_data(data), as_errors(se, data, rows, ("robust", "model", None))
    flexible = method != "parametric"
    task = InstrumentTask(
        source, Question(query), rows, errors, seed=seed, instruments=found, flexible=flexible, named=using is not None
    )
    return run("instrumental", task)


def _no_instrument(query: Query) -> Exception:
    fault, verdict = "The graph has no instrument for this effect. ", decide(query)
    if verdict.identified:
        return QueryError(fault, "It needs none: use ", Call("estimate"), ".")
    return NotIdentifiedError(say(fault, verdict.message()), verdict.witness, verdict.next_steps)
