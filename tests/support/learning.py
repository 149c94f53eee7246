"""Short calls of the learners, on columns given as arrays."""

import numpy as np

from pybridge.data.rows import Rows
from pybridge.data.variables import Variable
from pybridge.models.learners.crossfit import classify, regress
from pybridge.models.learners.folds import Folds


def typed(columns):
    """The values and variables x0, x1, ... Integer columns are discrete, with the levels 0, 1, ..."""
    variables = [
        Variable(f"x{i}", "discrete", tuple(range(x.max() + 1))) if x.dtype.kind == "i" else Variable(f"x{i}")
        for i, x in enumerate(columns)
    ]
    return np.array(columns, float).T, variables


def regression(columns, y, weights=None, clusters=None, counted=False, seed=None, **options):
    values, variables = typed(columns)
    return regress(values, variables, y, Folds(Rows(values, weights, clusters), counted=counted, seed=seed), **options)


def classification(columns, labels, weights=None, clusters=None, **options):
    values, variables = typed(columns)
    return classify(
        values, variables, labels, labels.max() + 1, Folds(Rows(values, weights, clusters), labels), **options
    )


def rms(x):
    return np.sqrt(np.mean(np.square(x)))


def rules(random, rows):
    """Six columns, and a sum of many rules on three of them each: more than a search for terms can find."""
    x, mean = random.normal(size=(6, rows)), np.zeros(rows)
    for _ in range(40):
        sides = (x[random.choice(6, 3, replace=False)] - random.normal(0, 0.5, (3, 1))) * random.choice([-1, 1], (3, 1))
        mean += random.normal() * (sides > 0).all(axis=0)
    return list(x), mean
