"""Natural effects: the total effect, split at the outcome's mean under one level with the mediators of another."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.errors import QueryError, listing
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.back_door import take_doses_as_levels
from pybridge.estimators.robust.front_door import drawn_draft
from pybridge.estimators.robust.linear_stages import linear_draft
from pybridge.estimators.robust.mediated_doses import doses_draft
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.staged_tasks import MediationTask
from pybridge.questions.comparison import Comparison, Term
from pybridge.questions.interventions import Intervention
from pybridge.remedies import Option

_MEDIATED = "\0mediated"
_CLEARLY = 0.01  # the p-value of a total effect that is clearly not zero


class _Split(Comparison):
    """Three terms for each of a `plain` comparison's. An intervention also holds the level that the mediators see."""

    def __init__(self, plain: Comparison) -> None:
        self.treatment, self.scale, self.terms = plain.treatment, plain.scale, []
        name = plain.treatment[0].name
        for label, high, low, per in plain.terms:
            a, b = high[name], low[name]
            top, middle, bottom = (Intervention({name: x, _MEDIATED: m}) for x, m in ((a, a), (a, b), (b, b)))
            parts = {"total": (top, bottom), "direct": (middle, bottom), "indirect": (top, middle)}
            suffix = f", {label}" * (len(plain.terms) > 1)
            self.terms += [Term(part + suffix, *sides, per) for part, sides in parts.items()]
        self.interventions = list(dict.fromkeys(side for term in self.terms[::-1] for side in (term.high, term.low)))
        self.interventions.sort(key=lambda setting: (setting[name], setting[_MEDIATED]))
        self.shown = self.interventions if plain.terms[0].per is None else []

    def index(self) -> pd.Index[Any]:
        variable = self.treatment[0]
        levels = [[setting[key] for setting in self.shown] for key in (variable.name, _MEDIATED)]
        levels = levels if variable.continuous else [[variable.levels[int(x)] for x in each] for each in levels]
        return pd.MultiIndex.from_arrays(levels, names=[variable.name, f"mediators under {variable.name}"])


def natural_effects(task: MediationTask) -> Draft:
    analysis, (name,) = Analysis(task), task.acting
    if task.question.contrast.names_values and not task.parametric:
        take_doses_as_levels(analysis)
    comparison = _Split(analysis.comparison())
    settings = [{"set": setting, "mediated": {name: setting[_MEDIATED]}} for setting in comparison.interventions]
    if task.parametric or analysis.variables[name].continuous:
        _require_plain(task)
        all_set = all(group.levels[name] != "own" for group in task.groups)
        bends = task.question.contrast.names_values and all_set and not task.parametric
        draft = (doses_draft if bends else linear_draft)(analysis, task, comparison, settings)
    else:
        draft = drawn_draft(analysis, task, "doubly robust mediation analysis", comparison, settings)
    if not comparison.shown:
        draft.means = None
    draft.query = draft.basis = None
    draft.notes[:0] = [f"direct: not through {listing(task.mediators)}; indirect: through {_them(task.mediators)}"]
    draft.facts = {**draft.facts, "mediators": list(task.mediators)}
    if task.routes.through and task.routes.around:
        add_proportions(draft)
    else:
        _zero_by_graph(task, draft)
    return draft


def _them(mediators: Sequence[str]) -> str:
    return "it" if len(mediators) == 1 else "any of them"


def _require_plain(task: MediationTask) -> None:
    whom = task.question.population.whom
    asked = [
        (whom != "all", Option("population", whom)),
        (task.gaps, Option("missing", "adjust")),
        (task.parametric and task.learners.regressor is not None, Option("learner")),
    ]
    for option in (option for used, option in asked if used):
        need = "the doubly robust method" if task.parametric else "a treatment with levels"
        raise QueryError(option, f" needs {need} here. Leave it out.")


def _zero_by_graph(task: MediationTask, draft: Draft) -> None:
    part, way = ("direct", "avoids") if task.routes.through else ("indirect", "meets")
    null = np.arange(len(draft.terms)) % 3 == (1 if task.routes.through else 2)
    draft.covariance = np.where(null | null[:, None], np.nan, draft.covariance)
    draft.notes.append(
        f"No causal path in the graph {way} {listing(task.mediators)}. So the {part} effect of "
        f"{0 if draft.scale == 'difference' else 1} comes from the graph, not from the data, and has no interval."
    )


def add_proportions(draft: Draft) -> None:
    """Indirect over total, with Fieller's interval. Ratios are taken back to differences first."""
    from scipy.special import stdtrit

    found = draft.uncertainty
    if found is None or found.df is None or draft.scale == "odds_ratio":
        return
    rows = {}
    for first in range(0, len(draft.terms), 3):
        pair, df = (
            slice(first, first + 2),
            float(np.min(np.broadcast_to(found.df, len(draft.terms))[first : first + 3])),
        )
        (total, direct), cov = draft.values[pair] - (draft.scale == "ratio"), draft.covariance[pair, pair]
        if abs(total) > stdtrit(df, 1 - _CLEARLY / 2) * math.sqrt(cov[0, 0]):
            low, high = _fieller(direct, total, cov, float(stdtrit(df, 0.975)))
            suffix = draft.terms[first].removeprefix("total")
            rows["proportion mediated" + suffix] = 1 - direct / total, 1 - high, 1 - low
    draft.notes += [
        f"{key[0].upper()}{key[1:]}: {x:.0%} [{low:.0%}, {high:.0%}]" for key, (x, low, high) in rows.items()
    ]
    if rows:
        index, columns = pd.Index(list(rows), name="term"), ["estimate", "conf_low", "conf_high"]
        draft.tables["proportion_mediated"] = pd.DataFrame(list(rows.values()), index, columns)
    else:
        draft.notes.append("No proportion mediated is given, since the total effect is not clearly other than zero.")


def _fieller(top: float, bottom: float, cov: Array, quantile: float) -> tuple[float, float]:
    """The ratios that a test does not reject. `cov` is that of the bottom and the top, in this order."""
    (a, b), (_, c) = np.outer([bottom, top], [bottom, top]) - quantile**2 * cov
    root = math.sqrt(max(b * b - a * c, 0))
    return float((b - root) / a), float((b + root) / a)
