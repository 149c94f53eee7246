import pickle

import numpy as np
import pytest
import statsmodels.api as sm
from learning import classification, regression, rms, typed
from sklearn.linear_model import LinearRegression, LogisticRegression
from sklearn.neighbors import KNeighborsRegressor
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler
from sklearn.tree import ExtraTreeRegressor

from pybridge.errors import QueryError
from pybridge.models.learners import supplied
from pybridge.models.learners.supplied import Formula, read_learner

X, E = np.random.default_rng(0).normal(size=(2, 300))
A = (X + E[::-1] > 0).astype(int)


def test_a_learner_that_memorises_cannot_see_its_own_row_or_cluster():
    assert rms(E - regression([X], E, learner=KNeighborsRegressor(1)).held_out()) > 1.1
    twice = regression([X.repeat(2)], E.repeat(2), clusters=np.arange(600) // 2, learner=KNeighborsRegressor(1))
    assert rms(E.repeat(2) - twice.held_out()) > 1.1


def test_a_random_learner_repeats_itself_and_is_left_untouched():
    tree = ExtraTreeRegressor()
    assert (regression([X], E, learner=tree).held_out() == regression([X], E, learner=tree).held_out()).all()
    assert tree.random_state is None
    assert not hasattr(tree, "tree_")


def test_weights_reach_the_end_of_a_pipeline_or_are_refused():
    weights, y = np.where(A, 1e-9, 1.0), X + 5 * A
    fit = regression([X], y, weights, learner=make_pipeline(StandardScaler(), LinearRegression()))
    np.testing.assert_allclose(pickle.loads(pickle.dumps(fit.model)).predict(typed([X])[0]), X, atol=1e-5)
    with pytest.raises(QueryError, match="takes no weights"):
        regression([X], y, weights, learner=KNeighborsRegressor())


def test_a_class_that_a_fold_lacks_keeps_its_column():
    chances = classification([X], np.append(1, 2 * A[1:]), learner=LogisticRegression()).held_out()
    assert 0 < chances[:, 1].max() < 0.05
    assert np.corrcoef(chances[:, 2], X)[0, 1] > 0.9


def test_formulas_give_the_textbook_fits():
    y, design = X * A + E, np.column_stack([np.ones(300), A, X, A * X])
    beta = sm.OLS(y, design).fit().params
    fit = regression([A, X], y, learner=Formula("y", "x0 * x1"))
    np.testing.assert_allclose(fit.held_out({"x0": 1}), beta[0] + beta[1] + (beta[2] + beta[3]) * X)
    expected = sm.Logit(A, design[:, ::2]).fit(disp=0).predict()
    np.testing.assert_allclose(classification([X], A, learner=Formula("a", "x0")).unclipped[:, 1], expected, atol=1e-7)


@pytest.mark.parametrize(
    "learner", ["forest", LinearRegression, LogisticRegression(), (LinearRegression(), LinearRegression()), (1, 2, 3)]
)
def test_what_is_no_learner_is_refused(learner):
    with pytest.raises(QueryError, match="learner"):
        read_learner(learner)


@pytest.mark.parametrize("text", ["x0 + I(x0^2) + x1", "x1"])
@pytest.mark.parametrize("kind", ["number", "event", "class"])
def test_many_levels_of_a_formula_need_no_columns(kind, text, monkeypatch):
    random = np.random.default_rng(0)
    site, (x, e), weights = random.integers(60, size=3000), random.normal(size=(2, 3000)), random.uniform(1, 3, 3000)
    y = np.where(site == 0, -9, x + 0.5 * random.normal(size=60)[site] + e)  # one site has no event
    call, target = (classification, 1 * (y > 0)) if kind == "class" else (regression, y if kind == "number" else y > 0)
    fit = call([x, site], target, weights, learner=Formula("y", text))
    assert isinstance(getattr(fit.model, "model", fit.model), supplied._AbsorbingModel)
    monkeypatch.setattr(supplied, "with_many_levels", lambda variables: [])
    plain = call([x, site], target, weights, learner=Formula("y", text))
    np.testing.assert_allclose(fit.held_out({"x0": 1}), plain.held_out({"x0": 1}), atol=1e-5)
