"""The bootstrap: resample clusters, or without them redraw each block given its observed causes, and refit."""

from __future__ import annotations

from contextlib import suppress
from math import ceil

import numpy as np

from pybridge.arrays import Array, Index
from pybridge.errors import DataError
from pybridge.estimators.network._lanes import LANES
from pybridge.estimators.network.exposures import Frame
from pybridge.estimators.network.fitting import Fit
from pybridge.estimators.network.gibbs import Block, State
from pybridge.estimators.network.simulation import Simulator
from pybridge.inference.bootstrap import run_tasks
from pybridge.remedies import Option


def refits(simulator: Simulator, clusters: Index | None, draws: int, seed: np.random.SeedSequence) -> Array:
    """Return one row of parameters for each draw that could be fitted."""
    simulator.runner.phase = "auto-g: bootstrap"
    tasks = [(simulator, clusters, part) for part in seed.spawn(ceil(draws / LANES))]
    thetas = [theta for batch in run_tasks(_refit_batch, tasks) for theta in batch][:draws]
    usable = np.array([theta for theta in thetas if theta is not None])
    if len(usable) < max(draws / 2, 2):
        raise DataError(
            f"{draws - len(usable)} of {draws} bootstrap draws could not be fitted, as happens with few units. Use ",
            Option("se", "sandwich"),
            ", or fewer covariates.",
        )
    return usable


def in_lanes(values: Array, dtype: type = np.float32) -> Array:
    """One value for each unit, in every lane of one batch."""
    return np.repeat(values.astype(dtype), LANES).reshape(1, -1, LANES)


def _redrawn(simulator: Simulator, frame: Frame, rng: np.random.Generator) -> list[State]:
    """For each model, new values of its block."""
    chains, states = simulator.chains(np.tile(simulator.theta, (LANES, 1)), rng), []
    for models in simulator.plan.blocks:
        read = {x.source for model in models for x in simulator.regressors[model.of].exposures}
        causes = {source: in_lanes(frame.source(source)) for source in read - {(model.of, 0) for model in models}}
        block = Block([chains[model.of].given(causes) for model in models], simulator.network, simulator.runner)
        states += [block.draw(block.mixing(1e-4).sweeps)[0]] * len(models)
    return states


def _refit_batch(simulator: Simulator, clusters: Index | None, seed: np.random.SeedSequence) -> list[Array | None]:
    rng, fits = np.random.default_rng(seed), list(simulator.fits.values())
    states = _redrawn(simulator, fits[0].regressors.frame, rng) if clusters is None else [State()] * len(fits)
    thetas: list[Array | None] = [None] * LANES
    for lane in range(LANES):
        simulator.runner.tick()
        times: Array = np.ones(simulator.network.size)
        if clusters is not None:
            count = int(clusters.max()) + 1
            times = np.bincount(rng.integers(count, size=count), minlength=count)[clusters].astype(float)
        with suppress(DataError):
            thetas[lane] = np.concatenate([_refit(fit, state, lane, times) for fit, state in zip(fits, states)])
    return thetas


def _refit(fit: Fit, state: State, lane: int, times: Array) -> Array:
    drawn = {source: values[0, :, lane].astype(float) for source, values in state.items()}
    x = fit.regressors.x.copy("F") if drawn else fit.regressors.x
    for column, term in zip(x.T, fit.regressors.terms):
        for exposure in term.exposures:
            if exposure.source in drawn:
                column[:] = exposure.of(drawn[exposure.source])
    theta = fit.solve(x, drawn.get((fit.regressors.of, 0), fit.y), fit.rows * times, fit.theta[: fit.width])[0]
    fit.require_joint(theta)
    return theta
