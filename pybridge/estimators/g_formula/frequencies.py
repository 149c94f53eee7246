"""Any formula on discrete data, from cell frequencies.

The baseline variables share one axis, of the patterns that occur, so their number costs nothing.
Empty cells get a vanishing share. If the answer then depends on it, the formula needs that cell.
"""

from __future__ import annotations

from collections.abc import Mapping, Sequence

import numpy as np

from pybridge.arrays import Array
from pybridge.data.sample import Sample
from pybridge.errors import DataError
from pybridge.estimators.g_formula.cell_counts import Cells, Counter, Patterns
from pybridge.estimators.g_formula.cell_errors import CellInfluence
from pybridge.estimators.g_formula.contraction import PATTERN, Plan, Table
from pybridge.identification.factorization import Factorization
from pybridge.identification.formula import Formula, Probability, Sum, powers
from pybridge.inference.jackknife import jackknife
from pybridge.inference.uncertainty import Uncertainty
from pybridge.remedies import Call, Option, say

_VANISHING = 1e-50
_NEGLIGIBLE = 1e-25

Binding = Mapping[str, int | None]
"""Free variables that have no axis of their own: a fixed level, or None for the pattern's level."""


class CellFrequencies:
    """The outcome's distribution under each of `settings`, which give the levels of treatment and `given`."""

    def __init__(self, sample: Sample, effect: Factorization, settings: Sequence[Mapping[str, float]]) -> None:
        self._sample, self._outcome = sample, effect.outcome
        averaged = [name for name in effect.baseline if name not in (*effect.outcome, *effect.given)]
        patterns = Patterns(sample, averaged)
        self._plan = Plan({PATTERN: len(patterns)} | {name: len(v.levels) for name, v in sample.variables.items()})
        self._built: dict[tuple[Formula, frozenset[tuple[str, int | None]]], Table] = {}
        self._counts: dict[Cells, tuple[int, Table]] = {}
        self._heads: dict[Cells, tuple[str, ...]] = {}
        self._gradients: dict[Table, Array] = {}
        self._results = []
        for setting in settings:
            binding: Binding = dict.fromkeys(averaged) | {name: int(level) for name, level in setting.items()}
            tables = [*self._factors(effect.kernel, binding), self._count(effect.baseline, (), binding)]
            self._results.append(self._plan.contract(tables, {PATTERN, *effect.affected}.difference(effect.outcome)))

        self._counter = counter = Counter(sample, patterns, list(self._counts))
        self._shares = counter.shares(sample)
        filled = np.maximum(self._shares, _VANISHING)
        self._plan.computation.run({leaf: counter.table(filled, cells) for cells, (leaf, _) in self._counts.items()})

    def distribution(self, index: int = 0) -> Array:
        """The distribution under one setting, with one axis for each outcome."""
        result = self._results[index]
        if not self._shares[:-1].all():
            self._gradient(result)
        values = self._plan.computation.values[result.step].transpose(
            [result.axes.index(name) for name in self._outcome]
        )
        values = values / values.sum()
        return np.where(values < _NEGLIGIBLE, 0, values)

    def uncertainty(self, combinations: Array) -> Uncertainty:
        """The errors of `combinations` of the probabilities of a two-level outcome's second level."""
        gradients = np.array([self._gradient(result) for result in self._results])
        # Rescaling all counts changes nothing, so these influences already have mean zero.
        influence = CellInfluence(self._sample, self._counter, self._heads, self._shares, gradients)
        found = jackknife(self._sample, influence, gradient=combinations, width=len(combinations))
        return found._replace(covariance=found.covariance + combinations @ influence.unseen @ combinations.T)

    def _factors(self, formula: Formula, binding: Binding) -> list[Table]:
        tables = [(self._table(term, binding), power) for term, power in powers(formula)]
        return [table if power > 0 else self._plan.reciprocal(table) for table, power in tables]

    def _table(self, term: Formula, binding: Binding) -> Table:
        binding = {name: binding[name] for name in term.free if name in binding}
        key = term, frozenset(binding.items())
        if key not in self._built:
            if isinstance(term, Sum):
                self._built[key] = self._plan.contract(self._factors(term.body, binding), term.over)
            else:
                assert isinstance(term, Probability)
                joint = self._count(term.given, term.of, binding)
                if binding.keys().isdisjoint(term.of):
                    total = self._plan.contract([joint], term.of)
                else:
                    total = self._count(term.given, (), binding)
                self._built[key] = self._plan.contract([joint, self._plan.reciprocal(total)], ())
        return self._built[key]

    def _count(self, given: tuple[str, ...], of: tuple[str, ...], binding: Binding) -> Table:
        names = sorted(given + of)
        cells = Cells(
            grouped=tuple(name for name in names if binding.get(name, 0) is None),
            dense=tuple(name for name in names if name not in binding),
            fixed=tuple((name, level) for name in names if (level := binding.get(name)) is not None),
        )
        if cells not in self._counts:
            axes = self._plan.reserve([*cells.dense, *[PATTERN] * bool(cells.grouped)])

            def spread(counts: Array) -> Array:
                return counts.take(self._counter.groups[cells.grouped] if cells.grouped else 0, axis=-1)

            def gather(slope: Array, _: Array, counts: Array) -> list[Array]:
                groups = self._counter.groups[cells.grouped] if cells.grouped else np.zeros(1, np.intp)
                targets = np.arange(0, counts.size, counts.shape[-1])[:, None] + groups
                return [np.bincount(targets.ravel(), slope.ravel(), counts.size).reshape(counts.shape).astype(float)]

            leaf = self._plan.computation.leaf()
            self._counts[cells] = leaf, Table(self._plan.computation.add([leaf], spread, gather), axes)
            self._heads[cells] = of
        return self._counts[cells][1]

    def _gradient(self, result: Table) -> Array:
        """The derivative of the outcome's mean by each cell's share. Raises if an empty cell matters."""
        if result in self._gradients:
            return self._gradients[result]
        values = self._plan.computation.values[result.step]
        scores = np.arange(values.size, dtype=float).reshape(values.shape)
        if values.size > 2:
            scores = np.sin(1 + scores)  # any generic scores will do
        total = values.sum()
        if not total > 1e-280:
            raise DataError("Positivity fails: no rows support this treatment and subgroup. Choose other levels.")
        by_leaf = self._plan.computation.gradient(result.step, (scores - (scores * values).sum() / total) / total)
        gradient = np.zeros(self._counter.size)
        for cells, (leaf, _) in self._counts.items():
            if leaf in by_leaf:
                self._counter.table(gradient, cells)[...] = by_leaf[leaf]
        reliance = np.where(self._shares > 0, 0, np.abs(gradient) * _VANISHING)
        if not reliance.max() < _NEGLIGIBLE:
            raise self._positivity_error(reliance)
        self._gradients[result] = gradient
        return gradient

    def _positivity_error(self, reliance: Array) -> DataError:
        cells = next(c for c in self._counts if not self._counter.table(reliance, c).max() < _NEGLIGIBLE)
        table = self._counter.table(reliance, cells)
        cell = [int(i) for i in np.unravel_index(np.argmax(table), table.shape)]
        levels = dict(self._counter.levels_at(cells, cell))
        heads = set(self._heads[cells]).intersection(cells.dense)
        across = (*(slice(None) if name in heads else levels[name] for name in cells.dense), cell[-1])
        if not self._counter.table(self._shares, cells)[across].any():
            levels = {name: level for name, level in levels.items() if name not in heads}
        named = ", ".join(f"{name} = {self._sample.variables[name].label(levels[name])}" for name in sorted(levels))
        return DataError(
            f"Positivity fails: the formula needs rows with {named}, and the data have none. Merge levels, "
            "restrict the question with ",
            say(Option("given"), ", or extrapolate by giving ", Call("estimate"), " ", Option("models"), "."),
        )
