"""Weights under which the rows with doses near one stand for it, for a step of the nested regressions."""

from __future__ import annotations

from dataclasses import dataclass

import numpy as np

from pybridge.arrays import Array
from pybridge.estimators.robust.curve_basis import CurveBasis
from pybridge.estimators.robust.dose_surface import cut_into_intervals
from pybridge.estimators.robust.plans import Kernel, observed
from pybridge.estimators.robust.robust_analysis import Analysis


@dataclass(frozen=True, eq=False)
class _Smoother:
    """The weights of a regression on `basis`, whose mean products have the `inverse`."""

    basis: CurveBasis
    inverse: Array

    def __call__(self, doses: Array, wanted: float) -> Array:
        return np.asarray(self.basis(doses) @ (self.inverse @ self.basis(np.array([wanted]))[0]))


def kernel_of(analysis: Analysis, name: str, doses: int = 1) -> Kernel:
    """The weights of several `doses` multiply, so each then gets fewer knots and intervals."""
    fits = analysis.learning
    seen = fits.column(observed(name)) > 0
    values, weights = fits.column(name)[seen], fits.rows.full_weights[seen]
    basis = CurveBasis.of(values, weights, analysis.sample.n / len(analysis.groups.labels), 2 + max(16 // doses, 1))
    x = basis(values)
    gram = (x.T * weights) @ x / weights.sum()
    scale = np.outer(*[np.sqrt(gram.diagonal())] * 2)
    smoother = _Smoother(basis, np.linalg.pinv(gram / scale, 1e-12, hermitian=True) / scale)
    return Kernel(smoother, cut_into_intervals(analysis, name, (doses + 1) // 2))
