"""What a learner is given, and what it gives back."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import NamedTuple, Protocol

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.models.learners.covariates import Covariate
from pybridge.models.learners.folds import Folds

Described = dict[tuple[int, Variable], Covariate]
"""The features of variables, by position, for all the problems on the same rows to share."""


class Problem(NamedTuple):
    """Predict `target` from `values`. Rows of weight 0 need a prediction, but teach nothing.

    `classes` is 0 for a regression. `treatments` and `within` are positions among the `variables`.
    """

    values: Array
    variables: Sequence[Variable]
    target: Array
    weights: Array
    folds: Folds
    classes: int = 0
    treatments: tuple[int, ...] = ()
    within: int | None = None
    described: Described | None = None


class Predictor(Protocol):
    """A fitted model. It holds no rows, and can be pickled."""

    def predict(self, values: Array) -> Array:
        """Each row's mean, or a column of probabilities for each class."""


Pull = Callable[[Array, Array], Array]
"""From the problem's rows with changed values, and columns of factors on their held-out predictions, to the slope of
each column's weighted sum in each row's target, over that row's weight."""


class Learned(NamedTuple):
    """`held_out` takes the problem's rows, in which any values may be changed, and predicts each without its help."""

    held_out: Callable[[Array], Array]
    model: Predictor
    description: str
    pull: Pull | None = None
