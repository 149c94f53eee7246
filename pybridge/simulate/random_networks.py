"""Random networks, and data on them from the simulation of Sherman and Shpitser (2018)."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.errors import QueryError
from pybridge.inference.bootstrap import seed_sequence

if TYPE_CHECKING:
    from scipy.sparse import csr_array

MEDIATOR_GRAPH = (
    "".join(f"C{k} -> A; C{k} -> M; C{k} -> Y; " for k in (1, 2, 3))
    + "A -> M; nb(A) -> M; M -- nb(M); M -> Y; nb(A) -> Y; A <-> Y"
)
"""The unit graph of `mediator_study`."""
MEDIATOR_MODELS = ["M ~ A + nb(A) + nb(M) + C1 + C2 + C3", "Y ~ A' + nb(A) + M + C1 + C2 + C3"]
"""The models of Sherman and Shpitser (2018) for it."""


def random_network(units: int, degree: int = 3, *, hubs: bool = False, seed: Any = None) -> csr_array:
    """Return the adjacency matrix of a random network in which every unit has `degree` ties.

    Parameters
    ----------
    units : int
        The number of units.
    degree : int
        At most `units` / 4. Without `hubs`, `units` × `degree` must be even.
    hubs : bool
        Let the degrees follow a power law of exponent 3, whose mean is about `degree`.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same network.

    Returns
    -------
    scipy.sparse.csr_array
        Symmetric, with 1 for each tie and no self-ties.

    Examples
    --------
    >>> import pybridge as pb
    >>> network = pb.simulate.random_network(100, degree=3, seed=0)
    >>> network.shape, network.nnz
    ((100, 100), 300)
    """
    from pybridge.io.ties.tie_lists import simplify

    if not 0 <= degree <= units / 4 or (units * degree % 2 and not hubs):
        raise QueryError("A random network needs a degree of at most units / 4, and units × degree must be even.")
    rng, count = np.random.default_rng(seed_sequence(seed)), units * degree // 2
    if hubs:
        ends = rng.permutation(units)[(units * rng.random((2, count)) ** 2).astype(int)]
        return simplify(ends[0], ends[1], units).adjacency
    ends = rng.permutation(np.repeat(np.arange(units), degree)).reshape(2, count)
    while True:  # pair again the self-ties and repeats, with as many others
        faulty = np.flatnonzero(
            (ends[0] == ends[1]) | pd.Index(ends.min(axis=0) * units + ends.max(axis=0)).duplicated()
        )
        if not len(faulty):
            return simplify(ends[0], ends[1], units).adjacency
        again = np.union1d(faulty, rng.integers(count, size=len(faulty)))
        ends[:, again] = rng.permutation(ends[:, again].ravel()).reshape(2, -1)


def auto_logistic(network: Any, log_odds: Any, coupling: float, *, seed: Any = None) -> Array:
    """Draw 0/1 values whose log odds, given the others, are `log_odds` + `coupling` × the neighbours' sum.

    Parameters
    ----------
    network : sparse matrix, networkx graph or table of ties
        Its units are numbered from 0, in the order of `log_odds`.
    log_odds : array_like
        Each unit's log odds when all its neighbours are 0.
    coupling : float
        What each neighbour with the value 1 adds to them.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same values.

    Returns
    -------
    numpy.ndarray
        One value for each unit, from a Gibbs sampler that has forgotten its start.

    Examples
    --------
    >>> import pybridge as pb
    >>> network = pb.simulate.random_network(100, seed=0)
    >>> sorted(set(pb.simulate.auto_logistic(network, [-0.5] * 100, 0.3, seed=0).tolist()))
    [0.0, 1.0]
    """
    from pybridge.estimators.network._lanes import LANES
    from pybridge.estimators.network.gibbs import Block, Conditional
    from pybridge.estimators.network.neighbourhoods import Network
    from pybridge.estimators.network.responses import BINARY
    from pybridge.estimators.network.runner import Runner
    from pybridge.identification.program import Copy
    from pybridge.io.ties.tie_lists import read_network

    field = np.repeat(np.asarray(log_odds, np.float32), LANES).reshape(1, -1, LANES)
    ties = Network(read_network(network, pd.RangeIndex(field.shape[1]), "error").adjacency)
    ones = np.ones((1, LANES), np.float32)
    keys = np.random.default_rng(seed_sequence(seed)).integers(2**64, size=1, dtype=np.uint64)
    model = Conditional(Copy("values"), BINARY, field, [], ties.mutual, ones * float(coupling), ones, keys)
    block = Block([model], ties, Runner())
    return block.draw(2 * block.mixing(1e-4).sweeps)[0][model.of, 0][0, :, 0].astype(float)


def mediator_study(network: csr_array, *, treated: Any = None, seed: Any = None) -> pd.DataFrame:
    """Draw a study whose unit graph is `MEDIATOR_GRAPH`: hidden causes confound A and Y, and M mediates.

    Parameters
    ----------
    network : scipy.sparse.csr_array
        The adjacency matrix.
    treated : 0, 1 or array_like, optional
        Set A to this, for all units or for each, to simulate an intervention.
    seed : int or numpy.random.Generator, optional
        The same seed gives the same study.

    Returns
    -------
    pandas.DataFrame
        One row for each unit, with the continuous C1, C2 and C3 and the binary A, M and Y.

    Examples
    --------
    >>> import pybridge as pb
    >>> list(pb.simulate.mediator_study(pb.simulate.random_network(100, seed=0), seed=0))
    ['C1', 'C2', 'C3', 'A', 'M', 'Y']
    """
    from pybridge.io.ties.forms import NodeTies
    from pybridge.io.ties.tie_lists import read_network

    if isinstance(network, NodeTies):  # as R hands over a matrix
        network = read_network(network, pd.RangeIndex(network.size), "error").adjacency
    rng, units = np.random.default_rng(seed_sequence(seed)), network.shape[0]
    c = rng.beta([1.5, 6, 0.8], [3, 2, 0.8], (units, 3))
    u = rng.beta([2.3, 0.9, 2], [1.1, 1.1, 2], (units, 3))
    a = -1 + c @ [0.5, 0.2, 0.25] + u @ [0.3, -0.2, 0.25] > rng.logistic(size=units)
    a = (a if treated is None else np.broadcast_to(treated, units)).astype(int)
    m = auto_logistic(network, -1 + c @ [-0.3, 0.4, 0.1] + a - 0.5 * (network @ a), -1.5, seed=rng)
    y = -0.3 + c @ [-0.2, 0.2, -0.05] + u @ [0.1, -0.2, 0.25] - network @ a + 3 * m > rng.logistic(size=units)
    return pd.DataFrame({"C1": c[:, 0], "C2": c[:, 1], "C3": c[:, 2], "A": a, "M": m.astype(int), "Y": y.astype(int)})
