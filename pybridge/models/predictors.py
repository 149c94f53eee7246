"""The right-hand side of a factor's model: main effects, or the user's formula."""

from __future__ import annotations

import re
import warnings
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import DataError, PybridgeError, QueryError, listing
from pybridge.graph.names import as_name, quoted
from pybridge.models import r_syntax
from pybridge.models.design import Design, with_intercept


def read_models(models: Mapping[Any, str] | Sequence[str] | str | None) -> dict[str, str]:
    """Return each modelled variable's right-hand side, from {"Y": "A + C"}, {"Y": "Y ~ A + C"} or "Y ~ A + C"."""
    pairs: list[tuple[str, Any]]
    if isinstance(models, Mapping):
        pairs = [(as_name(name, QueryError), text) for name, text in models.items()]
    else:
        pairs = [("", text) for text in (models if isinstance(models, list | tuple) else [models]) if text is not None]
    sides = {}
    for name, text in pairs:
        if not isinstance(text, str):
            raise QueryError(f"A model is a formula such as 'Y ~ A * age', not {text!r:.50}.")
        match = re.fullmatch(r"\s*(`[^`]*`|[^~`]*?)\s*~(.*)", text, re.DOTALL)
        left, right = (match[1].strip("`"), match[2]) if match else ("", text)
        if not (name or left) or (name and left and name != left):
            raise QueryError(f"The left side of the model {text!r} must be the plain name of the modelled variable.")
        if (name or left) in sides:
            raise QueryError(f"There are two models for {name or left!r}. Keep one.")
        sides[name or left] = right.strip()
    return sides


class MainEffects:
    """An intercept, each number, and indicators for each discrete variable."""

    def __init__(self, variables: Sequence[Variable]) -> None:
        self._design = Design(variables)
        self.labels = ["Intercept", *self._design.labels]
        self.text = " + ".join(quoted(variable.name) for variable in variables) or "1"
        self.omitted: list[str] = []

    def __call__(self, values: Array) -> Array:
        return with_intercept(self._design.expand(values))


class FormulaTerms:
    """The columns of a formula in Python's or R's spelling, which may use only `variables`."""

    def __init__(self, variables: Sequence[Variable], response: str, text: str, values: Array) -> None:
        import formulaic

        self._variables, self._response, self.text = variables, response, text
        self._names = [variable.name for variable in variables]
        with self._explained():
            code = r_syntax.translate(text, self._names)
            matrix = formulaic.model_matrix(code, self._frame(values), context=r_syntax.FUNCTIONS, na_action="ignore")
            self._spec = matrix.model_spec
        self.labels = [r_syntax.with_names(label, self._names) for label in self._spec.column_names]
        if not self.labels:
            raise QueryError(f"The model for {response!r} has no terms. Write 1 for an intercept alone.")
        used = r_syntax.aliased_positions(" ".join(self._spec.column_names))
        self.omitted = [variable.name for i, variable in enumerate(variables) if i not in used]
        few = slice(0, None, max(len(values) // 3, 2))
        if not np.allclose(self(values[few]), self(values)[few], rtol=1e-9, atol=0):
            raise QueryError(
                f"A term of the model for {response!r} depends on other rows, as a mean does, so it would change "
                "under the intervention. Use center() or scale(), or write the number."
            )

    def __call__(self, values: Array) -> Array:
        with self._explained():
            matrix = self._spec.get_model_matrix(self._frame(values), context=r_syntax.FUNCTIONS)
            x = np.asfortranarray(matrix, dtype=float)
        for i in np.flatnonzero(~np.isfinite(x).all(axis=0))[:1]:
            raise DataError(
                f"The term {self.labels[i]} in the model for {self._response!r} is undefined at some observed or "
                "simulated values. Transform that column in the data instead."
            )
        return x

    def _frame(self, values: Array) -> pd.DataFrame:
        columns: dict[str, Any] = {}
        for i, (column, variable) in enumerate(zip(values.T, self._variables)):
            if variable.kind == "discrete" and all(isinstance(level, bool) for level in variable.levels):
                columns[r_syntax.alias(i)] = np.array(variable.levels, float)[column.astype(int)]
            elif variable.kind == "discrete":
                columns[r_syntax.alias(i)] = pd.Categorical.from_codes(column.astype(int), pd.Index(variable.levels))
            else:
                columns[r_syntax.alias(i)] = Design([variable]).expand(column[:, None])[:, 0]
        return pd.DataFrame(columns, index=pd.RangeIndex(len(values)))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        from formulaic.errors import DataMismatchWarning

        try:
            with warnings.catch_warnings(), np.errstate(all="ignore"):
                warnings.simplefilter("error", DataMismatchWarning)
                yield
        except PybridgeError:
            raise
        except Exception as error:  # a formula runs the user's expressions, which can raise anything
            cause = re.sub(r"\x1b\[[\d;]*m", "", r_syntax.with_names(str(error), self._names)).partition("\n")[0]
            allowed = listing(self._names) or "no variable"
            raise QueryError(
                f"The model {self._response} ~ {self.text} cannot be used: {cause} By the graph, it may use "
                f"{allowed}; put unusual names in backticks."
            ) from None
