"""The arguments that `auto_g` and `target` share, checked and read into a study."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from numbers import Real
from typing import Any

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.data.missing_codes import EVERY_COLUMN, NaValues
from pybridge.data.variables import Variable, level_text
from pybridge.errors import DataError, GraphError, QueryError, listing, require_option
from pybridge.estimators.network.formula_terms import names_in
from pybridge.estimators.network.neighbourhoods import DIRECTIONS
from pybridge.estimators.network.responses import RESPONSES
from pybridge.estimators.network.study import Groups, Sampling, Study
from pybridge.estimators.network.unit_graph import Plan, UnitGraph, make_plan
from pybridge.graph.core import Graph
from pybridge.graph.names import Names, as_name, as_names
from pybridge.graph.text import Statements, parse
from pybridge.graph.walks import reach
from pybridge.inference.bootstrap import seed_sequence
from pybridge.inference.uncertainty import require_clusters
from pybridge.io.ties.tie_lists import read_network
from pybridge.io.ties.units import Units, read_units
from pybridge.models.predictors import read_models
from pybridge.remedies import Option, say

MAX_DRAWS = 5_000
MAX_ARMS = 8
MAX_SUBGROUPS = 30
_FEW_VALUES = 10


def read_study(
    data: Any,
    network: Any,
    treatment: Names | None,
    outcome: Names | None,
    covariates: Names | None,
    graph: Any,
    *,
    unit: str | None,
    direction: str,
    tie_weight: str | None,
    cluster: str | None,
    models: Any,
    family: str | Mapping[str, str] | None,
    population: str | None,
    by: str | None,
    method: str,
    neighbors: str,
    se: str | None,
    missing: str,
    unknown_ties: str,
    discrete: Names | None,
    na_values: NaValues,
    draws: int,
    precision: float,
    threads: int | None,
    progress: bool,
    seed: int | None,
    also: Sequence[str] = (),
) -> Study:
    """The columns in `also` are read too, and any value in them is taken as it is."""
    require_option("direction", direction, DIRECTIONS)
    require_option("method", method, ("pseudolikelihood", "coding"))
    require_option("neighbors", neighbors, ("sum", "mean"))
    require_option("se", se, ("sandwich", "bootstrap", None))
    require_option("missing", missing, ("error", "drop"))
    require_option("unknown_ties", unknown_ties, ("error", "drop"))
    draws, precision = int(number("draws", draws, 2, MAX_DRAWS, whole=True)), number("precision", precision, 1e-3, 1)
    threads = None if threads is None else int(number("threads", threads, 1, 4096, whole=True))
    sampling, formulas = Sampling(se, draws, precision, threads, progress, seed_sequence(seed)), read_models(models)
    named = {"unit": unit, "cluster": cluster, "population": population, "by": by, "tie_weight": tie_weight}
    unit, cluster, population, by, tie_weight = (column_name(keyword, value) for keyword, value in named.items())
    plan, unit_graph = _plan(graph, treatment, outcome, covariates, formulas)
    families = _families(family, plan)
    _require_drawn("models", formulas, plan)
    if by is not None and by in reach([plan.treatment.name], unit_graph.consequences):
        raise QueryError(f"The treatment affects {by!r}, so it cannot define subgroups. Use a column from before it.")

    others = [name for name in dict.fromkeys([cluster, population, by, *also]) if name and name not in plan.columns]
    codes = (
        dict(na_values) if isinstance(na_values, Mapping) else {} if na_values is None else {EVERY_COLUMN: na_values}
    )
    codes = {name: [] for name in others if name != by} | codes
    labels = [*as_names(discrete, DataError), *[cluster] * (cluster in others and cluster != by)]
    units = read_units(data, [*plan.columns, *others], unit, "drop", labels, codes or None)  # type: ignore[arg-type]
    _read_arms(units, plan.treatment.name)
    inside = np.ones(len(units.ids), bool) if population is None else true_in(units, "population", population)
    _check_missing(units, plan, inside, by, missing, population is not None)
    clusters = None if cluster is None else _groups(units, cluster, np.ones_like(inside))
    if clusters is not None:
        require_complete(units, "cluster", clusters.name)
        require_clusters(len(np.unique(clusters.member[~np.isnan(units.values[plan.outcome.name])])))
    subgroups = None if by is None else _subgroups(units, by, inside)
    modifiers = [subgroups] if subgroups and (by in plan.columns or by not in unit_graph.names) else []
    if population is not None and not inside.all() and population != plan.treatment.name:
        modifiers.append(_groups(units, population, np.ones_like(inside)))
    telling = filter(None, dict.fromkeys([plan.outcome.name, plan.treatment.name, cluster, by, *plan.columns]))
    evidence = [units.values[name] for name in telling]
    ties = read_network(network, units.roster, unknown_ties, tie_weight=tie_weight, evidence=evidence)
    if direction == "separate" and not (ties.outgoing - ties.adjacency).count_nonzero():
        raise DataError(
            "Every tie is mutual, so its two directions cannot be told apart. Use ", Option("direction", "both"), "."
        )
    read = units.ids, np.arange(len(inside)), units.variables, units.values, ties
    choices = direction, neighbors, method, formulas, families
    return Study(plan, *read, *choices, inside, subgroups, modifiers, clusters, sampling, [*ties.notes, *units.notes])


def number(keyword: str, value: Any, low: float, high: float, *, whole: bool = False) -> float:
    value = value.item() if isinstance(value, np.ndarray) and not value.ndim else value
    if not (isinstance(value, Real) and low <= float(value) <= high and (not whole or float(value).is_integer())):
        raise QueryError(
            f"{keyword} must be a {'whole ' * whole}number from {low:,g} to {high:,.0f}, not {value!s:.50}."
        )
    return float(value)


def column_name(keyword: str, value: Any) -> str | None:
    if not (value is None or isinstance(value, str | Real)):
        raise DataError(Option(keyword), " takes the name of a column. Add the values to the table first.")
    return None if value is None else as_name(value, DataError)


def require_complete(units: Units | Study, keyword: str, name: str) -> None:
    if count := int(np.isnan(units.values[name]).sum()):
        raise DataError(f"The column {name!r}, named by ", Option(keyword), f", lacks {count:,} values. Fill them in.")


def as_numbers(units: Units | Study, name: str) -> Array | None:
    """A column's values, with true and yes as 1, or None if they are other words."""
    variable, values = units.variables[name], units.values[name]
    words = {"true": 1, "yes": 1, "false": 0, "no": 0}
    numbers = [x if isinstance(x, Real) else words.get(str(x).lower()) for x in variable.levels]
    if None in numbers:
        return None
    return values if variable.continuous else np.array(numbers, float)[values.astype(np.intp)]


