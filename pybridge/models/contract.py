"""What a model must offer. It is scikit-learn's contract, so its learners fit wherever ours do."""

from __future__ import annotations

from typing import Any, Protocol, Self

from numpy.typing import NDArray

from pybridge.arrays import Array


class Regressor(Protocol):
    """A model of a number's mean. `X` has a row for each observation, and no intercept."""

    def fit(self, X: Array, y: NDArray[Any], sample_weight: Array | None = None) -> Self: ...

    def predict(self, X: Array) -> NDArray[Any]: ...


class Classifier(Regressor, Protocol):
    """A model of the classes 0, 1, ..., for each of which `predict_proba` has a column."""

    def predict_proba(self, X: Array) -> Array: ...
