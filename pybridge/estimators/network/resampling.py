"""The parametric bootstrap: redraw each block from its fitted models, given its observed causes, and refit."""

from __future__ import annotations

from contextlib import suppress
from math import ceil

import numpy as np

from pybridge.arrays import Array
from pybridge.errors import DataError
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network.fitting import Fit, solve
from pybridge.estimators.network.gibbs import Block
from pybridge.estimators.network.neighbourhoods import Network
from pybridge.estimators.network.regressors import Coded
from pybridge.estimators.network.simulation import Simulator
from pybridge.identification.program import Copy
from pybridge.inference.bootstrap import run_tasks
from pybridge.remedies import Option


def refits(simulator: Simulator, observed: dict[str, Coded], draws: int, seed: np.random.SeedSequence) -> Array:
    """Return one row of parameters for each draw that could be fitted."""
    simulator.runner.phase = "auto-g: bootstrap"
    tasks = [(simulator, observed, part) for part in seed.spawn(ceil(draws / LANES))]
    thetas = [theta for batch in run_tasks(_refit_batch, tasks) for theta in batch][:draws]
    usable = np.array([theta for theta in thetas if theta is not None])
    if len(usable) < max(draws / 2, 2):
        raise DataError(
            f"{draws - len(usable)} of {draws} bootstrap draws could not be fitted, as happens with few units. Use ",
            Option("se", "sandwich"),
            ", or fewer covariates.",
        )
    return usable


def _refit_batch(simulator: Simulator, observed: dict[str, Coded], seed: np.random.SeedSequence) -> list[Array | None]:
    chains = simulator.chains(np.tile(simulator.theta, (LANES, 1)), np.random.default_rng(seed))
    network, fits, states = simulator.network, simulator.fits, {}
    for models in simulator.plan.blocks:
        causes = {x.copy for model in models for x in model.varying} - {model.of for model in models}
        values = {c: np.repeat(observed[c.name].columns.astype(np.float32), LANES, axis=1)[None] for c in causes}
        block = Block([chains[model.of].given(values, network) for model in models], network, simulator.runner)
        state = block.draw(block.mixing(1e-4).sweeps)[0]
        states.update({model.of: state for model in models})
    thetas: list[Array | None] = [None] * LANES
    for lane in range(LANES):
        simulator.runner.tick()
        drawn = [{copy: values[0, :, lane].astype(float) for copy, values in states[of].items()} for of in fits]
        with suppress(DataError):
            thetas[lane] = np.concatenate([_refit(network, *pair) for pair in zip(fits.values(), drawn)])
    return thetas


def _refit(network: Network, fit: Fit, drawn: dict[Copy, Array]) -> Array:
    x = fit.x.copy("F")
    for column, (copy, neighbors) in zip(x.T[fit.fixed_count :], fit.model.varying):
        if copy in drawn:
            column[:] = network.gather(drawn[copy]) if neighbors else drawn[copy]
    return solve(fit, x, drawn[fit.model.of], network)[0]