def true_in(units: Units | Study, keyword: str, name: str) -> Mask:
    require_complete(units, keyword, name)
    numbers = as_numbers(units, name)
    if numbers is None or not np.isin(numbers, (0, 1)).all():
        raise DataError(
            Option(keyword), f" takes a column of true and false, or of 1 and 0, and {name!r} holds others."
        )
    if not numbers.any():
        raise DataError(f"The column {name!r}, named by ", Option(keyword), ", is true for no unit.")
    return numbers > 0


def _plan(
    graph: Any, treatment: Names | None, outcome: Names | None, covariates: Names | None, formulas: Mapping[str, str]
) -> tuple[Plan, UnitGraph]:
    """Without a graph, the columns in a formula are covariates too."""
    names = as_names(covariates, QueryError)
    if graph is not None and names:
        raise QueryError("Give covariates= or graph=, not both. A graph names its own covariates.")
    said = Statements() if graph is None else _statements(graph)
    roles: list[str] = []
    for role, given in ("treatment", treatment), ("outcome", outcome):
        roles += as_names(said.marks[role] if given is None else given, QueryError)
        if len(roles) != 1 + (role == "outcome"):
            raise QueryError(f"Auto-g takes exactly one {role}. Name it in the call.")
    if roles[0] == roles[1]:
        raise QueryError(f"{roles[0]!r} is both treatment and outcome. Give each column one role.")
    written = [name for name in names_in(formulas.get(roles[1], "")) if name not in roles]
    unit_graph = UnitGraph.usual(roles[0], roles[1], [*names, *written]) if graph is None else UnitGraph.read(said)
    return make_plan(unit_graph, *roles), unit_graph


def _statements(graph: Any) -> Statements:
    if isinstance(graph, os.PathLike) or (isinstance(graph, str) and "->" not in graph and os.path.isfile(graph)):
        from pybridge.io.graphs.graph_files import read_graph

        graph = read_graph(graph, "segregated")
    if not isinstance(graph, str | Graph):
        raise GraphError(
            f"graph= takes text such as 'A -> Y; nb(A) -> Y', a Graph or a Path, not a {type(graph).__name__}."
        )
    return parse(str(graph))


