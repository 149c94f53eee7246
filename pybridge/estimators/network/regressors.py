"""The columns of each conditional model, centred and scaled, and the way back to the user's units."""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError, listing
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.unit_graph import Input, Model, Plan
from pybridge.io.ties.tie_lists import Units
from pybridge.models.design import Design

MAX_COEFFICIENTS = 2_000
MAX_CELLS = 500_000_000


class Coded(NamedTuple):
    """A variable as columns of (value − centre) / scale. Where it is not `known`, a column holds its mean."""

    columns: Array
    labels: list[str]
    centre: Array
    scale: Array
    known: Mask
    binary: bool
    treatment: bool = False


def code_columns(units: Units, plan: Plan) -> dict[str, Coded]:
    """Code each variable. One that is set or drawn and has two levels becomes 0 and 1."""
    treatment = units.variables[plan.treatment.name]
    if len(treatment.levels) != 2:
        found = "is continuous" if treatment.continuous else f"has the levels {listing(treatment.levels)}"
        raise DataError(f"The treatment {treatment.name!r} {found}. Auto-g needs exactly two levels: recode it.")
    drawn = {model.of.name for model in plan.models}
    for variable in map(units.variables.__getitem__, sorted(drawn)):
        if len(variable.levels) == 1:
            raise DataError(f"{variable.name!r} is {variable.levels[0]!r} for every unit, so it cannot be modelled.")
        if len(variable.levels) > 2:
            raise QueryError(
                f"{variable.name!r} has {len(variable.levels):,} levels, and a mediator or outcome on a network "
                "must be binary or continuous. Merge its levels into two, or convert it to numbers."
            )
    width = sum(max(len(units.variables[x.copy.name].levels) - 1, 1) for model in plan.models for x in model.inputs)
    if width > MAX_COEFFICIENTS or width * len(units.ids) > MAX_CELLS:
        widest = max(units.variables.values(), key=lambda variable: len(variable.levels))
        raise DataError(
            f"The models have {width:,} coefficients on {len(units.ids):,} units; the limits are {MAX_COEFFICIENTS:,} "
            f"coefficients and {MAX_CELLS:,} for their product. Use fewer covariates, or merge levels"
            + (f" of {widest.name!r}." if len(widest.levels) > 2 else ".")
        )
    coded = {name: _code(v, units.values[name], name in drawn or v is treatment) for name, v in units.variables.items()}
    return coded | {treatment.name: coded[treatment.name]._replace(treatment=True)}


def _code(variable: Variable, values: Array, moves: bool) -> Coded:
    known, design = ~np.isnan(values), Design([variable])
    if moves and not variable.continuous:
        column = np.where(known, values, values[known].mean())[:, None]
        return Coded(column, [variable.name], np.zeros(1), np.ones(1), known, binary=True)
    seen = design.expand(values[known, None])
    centre, spread = seen.mean(axis=0), seen.std(axis=0)
    varies = np.ptp(seen, axis=0) > 0
    scale = np.where(varies, spread, 1)
    columns = np.zeros((len(values), len(scale)), order="F")
    columns[known] = (seen - centre) * (varies / scale)
    return Coded(columns, design.labels, centre, scale, known, binary=False)


class Regressors:
    """The columns of one model: the intercept, `Network.reach` where it varies, fixed inputs, varying inputs.

    `settled` marks the units whose fixed inputs are known, and `complete` those with every input and the
    response. `to_user` turns coefficients on the columns `x` into coefficients on the user's columns.
    """

    def __init__(self, model: Model, coded: dict[str, Coded], network: Network) -> None:
        self.model, self.response = model, coded[model.of.name]
        uses_neighbors = any(x.neighbors for x in model.inputs)
        # Without this column, neighbours' sums would make the answer depend on where each variable's zero is.
        self.has_reach = has_reach = uses_neighbors and np.ptp(network.reach) > 0
        self.labels, columns = ["intercept"], [np.ones(network.size)]
        if has_reach:
            self.labels.append("isolate" if network.by_mean else "degree")
            columns.append(1 - network.reach if network.by_mean else network.reach)
        reach = np.array([network.reach[0], 0] if not has_reach else [1, -1] if network.by_mean else [0, 1])

        # Each column as a combination of the user's columns: its own column over `scale`, less its centre.
        scales, offsets = [1.0] * len(columns), [np.zeros(2)] * len(columns)
        for x in model.inputs:
            source = coded[x.copy.name]
            prime = "'" * x.copy.scope  # as in the formula: a copy that the intervention leaves alone
            self.labels += [f"nb({label})" if x.neighbors else label + prime for label in source.labels]
            columns += [network.gather(column) if x.neighbors else column for column in source.columns.T]
            scales += list(source.scale)
            offsets += [shift * (reach if x.neighbors else np.eye(2)[0]) for shift in source.centre / source.scale]
        self.x = np.array(columns).T
        self.to_user = np.diag(1 / np.array(scales))
        self.to_user[: 1 + has_reach] -= np.array(offsets).T[: 1 + has_reach]
        self.fixed_count = len(columns) - len(model.varying)
        varying = zip(self.labels[self.fixed_count :], model.varying)
        self.treatment_labels = {label for label, x in varying if coded[x.copy.name].treatment}

        def known(x: Input) -> Mask:
            mask = coded[x.copy.name].known
            return network.all_neighbors(mask) if x.neighbors else mask

        self.settled = np.logical_and.reduce([np.ones(network.size, bool), *map(known, model.fixed)])
        self.complete = np.logical_and.reduce([self.settled, self.response.known, *map(known, model.varying)])
