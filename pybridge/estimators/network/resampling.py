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
from pybridge.estimators.network.simulation import World
from pybridge.identification.program import Copy
from pybridge.inference.bootstrap import run_tasks


def refits(world: World, observed: dict[str, Array], draws: int, seed: np.random.SeedSequence) -> Array:
    """Return one line of parameters for each draw that could be fitted."""
    world.runner.phase = "auto-g: bootstrap"
    tasks = [(world, observed, part) for part in seed.spawn(ceil(draws / LANES))]
    lines = [line for batch in run_tasks(_refit_batch, tasks) for line in batch][:draws]
    usable = np.array([line for line in lines if line is not None])
    if len(usable) < max(draws / 2, 2):
        raise DataError(
            f"{draws - len(usable)} of {draws} bootstrap draws could not be fitted, as happens with few units. "
            "Use se='sandwich', or fewer covariates."
        )
    return usable


def _refit_batch(world: World, observed: dict[str, Array], seed: np.random.SeedSequence) -> list[Array | None]:
    chains = world.chains(np.tile(world.theta, (LANES, 1)), np.random.default_rng(seed))
    states = {}
    for models in world.plan.blocks:
        causes = {x.copy for model in models for x in model.varying} - {model.of for model in models}
        values = {c: np.repeat(observed[c.name].astype(np.float32), LANES).reshape(1, -1, LANES) for c in causes}
        block = Block([chains[model.of].given(values, world.network) for model in models], world.network, world.runner)
        state = block.draw(block.mixing(1e-4).sweeps)[0]
        states.update({model.of: state for model in models})
    lines: list[Array | None] = [None] * LANES
    for lane in range(LANES):
        world.runner.tick()
        drawn = [{copy: values[0, :, lane].astype(float) for copy, values in states[of].items()} for of in world.fits]
        with suppress(DataError):
            lines[lane] = np.concatenate([_refit(world, *pair) for pair in zip(world.fits.values(), drawn)])
    return lines


def _refit(world: World, fit: Fit, drawn: dict[Copy, Array]) -> Array:
    x = fit.x.copy()
    for line, (copy, neighbors) in zip(x[fit.fixed_count :], fit.model.varying):
        if copy in drawn:
            line[:] = world.network.gather(drawn[copy]) if neighbors else drawn[copy]
    return solve(fit.regressors, x, drawn[fit.model.of], fit.rows, world.network)[0]