def _families(family: Any, plan: Plan) -> dict[str, str]:
    given = {} if family is None else dict(family) if isinstance(family, Mapping) else {plan.outcome.name: family}
    for name in given.values():
        require_option("family", name, RESPONSES)
    _require_drawn("family", given, plan)
    return given


def _require_drawn(keyword: str, given: Mapping[str, str], plan: Plan) -> None:
    drawn = list(dict.fromkeys(model.of.name for model in plan.models))
    if strangers := [name for name in given if name not in drawn]:
        raise QueryError(
            Option(keyword), f" names {listing(strangers)}, but this analysis models only {listing(drawn)}."
        )


def _read_arms(units: Units, name: str) -> None:
    """A treatment of a few numbers has them as its arms."""
    variable, values = units.variables[name], units.values[name]
    if variable.continuous and len(distinct := np.unique(values[~np.isnan(values)])) <= MAX_ARMS:
        levels = tuple(int(x) if x.is_integer() else x for x in distinct.tolist())
        units.variables[name] = variable = Variable(name, "discrete", levels)
        units.values[name] = values = np.where(np.isnan(values), np.nan, np.searchsorted(distinct, values))
    if not 2 <= len(variable.levels) <= MAX_ARMS:
        found = "is continuous" if variable.continuous else f"has the levels {listing(variable.levels)}"
        raise DataError(
            f"The treatment {name!r} {found}. Auto-g needs two levels, or up to {MAX_ARMS} arms: recode it."
        )
    counts = np.bincount(values[~np.isnan(values)].astype(np.intp))
    if len(counts) > 2 and counts.min() < 3:
        raise DataError(
            f"Only {counts.min()} units have {name} = {variable.label(int(counts.argmin()))}, which is too few for an "
            "arm. Correct that value, or declare it missing with ",
            Option("na_values"),
            ".",
        )


def _check_missing(units: Units, plan: Plan, inside: Mask, by: str | None, missing: str, has_population: bool) -> None:
    """Outside the population, a unit need not have a mediator or an outcome."""
    drawn, outcome = {model.of.name for model in plan.models}, plan.outcome.name
    counts = {
        name: int((np.isnan(units.values[name]) & (inside | (name not in drawn and name in plan.columns))).sum())
        for name in sorted({*plan.columns, by or outcome})
    }
    if any(counts.values()) and missing == "error":
        many = counts[outcome] > 0.1 * len(inside) and not has_population
        raise DataError(
            f"Values are missing: {', '.join(f'{n:,} in {name!r}' for name, n in counts.items() if n)}. ",
            say(f"If only some units have {outcome!r}, name them with ", Option("population"), ". ") if many else "",
            "Fill them in, or pass ",
            Option("missing", "drop"),
            " to leave out of each fit the units whose own or neighbours' values are missing.",
        )


def _groups(units: Units, name: str, inside: Mask) -> Groups:
    """The values of a column that occur `inside`."""
    variable, values = units.variables[name], units.values[name]
    distinct = np.unique(values[inside & ~np.isnan(values)])
    member = np.where(np.isin(values, distinct), np.searchsorted(distinct, values), len(distinct))
    return Groups(name, list(map(variable.label, distinct.tolist())), member)


def _subgroups(units: Units, name: str, inside: Mask) -> Groups:
    groups, values = _groups(units, name, inside), units.values[name]
    if units.variables[name].continuous and len(groups.labels) > _FEW_VALUES:
        cuts = np.unique(np.nanquantile(values[inside], [0.25, 0.5, 0.75], method="lower"))
        cuts = cuts[cuts < np.nanmax(values[inside])]
        member = np.where(np.isnan(values), len(cuts) + 1, np.searchsorted(cuts, values))
        parts = (values[inside & (member == k)] for k in range(len(cuts) + 1))
        ends = ([level_text(float(f"{x:.4g}")) for x in (part.min(), part.max())] for part in parts)
        groups = Groups(name, [" to ".join(dict.fromkeys(pair)) for pair in ends], member)
    if len(groups.labels) > MAX_SUBGROUPS:
        raise QueryError(
            f"{name!r} has {len(groups.labels):,} levels; the limit for subgroups is {MAX_SUBGROUPS}. Merge some."
        )
    return groups
