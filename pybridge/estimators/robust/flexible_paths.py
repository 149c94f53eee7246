"""G-regression with flexible confounders, for continuous treatments that no set adjusts for.

Each bucket is linear in the treatments and mediators among its parents, and free in the others.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from pybridge.estimators.finish import Draft
from pybridge.estimators.robust.analysis import Analysis
from pybridge.estimators.robust.equations import Equation, Solved
from pybridge.estimators.robust.nuisances import Fits
from pybridge.estimators.robust.partially_linear import linear_means
from pybridge.estimators.robust.residuals import residual
from pybridge.estimators.task import RobustTask
from pybridge.identification.mpdag import causal_buckets

_Model = tuple[str, tuple[str, ...], tuple[str, ...]]
"""A variable, the parents in which it is linear, and its other parents."""


def flexible_paths(task: RobustTask) -> Draft:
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
    draft.notes.append("Assumed: the outcome and each mediator are linear in the treatments and mediators before them.")
    return draft


def _equations(models: Sequence[_Model], centres: Mapping[str, float], outcome: str, fits: Fits) -> list[Equation]:
    equations, ones, one = [], np.ones((fits.rows.size, 1)), np.ones((1, 1))
    for name, linear, others in models:
        x = np.array([residual(fits, parent, others) for parent in linear]).T
        equations.append(Equation(x, residual(fits, name, others), np.eye(len(linear))))
    equations += [Equation(ones, fits.column(name) - centre, one, noisy=False) for name, centre in centres.items()]
    return [*equations, Equation(ones, fits.column(outcome), one)]
