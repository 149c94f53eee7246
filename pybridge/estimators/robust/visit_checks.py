"""Balance and overlap at each visit of a sequence, and which visit is the weakest."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.diagnostics.balance import chance_histogram, correlations, standardised_differences
from pybridge.diagnostics.overlap import unlikely
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.engine import Regression, got, step_weight
from pybridge.estimators.robust.plans import Plan, Step, observes
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.robust.stage_checks import unclipped
from pybridge.estimators.robust.weight_checks import arm_label, confounder_columns, effective_size
from pybridge.identification.sequences import Visit
from pybridge.remedies import Option, say

_MANY = 0.02
_FEW_ROWS = 10


def check_visits(
    analysis: Analysis, visits: Sequence[Visit], plans: Sequence[Plan], draft: Draft, warn: bool = True
) -> None:
    """Add the tables `visits`, `balance` and `overlap`. The weakest visit keeps least of the effective sample."""
    fits, plans, names = analysis.learning, list(dict.fromkeys(plans)), [visit.treatment for visit in visits]
    inside = analysis.groups.members(fits).sum(axis=1) * fits.rows.full_weights
    weights, rows = [inside] * len(plans), []
    sizes = np.full(len(plans), effective_size(inside, fits.observations))
    balance, overlap = dict[str, pd.DataFrame](), dict[str, pd.DataFrame]()
    for k, visit in enumerate(visits):
        steps = [plan.steps[k] for plan in plans]
        rare, step = max(((_rare(analysis, s, w), s) for s, w in zip(steps, weights)), key=lambda pair: pair[0])
        weights = [w * step_weight(s, fits) for s, w in zip(steps, weights)]
        before, sizes = sizes, np.array([effective_size(w, fits.observations) if w.any() else 0 for w in weights])
        own_balance, own_overlap = _tables(analysis, visit, steps, inside)
        balance |= {} if own_balance is None else {visit.treatment: own_balance}
        overlap |= {} if own_overlap is None else {visit.treatment: own_overlap}
        followers = min(fits.observations @ (w != 0) for w in weights)
        imbalance = 0 if own_balance is None else own_balance["after"].abs().max()
        rows.append((round(followers), sizes.min(), (sizes / np.maximum(before, 1e-300)).min(), rare, imbalance))
        if warn and rare > _MANY:
            staying = " with no loss to follow-up" * (len(step.at) > 1)
            draft.warnings.append(
                f"Poor overlap at {visit.treatment}: for {rare:.0%} of the rows, "
                f"{arm_label(analysis, step.at[:1])}{staying} is "
                "very unlikely given their past, so the estimate leans on few rows or on extrapolation."
            )
    columns = ["followers", "effective_n", "kept", "unlikely", "imbalance"]
    draft.tables["visits"] = table = pd.DataFrame(rows, pd.Index(names, name="visit"), columns)
    if balance:
        draft.tables["balance"] = pd.concat(balance, names=["visit"])
    if overlap:
        draft.tables["overlap"] = pd.concat(overlap, names=["visit"]).reset_index(0).reset_index(drop=True)
    weakest, fewest = names[int(table["kept"].argmin())], float(sizes.min())
    overall = float(2 / np.mean(1 / np.maximum(sizes, 1e-300)))  # of two courses that count alike
    draft.facts = {**draft.facts, "weakest_visit": weakest, "effective_n": min(overall, analysis.sample.n)}
    draft.notes.append(
        f"Weakest visit: {weakest}, whose weights keep {table['kept'].min():.0%} of the effective sample. The rarest "
        f"course of treatment compared has an effective n of {fewest:,.0f}."
    )
    if warn and fewest < _FEW_ROWS:
        advice = say("Compare commoner courses with ", Option("contrast"), ", or ask about fewer visits.")
        draft.warnings.append(
            say("Very few rows follow a compared course of treatment, so intervals are rough. ", advice)
        )


def _rare(analysis: Analysis, step: Step, weights: Array) -> float:
    """The share of those who have followed the course so far for whom this step is very unlikely."""
    fits, weights = analysis.learning, np.abs(weights)
    if not step.below or not weights.any():
        return 0.0
    chance = np.prod([unclipped(fits, factor) for factor in step.below], axis=0)
    share = np.average(got(fits, tuple((c.name, c.level) for c in step.below)), weights=fits.rows.weights)
    return float(np.average(unlikely(chance, share), weights=weights))


def _tables(
    analysis: Analysis, visit: Visit, steps: Sequence[Step], inside: Array
) -> tuple[pd.DataFrame | None, pd.DataFrame | None]:
    """Among the rows that came to the visit: its treatment against its causes, before and after its own weight."""
    fits, name, dose = analysis.learning, visit.treatment, steps[0].dose
    given = dose.causes if dose else next(chance.given for chance in steps[0].below if chance.name == name)
    present = inside * np.prod([fits.column(seen) for seen in given if observes(seen)], axis=0)
    values = fits.column(name)
    if dose:
        rest = values - fits.mean(Regression(name, given), values, {})
        if not visit.causes:
            return None, None
        return correlations(*confounder_columns(analysis, visit.causes), (values, present), (rest, present)), None
    levels = [level for level in range(len(analysis.variables[name].levels)) if present @ (values == level)]
    if len(levels) < 2:
        return None, None
    chances, before = fits.chances(name, given, {}), [present * (values == level) for level in levels]
    labels = [arm_label(analysis, ((name, level),)) for level in levels]
    overlap = chance_histogram(chances[:, levels[-1]], dict(zip(labels, before)), labels[-1])
    if not visit.causes:
        return None, overlap
    after = [weights / chances[:, level] for level, weights in zip(levels, before)]
    return standardised_differences(*confounder_columns(analysis, visit.causes), before, after), overlap
