"""Exact answers on small networks, by enumeration and dense algebra. Nothing here calls the library."""

from itertools import product

import numpy as np
from scipy import sparse
from scipy.special import expit, softmax

# A triangle with a tail, and an isolate.
SMALL = np.zeros((5, 5))
for i, j in (0, 1), (0, 2), (1, 2), (2, 3):
    SMALL[i, j] = SMALL[j, i] = 1
STRENGTHS = (np.add.outer(np.arange(5), np.arange(5)) % 3 + 1) / 2


def states(n):
    return np.array(list(product((0, 1), repeat=n)), float)


def block(ties, field, coupling):
    """The probability of each of `states` in an auto-logistic block; `field` may have leading axes."""
    s = states(len(ties))
    return softmax(field @ s.T + coupling / 2 * ((s @ ties) * s).sum(axis=1), axis=-1)


def swept_block(weights, field, coupling):
    """The equilibrium of updating the units in order, whether or not a joint distribution has these conditionals."""
    s = states(len(weights))
    sweep = np.eye(len(s))
    for i in range(len(weights)):
        p = expit(field[i] + coupling * s @ weights[i])
        same_elsewhere = np.delete(s[:, None] == s[None], i, axis=2).all(axis=2)
        sweep = sweep @ (same_elsewhere * np.where(s[:, i] == 1, p[:, None], 1 - p[:, None]))
    return np.linalg.matrix_power(sweep, 512)[0]


def five_terms(expected, n, allocation, baseline):
    """The terms by their definitions, from `expected(a)`: each unit's mean outcome under one treatment vector."""
    vectors = states(n)
    outcomes = np.array([expected(a) for a in vectors])

    def average(rate, own=None):
        total = 0
        for i in range(n):
            rates = np.full(n, float(rate))
            rates[i] = rate if own is None else own
            total += np.where(vectors == 1, rates, 1 - rates).prod(axis=1) @ outcomes[:, i] / n
        return total

    mean, treated, untreated, base = (
        average(allocation),
        average(allocation, 1),
        average(allocation, 0),
        average(baseline, 0),
    )
    return np.array([mean, treated - untreated, untreated - base, treated - base, mean - average(baseline)])


def copies(ties, count):
    """Many unconnected copies of a small network."""
    return sparse.csr_array(sparse.kron(sparse.eye_array(count), sparse.csr_array(ties)))


def pick(probabilities, rng):
    """One of `states` for each row of probabilities."""
    chosen = (probabilities.cumsum(axis=-1) < rng.random((len(probabilities), 1))).sum(axis=-1)
    return states(int(np.log2(probabilities.shape[-1])))[chosen]


def fitted(estimate, model):
    """A model's coefficients by term; one that it lacks is 0."""
    table = estimate.coefficients.query("model == @model")
    known = dict(zip(table.term, table.estimate))
    return lambda term: known.get(term, 0.0)


def predictor(b, ties, weights=None, **columns):
    """The linear predictor from own and neighbours' values of `columns`, whose last axis is the unit."""
    degree, weights = ties.sum(axis=1), ties if weights is None else weights
    total = b("intercept") + b("degree") * degree + b("isolate") * (degree == 0)
    total = total + sum(b(name) * x + b(f"nb({name})") * (x @ weights.T) for name, x in columns.items())
    return total + (spillover_shape(b, weights, columns["A"], columns["A"]) if "A" in columns else 0)


def spillover_shape(b, weights, own, others, own_name="A", name="nb(A)", alone=True):
    """The default model's further terms in the neighbours' treatment, alone and times a unit's own."""
    total, count = others @ weights.T, others @ (weights > 0).T
    share = total / np.where(weights.any(axis=1), weights.sum(axis=1), 1)
    shapes = {f"{name}>=1": count >= 1, f"{name}>=2": count >= 2, f"share of {name}": share}
    crossed = sum(b(f"{own_name}:{term}") * x for term, x in (shapes | {name: total}).items())
    degree = weights.sum(axis=1)
    if name.partition("(")[2] in ("A)", f"{own_name})"):  # once for each own arm
        crossed = crossed + b(f"{own_name}:degree{name.partition('(')[0][2:]}") * (degree - degree.mean())
    return own * crossed + alone * sum(b(term) * x for term, x in shapes.items())


def plain_gibbs(weights, field, coupling, draw, chains, sweeps, bound=np.inf):
    """The reference sampler: each unit in turn gets `draw` of its linear predictor. A row for each chain."""
    state = np.zeros((chains, len(weights)))
    for _ in range(sweeps):
        for i, row in enumerate(weights):
            state[:, i] = draw(field[..., i] + coupling * np.minimum(state, bound) @ row)
    return state


def policy_terms(expected, chances, baseline, averaged=None):
    """The five terms, from `expected(arms)` and each unit's chance of each arm, the first included."""
    count, n = chances.shape
    vectors = np.array(list(product(range(count), repeat=n)))
    outcomes = np.array([expected(arms) for arms in vectors])

    def average(policy, own=None):
        found = []
        for i in range(n) if averaged is None else np.flatnonzero(averaged):
            rates = policy.copy()
            rates[:, i] = rates[:, i] if own is None else own
            found.append(rates[vectors, np.arange(n)].prod(axis=1) @ outcomes[:, i])
        return np.mean(found)

    mix = np.append(0, chances[1:].sum(axis=1)) / chances[1:].sum()
    treated, untreated, base = average(chances, mix), *(average(p, np.eye(count)[0]) for p in (chances, baseline))
    mean = average(chances)
    return np.array([mean, treated - untreated, untreated - base, treated - base, mean - average(baseline)])
