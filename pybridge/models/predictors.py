"""The right-hand side of a factor's model: main effects, or the user's formula."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from functools import reduce
from itertools import product
from math import prod
from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable, level_text
from pybridge.errors import DataError, PybridgeError, QueryError, listing
from pybridge.graph.names import as_name, quoted
from pybridge.models.design import Design, products, side_by_side, with_intercept
from pybridge.models.formulas.r_evaluation import Evaluation
from pybridge.models.formulas.r_functions import factor
from pybridge.models.formulas.r_syntax import Node, Refused, parse
from pybridge.models.formulas.r_terms import Terms
from pybridge.models.formulas.r_values import Categories, is_text

MAX_COLUMNS = 10_000
_AS_CATEGORY = "factor", "as.factor", "C"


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


def stands_alone(text: str, name: str, names: Sequence[str]) -> bool:
    """Whether a formula in `names` has an intercept and the category `name` as a term, and uses it in no other way."""
    try:
        terms = Terms(parse(text), names)
    except (Refused, RecursionError):  # `FormulaTerms` explains the fault
        return False
    using = [term for term in terms.terms if any(_mentions(terms.expressions[i], name) for i in term)]
    if not terms.intercept or [*map(len, using)] != [1]:
        return False
    node = terms.expressions[min(using[0])]
    if node.kind == "call" and node.parts[0].value in _AS_CATEGORY and len(node.parts) == 2 and not node.keywords:
        node = node.parts[1]
    return node.kind == "name"


def _mentions(node: Node, name: str) -> bool:
    """Text counts too, as in Q("name")."""
    return node.value == name or any(_mentions(part, name) for part in (*node.parts, *dict(node.keywords).values()))


class FormulaTerms:
    """The columns that R's model.matrix() gives for a formula, which may use only `variables`.

    A variable may be named like a call, as nb(A) is. Splines, scales and levels are fixed by the rows `values`.
    An `absorbed` variable, which `stands_alone`, is not among `variables` and gets no columns.
    """

    def __init__(
        self, variables: Sequence[Variable], response: str, text: str, values: Array, absorbed: str | None = None
    ) -> None:
        self._variables, self._response, self.text = variables, response, text
        self._names = [variable.name for variable in variables]
        self._allowed = [*self._names, absorbed] if absorbed else self._names
        self._states: dict[Any, dict[str, Any]] = {}
        with self._explained():
            self._terms = terms = Terms(parse(text), self._allowed)
            if absorbed:
                terms.terms = [term for term in terms.terms if not _mentions(terms.expressions[min(term)], absorbed)]
            found, used = self._evaluate(values)
            levels = {i: value.levels for i, value in found.items() if isinstance(value, Categories)}
            self._coding = terms.coding(levels, [i for i in levels if levels[i] == ("FALSE", "TRUE")])
            self.labels = ["Intercept"] * terms.intercept
            for term in self._coding:
                parts = [_labels(terms.expressions[i].text, found[i])[dropping:] for i, dropping in term]
                if len(self.labels) + prod(map(len, parts)) > MAX_COLUMNS:
                    raise Refused(f"It has more than {MAX_COLUMNS:,} columns.")
                self.labels += [":".join(reversed(labels)) for labels in product(*reversed(parts))]
        if not self.labels:
            raise QueryError(f"The model for {response!r} has no terms. Write 1 for an intercept alone.")
        self.omitted = [name for name in self._names if name not in used]
        few = slice(0, None, max(len(values) // 3, 2))
        whole = {i: value._replace(codes=value.codes[few]) if i in levels else value[few] for i, value in found.items()}
        if not np.allclose(self(values[few]), self._columns(whole, len(values[few])), rtol=1e-9, atol=1e-12):
            raise QueryError(
                f"A term of the model for {response!r} depends on other rows, as a mean does, so it would change "
                "under the intervention. Use center() or scale(), or write the number."
            )

    def __call__(self, values: Array) -> Array:
        with self._explained():
            x = self._columns(self._evaluate(values)[0], len(values))
        for i in np.flatnonzero(~np.isfinite(x).all(axis=0))[:1]:
            raise DataError(
                f"The term {self.labels[i]} in the model for {self._response!r} is undefined at some observed or "
                "simulated values. Transform that column in the data instead."
            )
        return x

    def _evaluate(self, values: Array) -> tuple[dict[int, Any], set[str]]:
        """Each expression that is in a term, as categories or as columns of numbers; and the variables used."""
        evaluation = Evaluation(
            {v.name: _as_in_r(column, v) for column, v in zip(values.T, self._variables)}, self._states
        )
        found = {}
        for i in sorted(frozenset().union(*self._terms.terms)):
            node = self._terms.expressions[i]
            value = evaluation(node)
            if not isinstance(value, Categories):
                value = np.asarray(value)
                if value.shape[:1] != (len(values),):
                    raise Refused(f"{node.text} does not give one value for each row.")
                if value.dtype == bool:
                    value = Categories(value.reshape(len(values)).astype(int), ("FALSE", "TRUE"))
                elif is_text(value):
                    value = factor(self._states.setdefault(i, {}), value)
                else:
                    value = value.astype(float, copy=False).reshape(len(values), prod(value.shape[1:]))
            found[i] = value
        return found, evaluation.used

    def _columns(self, found: Mapping[int, Any], size: int) -> Array:
        def block(value: Any, dropping: bool) -> Any:
            is_factor = isinstance(value, Categories)
            return np.equal(value.codes[:, None], np.arange(dropping, len(value.levels))) * 1.0 if is_factor else value

        blocks = [[block(found[i], dropping) for i, dropping in reversed(term)] for term in self._coding]
        crossed = [reduce(products, parts) for parts in blocks if all(part.size for part in parts)]
        return np.asfortranarray(side_by_side(np.ones((size, int(self._terms.intercept))), *crossed))

    @contextmanager
    def _explained(self) -> Iterator[None]:
        try:
            with np.errstate(all="ignore"):
                yield
        except PybridgeError:
            raise
        except Exception as error:  # a formula runs the user's expressions, which can raise anything
            cause = re.sub(r"^[\w.<>]*\(\) (?=got|takes|missing)", "A function ", str(error)).partition("\n")[0]
            advice = (
                f" By the graph, it may use {listing(self._allowed) or 'no variable'}; put unusual names in backticks."
            )
            about_names = "none of its variables" in cause or "not understood" in cause
            raise QueryError(
                f"The model {self._response} ~ {self.text} cannot be used. {cause.rstrip('.')}.", advice * about_names
            ) from None


def _as_in_r(column: Array, variable: Variable) -> Any:
    if variable.continuous:
        return column
    if variable.kind == "binary" or all(isinstance(level, bool) for level in variable.levels):
        return np.array(variable.levels, float if variable.kind == "binary" else bool)[column.astype(int)]
    source_codes = {label: code for code, label in variable.codes}
    numbers = tuple(source_codes.get(level, level) for level in variable.levels)
    are_numbers = all(isinstance(number, int | float) for number in numbers)
    return Categories(column.astype(int), variable.levels, variable.ordered, numbers * are_numbers, variable.declared)


def _labels(text: str, value: Any) -> list[str]:
    if isinstance(value, Categories):
        return [f"{text}[{level_text(level)}]" for level in value.levels]
    return [text] if value.shape[1] == 1 else [f"{text}[{i + 1}]" for i in range(value.shape[1])]
