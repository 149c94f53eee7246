"""Leaving out is checked against refitting with dense indicators."""

import numpy as np
import pytest

from pybridge.models.learners.features import Grouping, Line, Table
from pybridge.models.learners.leave_out import LeftOut
from pybridge.models.learners.links import LOGIT, Link
from pybridge.models.learners.ridge import Penalised, Ridge, Training

N = 120


def fitted(link, absorbed):
    random = np.random.default_rng(0)
    values = np.column_stack([random.normal(size=(N, 2)), random.integers(8, size=N)])
    y = values[:, 0] + np.sin(values[:, 2]) + random.normal(size=N)
    weights, grouping = random.uniform(0.5, 1.5, N), Grouping(2, np.arange(8.0)) if absorbed else None
    rows = Training(values, (y > 0) * 1.0 if link is LOGIT else y, weights, weights, None, link, np.zeros(N), grouping)
    terms = [Penalised((), caution=0), Penalised((Line(0, 0, 1),)), Penalised((Line(1, 0, 1),))]
    return Ridge(rows, terms, Table(values).matrix([term.term for term in terms]), Penalised(()))


def refitted(fit, groups, values):
    rows, levels = fit.training, np.eye(8)[fit.training.values[:, 2].astype(int)] * bool(fit.training.grouping)
    x, new = (np.column_stack([np.ones(N), v[:, :2], levels]) for v in (rows.values, values))
    penalty, found = np.diag(np.append(fit.penalties, [fit.penalties[-1]] * 7)), np.empty(N)
    for group in np.unique(groups):
        weights, beta = rows.weights * (groups != group), np.zeros(11)
        for _ in range(8):
            mean = rows.link.mean(x @ beta)
            hessian = (x.T * weights * rows.link.variance(mean)) @ x + penalty
            beta += np.linalg.solve(hessian, x.T @ (weights * (rows.target - mean)) - penalty @ beta)
        found[groups == group] = rows.link.mean(new @ beta)[groups == group]
    return found


@pytest.mark.parametrize("absorbed", [False, True])
@pytest.mark.parametrize("groups", [None, np.arange(N) // 4], ids=["rows", "clusters"])
@pytest.mark.parametrize(("link", "tolerance"), [(Link(-99, 99), 1e-9), (LOGIT, 0.05)], ids=["exact", "one step"])
def test_leaving_out_equals_refitting(link, tolerance, groups, absorbed):
    fit = fitted(link, absorbed)
    left_out, values = LeftOut(fit, groups, []), fit.training.values
    for rows in values, values * [0, 1, 1] + [1.5, 0, 0]:
        expected = refitted(fit, np.arange(N) if groups is None else groups, rows)
        np.testing.assert_allclose(left_out.predict(rows), expected, atol=tolerance)
    np.testing.assert_allclose(left_out.model.predict(values), fit.mean, atol=1e-9)


@pytest.mark.parametrize("absorbed", [False, True])
@pytest.mark.parametrize("groups", [None, np.arange(N) // 4], ids=["rows", "clusters"])
def test_the_pull_is_the_hat_matrix_without_each_units_own_part(groups, absorbed):
    fit, factors = fitted(Link(-99, 99), absorbed), np.random.default_rng(1).normal(size=(N, 2))
    rows, units = fit.training, np.arange(N) if groups is None else groups
    values, levels = rows.values * [0, 1, 1] + [1.5, 0, 0], np.eye(8)[rows.values[:, 2].astype(int)] * absorbed
    x, new = (np.column_stack([np.ones(N), v[:, :2], levels]) for v in (rows.values, values))
    gram = (x.T * rows.weights) @ x + np.diag(np.append(fit.penalties, [fit.penalties[-1]] * 7))
    others = x @ np.linalg.solve(gram, new.T) * (units[:, None] != units)
    np.testing.assert_allclose(LeftOut(fit, groups, []).pull(values, factors), others @ factors, atol=1e-9)
