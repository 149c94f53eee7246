"""G-regression with flexible confounders, for continuous treatments that no set adjusts for.

Each bucket is linear in the treatments and mediators among its parents, and free in the others.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pybridge.diagnostics.model_fit import misfit_warnings
from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.line_tests import line_test
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.partially_linear import linear_means
from pybridge.estimators.robust.residuals import partialled
from pybridge.estimators.robust.robust_analysis import Analysis
from pybridge.estimators.task import RobustTask
from pybridge.identification.mpdag import causal_buckets

_SLIGHT = 0.1
_Model = tuple[str, tuple[str, ...], tuple[str, ...]]
"""A variable, the parents in which it is linear, and its other parents."""


def flexible_paths(task: RobustTask) -> Draft:
    draft = _fitted(task)
    draft.warnings += misfit_warnings(draft.facts["fit_tests"], has_terms=False)
    return draft


def straight_paths(task: RobustTask) -> Draft | None:
    """The same, or None on slight evidence of a curve or an interaction: the caller has a safer estimator."""
    draft = _fitted(task)
    tests = draft.facts["fit_tests"].values()
    return draft if min(tests, default=1) * len(tests) >= _SLIGHT or not tests else None


def _fitted(task: RobustTask) -> Draft:
    analysis, buckets = Analysis(task), causal_buckets(task.query)
    place = {name: i for i, name in enumerate([*task.acting, *(v for bucket in buckets for v in bucket.members)])}
    models = [
        (v, tuple(p for p in bucket.parents if p in place), tuple(p for p in bucket.parents if p not in place))
        for bucket in buckets
        for v in bucket.members
    ]
    centres = {name: analysis.typical(name)[0] for name in task.acting}
    solved = Solved(analysis.learning, partial(_equations, models, centres, analysis.outcome))

    tails, heads = np.array([(place[parent], place[v]) for v, linear, _ in models for parent in linear]).T
    edges, count, target = np.zeros((len(place),) * 2), len(task.acting), place[analysis.outcome]
    edges[tails, heads] = solved.values[: len(tails)]
    total = np.linalg.inv(np.eye(len(place)) - edges)
    jacobian = np.zeros((2 * count + 1, len(solved.values)))
    jacobian[:count, : len(tails)] = total[:count, tails] * total[heads, target]
    jacobian[count:, len(tails) :] = np.eye(count + 1)

    comparison = analysis.comparison()
    settings = np.array([[s[name] - centres[name] for name in task.acting] for s in comparison.interventions])
    values = np.concatenate([total[:count, target], solved.values[len(tails) :]], dtype=float)
    means = linear_means(solved, values, settings, jacobian)
    draft = analysis.draft("G-regression with flexible confounders", comparison, means)
    fitted = zip(models, _equations(models, centres, analysis.outcome, analysis.learning))
    tests = {v: line_test(analysis, e.x, e.y, [*linear, *others]) for (v, linear, others), e in fitted}
    draft.facts = {**draft.facts, "fit_tests": {name: p for name, p in tests.items() if p is not None}}
    draft.notes.append("Assumed: the outcome and each mediator are linear in the treatments and mediators before them.")
    return draft


def _equations(models: Sequence[_Model], centres: Mapping[str, float], outcome: str, fits: Fits) -> list[Equation]:
    equations, ones, one = [], np.ones((fits.rows.size, 1)), np.ones((1, 1))
    for name, linear, others in models:
        equations.append(Equation(*partialled(fits, name, linear, others), np.eye(len(linear))))
    equations += [Equation(ones, fits.column(name) - centre, one, noisy=False) for name, centre in centres.items()]
    return [*equations, Equation(ones, fits.column(outcome), one)]
