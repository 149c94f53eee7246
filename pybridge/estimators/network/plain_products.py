"""Which columns of a formula are plain products of exposures, as a few trial treatments show.

The sampler's kernels add those. Any other column is opaque, and is evaluated afresh in each chain.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from functools import partial

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.network.exposures import KINDS, Exposure, Frame, Term
from pybridge.estimators.network.model_inputs import Inputs

Product = tuple[Exposure | None, Exposure | None]
"""A unit's own value, times a summary of its neighbours'."""


class Trials:
    """The `columns` of a formula in some `exposures`, each a row."""

    def __init__(self, inputs: Inputs, exposures: Sequence[Exposure], columns: Callable[[Frame], Array]) -> None:
        self._inputs, self._columns, treatment = inputs, columns, inputs.plan.treatment
        own, others = [x for x in exposures if x.ties is None], [x for x in exposures if x.ties]
        others += [x._replace(kind=kind) for kind in list(KINDS)[1:] for x in others if x.copy == treatment]
        self._products: list[Product] = [*((x, None) for x in own), *((None, x) for x in others)]
        self._products += [(a, b) for a in own for b in others if a.copy == b.copy == treatment]

    def frames(self, frame: Frame) -> Iterator[Frame]:
        """The data; each arm for all; and random arms. Whatever is drawn is shuffled."""
        plan, rng, arms = self._inputs.plan, np.random.default_rng(0), len(self._inputs.study.arms.levels)
        yield Frame(frame.values)
        for arm in *range(arms), *[None] * arms:
            treated = np.full(frame.size, rng.integers(arms, size=frame.size) if arm is None else arm, float)
            drawn = {model.of: rng.permutation(frame.values[model.of.name]) for model in plan.models}
            yield Frame(frame.values, drawn | {plan.treatment: treated})

    def terms(self, labels: Sequence[str]) -> list[Term]:
        """One for each column but the intercept."""
        frames = list(self.frames(self._inputs.frame))
        tried = [self._columns(frame) for frame in frames]
        wanted = [(j, label) for j, label in enumerate(labels) if label.lower() != "intercept"]
        return [self._term(label, j, np.array([columns[j] for columns in tried]), frames) for j, label in wanted]

    def _term(self, label: str, j: int, tried: Array, frames: Sequence[Frame]) -> Term:
        centre, scale, tolerance = float(tried[0].mean()), float(tried[0].std()) or 1.0, 1e-9 * np.abs(tried).max()
        if (tried == tried[0]).all():
            return Term(label, partial(self._fixed, j, centre, scale), scale=scale, centre=centre)
        for own, others in self._products:
            last = others or own
            assert last is not None
            coded = self._inputs.coded[last.copy.name]
            values = _values((own, others), frames) * coded.scale + coded.centre * (last.ties.reach if last.ties else 1)
            factor = float(np.vdot(tried, values)) / max(float(np.vdot(values, values)), 1e-300)
            if np.abs(tried - factor * values).max() <= tolerance:
                return Term(label, None, own, others, None, factor * coded.scale, factor * coded.centre, last.ties)
        for own, others in self._products:
            if all(x.copy == self._inputs.plan.treatment for x in (own, others) if x):
                values, ones = _values((own, others), frames), np.ones(tried.shape[1])
                each_seen = values.any(axis=0).sum() == np.count_nonzero(others.of(ones) if others else ones)
                if each_seen and np.abs(tried - _factors(tried, values) * values).max() <= tolerance:
                    return Term(label, partial(self._multiplier, j, (own, others), scale), own, others, scale=scale)
        return Term(label, opaque=j, scale=scale, centre=centre)

    def _fixed(self, j: int, centre: float, scale: float, frame: Frame) -> Array:
        return np.asarray((frame.once(self._columns)[j] - centre) / scale)

    def _multiplier(self, j: int, product: Product, scale: float, frame: Frame) -> Array:
        frames = frame.once(self._listed)
        return _factors(np.array([trial.once(self._columns)[j] for trial in frames]), _values(product, frames)) / scale

    def _listed(self, frame: Frame) -> list[Frame]:
        return list(self.frames(frame))


def _values(product: Product, frames: Sequence[Frame]) -> Array:
    return np.asarray(np.prod([[frame.once(x.column) for frame in frames] for x in product if x], axis=0))


def _factors(tried: Array, values: Array) -> Array:
    """Each unit's ratio of a column to a product, over the trials."""
    return np.asarray((tried * values).sum(axis=0) / np.maximum((values * values).sum(axis=0), 1e-300))
