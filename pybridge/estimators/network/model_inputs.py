"""A study's variables as the inputs of models: their families, their scales, and the ties along which they act."""

from __future__ import annotations

from collections.abc import Iterable

import numpy as np

from pybridge.arrays import Array, Mask
from pybridge.data.variables import Variable
from pybridge.errors import DataError, QueryError
from pybridge.estimators.network.exposures import KINDS, Coded, Exposure, Term
from pybridge.estimators.network.fitting import Fit, Observed
from pybridge.estimators.network.missing_covariates import Imputer
from pybridge.estimators.network.neighbourhoods import Ties, among
from pybridge.estimators.network.regressors import Regressors
from pybridge.estimators.network.responses import BINARY, COUNT, NORMAL, RESPONSES, Response
from pybridge.estimators.network.study import Study
from pybridge.estimators.network.unit_graph import Input, Model
from pybridge.identification.program import Copy
from pybridge.remedies import Option

MANY_LEVELS = 30
MAX_LEVELS = 2_000
_CAP_QUANTILE = 0.99


class Inputs:
    """`frame` holds the coded values, with what is missing drawn by `imputer`, or if `likeliest` predicted."""

    def __init__(self, study: Study, rng: np.random.Generator, likeliest: bool = False) -> None:
        self.study, self.plan, self.network = study, study.plan, study.network()
        for ties in self.network.mutual, *self.network.followed:
            ties.reach_name = "network " * (ties.reach_name in self.plan.columns) + ties.reach_name
        drawn = {model.of.name for model in self.plan.models}
        self.coded = {
            name: _code(study.variables[name], study.values[name], name in drawn, name == self.plan.treatment.name)
            for name in self.plan.columns
        }
        fixed = {x.copy.name for model in self.plan.models for x in model.fixed}
        self.imputer = Imputer(self.coded, fixed, self.plan.treatment.name, self.network.mutual, rng)
        self.frame = self.imputer.frame(likeliest)
        self.responses = {model.of.name: self._response(model) for model in self.plan.models}
        self.caps: dict[str, float] = {}
        for name, response in self.responses.items():
            if response is COUNT:
                values = study.values[name]
                self.coded[name] = Coded(study.variables[name], values)
                self.frame.values[name] = np.where(np.isnan(values), np.round(np.nanmean(values)), values)
                self.caps[name] = max(float(np.ceil(np.nanquantile(values, _CAP_QUANTILE))), 1)
        self._among: dict[tuple[Ties, str, bool], Ties] = {}

    def _response(self, model: Model) -> Response:
        name, values = model.of.name, self.study.values[model.of.name]
        variable, seen = self.study.variables[name], values[~np.isnan(values)]
        whole = variable.continuous and seen.min() >= 0 and bool((seen == np.round(seen)).all())
        possible = [BINARY] if not variable.continuous else [NORMAL, COUNT] if whole else [NORMAL]
        if name in self.study.families:
            if (asked := RESPONSES[self.study.families[name]]) not in possible:
                raise DataError(
                    f"The values of {name!r} do not suit the family {asked.name!r}. Use ",
                    Option("family", {name: possible[-1].name}),
                    ".",
                )
            return asked
        return COUNT if whole and self._suits_counts(model, values) else possible[0]

    def _suits_counts(self, model: Model, values: Array) -> bool:
        """Whether a log link, with a variance that grows with the mean, fits better. Many zeros speak for it."""
        own = [x for x in model.inputs if not x.neighbors and len(self.coded[x.copy.name].levels) < MANY_LEVELS]
        terms = [Term("intercept"), *(term for x in own for term in self.own_terms(x.copy))]
        rows, y = ~np.isnan(values), np.nan_to_num(values)
        try:
            regressors = Regressors(model.of, terms, self.frame)
            line, curve = (Fit(regressors, Observed(r, y, rows, self.plan.treatment)) for r in (NORMAL, COUNT))
        except DataError:
            return False
        spreads = np.log(line.residual @ line.residual / rows.sum() / (curve.dispersion * curve.mean[rows]))
        return bool(spreads.sum() > (-10 if np.mean(y[rows] == 0) >= 0.05 else 6))

    def exists(self, name: str) -> Mask:
        """Outside the population, a mediator or outcome without a value is one that the unit does not have."""
        return self.study.population | self.coded[name].known | (name not in self.responses)

    def ties(self, model: Model, x: Input) -> list[Ties | None]:
        """Each way in which an input reaches a unit: along some ties, or with None as its own value."""
        if not x.neighbors:
            return [None]
        name, exists = x.copy.name, self.exists(x.copy.name)
        mutual = any(model in block and x.copy in (m.of for m in block) for block in self.plan.blocks)
        # Under a log link, a hub's sum would multiply its mean beyond anything in the data.
        explosive = self.responses[model.of.name] is COUNT and model.of.name not in self.study.formulas
        found: list[Ties | None] = []
        for ties in [self.network.mutual] if mutual else self.network.followed:
            if not exists.all() and (ties, name, mutual) not in self._among:
                self._among[ties, name, mutual] = among(ties, exists, name, mutual=mutual)
            way = self._among.get((ties, name, mutual), ties)
            found.append(way.damped if explosive else way)
        return found

    def exposure(self, model: Model, x: Input, level: int, ties: Ties | None, kind: str = "nb") -> Exposure:
        """A count acts on its own kind only up to a cap, without which the block could grow for ever (Besag 1974)."""
        bounded = ties is not None and x.copy == model.of and self.responses[x.copy.name] is COUNT
        return Exposure(x.copy, level, ties, kind, self.caps[x.copy.name] if bounded else np.inf)

    def label(self, exposure: Exposure) -> str:
        coded = self.coded[exposure.copy.name]
        label = coded.label(exposure.level)
        if exposure.copy == self.plan.treatment:
            label = exposure.copy.name + f"={coded.variable.label(exposure.level)}" * (len(coded.levels) > 1)
        if exposure.ties is None:
            return label + "'" * exposure.copy.scope  # as in the formula: a copy that the intervention leaves alone
        return KINDS[exposure.kind].label.format(f"{exposure.ties.name}({label})")

    def term(self, exposure: Exposure, *, fixed: bool) -> Term:
        coded, ties, name = self.coded[exposure.copy.name], exposure.ties, exposure.copy.name
        group = (f"{ties.name}({name})" if ties else name) * (len(coded.levels) > 1 or (fixed and exposure.level > 0))
        if exposure.cap < np.inf:
            group = f"nb(min({name}, {exposure.cap:g}))"
        term = Term(self.label(exposure), scale=coded.scale, centre=coded.centre, base=ties, group=group)
        if fixed:
            return term._replace(fixed=exposure.column)
        return term._replace(others=exposure) if ties else term._replace(own=exposure)

    def own_terms(self, copy: Copy) -> list[Term]:
        """A unit's own observed value, as fixed terms."""
        return [self.term(Exposure(copy, level), fixed=True) for level in self.coded[copy.name].levels]

    def levels(self, x: Input) -> tuple[int, ...]:
        levels = self.coded[x.copy.name].levels
        return (1,) if x.copy == self.plan.treatment and len(levels) == 1 else levels

    def plain_terms(self, model: Model, x: Input) -> list[Term]:
        """The input as it is: one term for each of its levels and ties."""
        exposures = [self.exposure(model, x, level, ties) for ties in self.ties(model, x) for level in self.levels(x)]
        return [self.term(exposure, fixed=x in model.fixed) for exposure in exposures]

    def known(self, model: Model, used: Iterable[Input]) -> Mask:
        """The units that have all of these inputs."""
        found = np.ones(self.network.size, bool)
        for x in used:
            if not (known := self.coded[x.copy.name].known).all():
                for ties in self.ties(model, x):
                    found &= ties.all_neighbors(known) if ties else known
        return found

    def observed(self, model: Model, used: Iterable[Input]) -> Observed:
        """Fit on all complete units, or for coding on a large independent set of them."""
        name, coding = model.of.name, self.study.method == "coding"
        rows = self.known(model, used) & self.coded[name].known
        rows = self.network.independent_set(rows) if coding else rows
        return Observed(self.responses[name], self.frame.values[name], rows, self.plan.treatment, coding)


