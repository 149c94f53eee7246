"""The vectorised kernels against one plain sampler, and that sampler against exact distributions."""

import numpy as np
import pytest
from network_oracles import SMALL, STRENGTHS, block, plain_gibbs, states, swept_block
from numpy.testing import assert_allclose
from scipy import sparse, stats

from pybridge.estimators.network.gibbs import LANES, Block, Conditional
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.responses import RESPONSES
from pybridge.estimators.network.runner import Runner
from pybridge.identification.program import Copy

N, S, CHAINS = len(SMALL), states(len(SMALL)), 96_000
C = np.array([0.3, -1.0, 0.8, 1.5, -0.4])


def kernel(family, ties, neighbors, field, coupling, shape=1):
    network, batches = Network(sparse.csr_array(ties), neighbors), CHAINS // LANES
    coupling, shape = (np.full((batches, LANES), value, np.float32) for value in (coupling, shape))
    fields = np.ascontiguousarray(np.broadcast_to(field[:, None], (batches, N, LANES)), np.float32)
    keys = np.random.default_rng(0).integers(2**64, size=batches, dtype=np.uint64)
    model = Conditional(Copy("Y"), RESPONSES[family], fields, [], network.mutual, coupling, shape, keys)
    sampler = Block([model], network, Runner())
    return sampler.draw(sampler.mixing(1e-4).sweeps)[0][model.of, 0].swapaxes(1, 2).reshape(-1, N).astype(float)


def reference(family, weights, field, coupling, shape=1):
    rng = np.random.default_rng(1)
    draw = {
        "binary": lambda x: x > rng.logistic(size=len(x)),
        "normal": lambda x: rng.normal(x, shape),
        "count": lambda x: rng.poisson(np.exp(x)),
    }[family]
    return plain_gibbs(weights, field, coupling, draw, CHAINS // 3, 20, shape if family == "count" else np.inf)


@pytest.mark.parametrize("neighbors", ["sum", "mean"])
@pytest.mark.parametrize("ties", [SMALL, SMALL * STRENGTHS], ids=["plain", "weighted"])
@pytest.mark.parametrize(
    ("family", "coupling", "shape"), [("binary", -1.2, 1), ("normal", 0.3, 0.7), ("count", 0.12, 3)]
)
def test_each_kernel_agrees_with_the_plain_sampler(family, coupling, shape, ties, neighbors):
    weights = ties / np.maximum(ties.sum(axis=1, keepdims=True), 1e-9) if neighbors == "mean" else ties
    ours, theirs = kernel(family, ties, neighbors, C, coupling, shape), reference(family, weights, C, coupling, shape)
    assert (abs(ours.mean(axis=0) - theirs.mean(axis=0)) < 0.025 * theirs.std(axis=0)).all()
    assert_allclose(ours.std(axis=0), theirs.std(axis=0), rtol=0.025)
    assert_allclose(np.corrcoef(ours.T), np.corrcoef(theirs.T), atol=0.025)


@pytest.mark.parametrize("coupling", [-1.5, 1.2])
def test_both_samplers_have_the_exact_joint_distribution(coupling):
    """Updating all units from the last sweep, as the paper prints it, gets the pair correlations wrong."""
    field = C - coupling * SMALL.sum(axis=1) / 2
    exact = block(SMALL, field, coupling)
    for draws in kernel("binary", SMALL, "sum", field, coupling), reference("binary", SMALL, field, coupling):
        assert_allclose(np.bincount((draws @ 2 ** np.arange(N)[::-1]).astype(int)) / len(draws), exact, atol=0.005)
        assert_allclose(np.cov(draws.T), np.cov(S.T, aweights=exact, ddof=0), atol=0.004)


def test_neighbor_means_are_updated_in_the_order_of_the_rows():
    weights, field = SMALL / np.maximum(SMALL.sum(axis=1, keepdims=True), 1), C - 2
    draws, flip = kernel("binary", SMALL, "mean", field, 4.0), slice(None, None, -1)
    forward = np.cov(S.T, aweights=swept_block(weights, field, 4.0), ddof=0)
    backward = np.cov(S.T, aweights=swept_block(weights[flip, flip], field[flip], 4.0), ddof=0)[flip, flip]
    assert abs(forward - backward).max() > 0.005
    assert_allclose(np.cov(draws.T), forward, atol=0.0025)


def test_normal_sampler_has_the_exact_mean_and_covariance():
    draws, inverse = kernel("normal", SMALL, "sum", C, 0.35, 0.7), np.linalg.inv(np.eye(N) - 0.35 * SMALL)
    assert_allclose(draws.mean(axis=0), inverse @ C, atol=0.015)
    assert_allclose(np.cov(draws.T), 0.49 * inverse, atol=0.02)


def test_counts_are_poisson_at_any_mean():
    means = np.array([0.02, 3, 19.5, 20.5, 5_000])
    for mean, draws in zip(means, kernel("count", SMALL, "sum", np.log(means), 0).T):
        values = np.unique(draws)
        assert_allclose(
            np.searchsorted(np.sort(draws), values, "right") / CHAINS, stats.poisson.cdf(values, mean), atol=0.006
        )
