"""A formula without quotients, read as a recipe for simulating the intervention."""

from __future__ import annotations

from collections import Counter
from collections.abc import Collection, Mapping
from graphlib import TopologicalSorter
from typing import NamedTuple

from pybridge.errors import QueryError
from pybridge.graph.core import Graph
from pybridge.graph.walks import connected_nodes, separated
from pybridge.identification.factorization import Factorization
from pybridge.identification.formula import Formula, Probability, Quotient, Sum


class Copy(NamedTuple):
    """A variable in one scope: 0 is the outermost, under the intervention, and each inner sum has its own."""

    name: str
    scope: int = 0


class Draw(NamedTuple):
    """Draw `of` from its observed distribution given `given`."""

    of: tuple[Copy, ...]
    given: tuple[Copy, ...]


class Program(NamedTuple):
    """Take `observed` from a row of the data, set the treatment, then make the `draws` in order."""

    observed: tuple[Copy, ...]
    draws: tuple[Draw, ...]


def unroll(factorization: Factorization, graph: Graph, modelled: Collection[str] = ()) -> Program:
    """Turn the formula into draws. Raises `QueryError` if it holds a quotient of sums.

    A summed variable whose distribution is that of the row's own value is not drawn but observed,
    as the second copy of the treatment is in the front-door formula. Few rows share the value of
    a continuous given variable, so those are `modelled`: the baseline variables that depend on them are drawn.
    """
    draws: list[Draw] = []
    scopes = Counter[str]()
    stack: list[tuple[Formula, Mapping[str, Copy]]] = [(factorization.kernel, {})]
    while stack:
        term, bound = stack.pop()
        if isinstance(term, Quotient):
            raise QueryError(
                "This effect's formula holds a quotient of sums, which can be estimated only if all its variables "
                f"are discrete, or all continuous under a linear model. The formula is {factorization.formula}"
            )
        if isinstance(term, Probability):
            of, given = (tuple(bound.get(v, Copy(v)) for v in names) for names in (term.of, term.given))
            draws.append(Draw(of, given))
        elif isinstance(term, Sum):
            scopes.update(term.over)
            bound = {**bound, **{name: Copy(name, scopes[name]) for name in term.over}}
        stack += [(part, bound) for part in term.parts]

    subgroup = set(factorization.given).intersection(factorization.baseline)
    exact, dependent = subgroup.intersection(modelled), set[str]()
    if exact:
        joined = factorization.baseline if graph.partly_known else connected_nodes(graph, exact, subgroup - exact)
        dependent = set(factorization.baseline).intersection(joined) - subgroup
    if dependent:
        rest = tuple(Copy(name) for name in factorization.baseline if name not in dependent)
        draws.append(Draw(tuple(map(Copy, graph.in_order(dependent))), rest))

    maker = {copy: draw for draw in draws for copy in draw.of}
    order = TopologicalSorter({draw: [maker[c] for c in draw.given if c in maker] for draw in draws})
    observed = {name: Copy(name) for name in factorization.baseline if name not in exact | dependent}
    drawn = []
    for draw in order.static_order():
        names, parents = {c.name for c in draw.of}, {c.name for c in draw.given}
        if (
            all(copy.scope for copy in draw.of)
            and not exact
            and names.isdisjoint(observed)
            and all(observed.get(copy.name) == copy for copy in draw.given)
            and separated(graph, names, observed.keys() - parents, parents)
        ):
            observed.update({copy.name: copy for copy in draw.of})
        else:
            drawn.append(draw)
    return Program(tuple(observed.values()), tuple(drawn))