def _code(variable: Variable, values: Array, drawn: bool, treatment: bool) -> Coded:
    """Numbers are standardised. A variable that is set or drawn and has two levels becomes 0 and 1."""
    name, count = variable.name, len(variable.levels)
    if drawn and count == 1:
        raise DataError(f"{name!r} is {variable.levels[0]!r} for every unit, so it cannot be modelled.")
    if drawn and count > 2:
        raise QueryError(
            f"{name!r} has {count:,} levels, and a mediator or outcome on a network must be binary, a count or "
            "continuous. Merge its levels into two, or convert it to numbers."
        )
    if count > MAX_LEVELS:
        raise DataError(f"{name!r} has {count:,} levels; the limit is {MAX_LEVELS:,}. Leave it out, or merge levels.")
    if count == 2 and (drawn or treatment):
        return Coded(variable, values)
    if variable.kind == "discrete" and count > 1:
        return Coded(variable, values, levels=tuple(range(1, count)))
    if variable.kind == "binary":
        values = variable.levels[0] + values * (variable.levels[-1] - variable.levels[0])
    seen = values[~np.isnan(values)]
    centre, scale = (float(seen.mean()), float(seen.std())) if np.ptp(seen) > 0 else (float(seen[0]), 1.0)
    return Coded(variable, (values - centre) / scale, centre, scale)
