import numpy as np
import pytest

import pybridge as pb
from pybridge.rbridge.eff2_calls import quick_verdict


@pytest.mark.parametrize("size", [3, 5, 7, 12])
def test_the_quick_verdict_is_that_of_the_whole_graph(size):
    """On matrices with cycles, open rules and no member DAG too, for which it must leave the answer open."""
    rng, seen = np.random.default_rng(size), set()
    for _ in range(500):
        amat = np.tril(rng.random((size, size)) < rng.uniform(1, 4) / size, -1)
        amat |= (amat & (rng.random((size, size)) < rng.random())).T
        if rng.random() < 0.2:
            amat[0, -1], amat[-1, 0] = True, False
        order = rng.permutation(size)
        amat = amat[order][:, order]
        x, y = np.split(rng.permutation(size)[: rng.integers(2, min(size, 4) + 1)], [-1])[:: rng.choice([1, -1])]
        try:
            edges = {
                "directed": np.argwhere(amat.T & ~amat).tolist(),
                "undirected": np.argwhere(np.tril(amat & amat.T)).tolist(),
            }
            graph = pb.Graph(kind="mpdag", nodes=range(size), **edges)
            expected = pb.identify(graph, x.tolist(), y.tolist()).identified
        except pb.GraphError:
            expected = None
        assert quick_verdict(amat * 1.0, (x + 1.0).tolist(), (y + 1.0).tolist()) is expected
        seen.add(expected)
    assert seen == {True, False, None}
