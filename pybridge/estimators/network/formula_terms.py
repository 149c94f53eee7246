"""A model from the user's formula, in which nb(X) stands for the neighbours' X."""

from __future__ import annotations

import re
from collections.abc import Container, Iterator, Sequence
from functools import partial
from typing import Any, NamedTuple

import numpy as np

from pybridge.arrays import Array
from pybridge.data.variables import Variable
from pybridge.errors import QueryError, listing
from pybridge.estimators.network.exposures import Column, Exposure, Frame, Reader
from pybridge.estimators.network.model_inputs import MANY_LEVELS, Inputs
from pybridge.estimators.network.neighbourhoods import Ties
from pybridge.estimators.network.plain_products import Trials
from pybridge.estimators.network.regressors import Opaque, reach_terms, require_width
from pybridge.estimators.network.unit_graph import Input, Model
from pybridge.models.predictors import FormulaTerms

_TEXT = r""""[^"]*"|(?<![\w`])'[^']*'"""
_NAME = re.compile(rf"{_TEXT}|`(?P<ticked>[^`]*)`|(?<![\w.])(?P<bare>[^\W\d][\w.]*+'?+)(?!\s*(?:\(|=(?!=)))")
_CALL = re.compile(r"`[^`]*`|(?<![\w.])(nb|nb_out|nb_in)\s*\(")
_WORDS = {"degree", "TRUE", "FALSE", "T", "F", "True", "False", "None", "pi", "in", "and", "or", "not"}


def names_in(formula: str, known: Container[str] = ()) -> list[str]:
    """The columns that a formula seems to use."""
    found = (match["ticked"] or match["bare"] for match in _NAME.finditer(formula))
    return list(dict.fromkeys(name.rstrip("'") for name in found if name and (name in known or name not in _WORDS)))


class _Slot(NamedTuple):
    """A variable of the formula: a `fixed` column, or some multiples of exposures plus one."""

    variable: Variable
    fixed: Column
    parts: tuple[tuple[float, Exposure], ...] = ()


class UserModel:
    """The `terms` of a formula, with the `opaque` part if it has one, and the inputs that it `used`.

    The `wide` ones have many levels and no terms yet.
    """

    def __init__(self, inputs: Inputs, model: Model, text: str) -> None:
        self._inputs, self._model, self._text = inputs, model, text
        self.used: list[Input] = []
        self._slots: dict[str, _Slot] = {}
        self._ties: list[Ties | None] = []
        if re.search(r"-\s*(degree|1)\s*($|[-+])|(^|\+)\s*0\s*($|\+)", re.sub(r"\([^()]*\)", "()", text)):
            raise self._error("it must keep its intercept and the degree")
        self.wide: list[Input] = []
        code = self._with_own_values(self._with_neighbors(self._without_many_levels(text)))
        variables = [slot.variable for slot in self._slots.values()]
        self._formula = FormulaTerms(
            variables, model.of.name, code, self._table(inputs.frame, *_observed(inputs.frame))
        )
        self._exposures = tuple(dict.fromkeys(x for slot in self._slots.values() for _, x in slot.parts))
        require_width(len(self._formula.labels), inputs.frame.size)
        trials = Trials(inputs, self._exposures, self._as_observed)
        terms = trials.terms([label.replace("`", "") for label in self._formula.labels])
        degrees = reach_terms(self._ties)
        self.terms = degrees + [term for term in terms if term.label not in {degree.label for degree in degrees}]
        self.opaque = None
        if any(term.opaque is not None for term in terms):
            peers = {m.of for block in inputs.plan.blocks if model in block for m in block}
            self.opaque = Opaque(tuple(x for x in self._exposures if x.copy not in peers), self._upstream_columns)
            self._require_plain_block(list(trials.frames(inputs.frame))[-1])

    def _error(self, cause: str) -> QueryError:
        return QueryError(f"The model {self._model.of.name} ~ {self._text} cannot be used: {cause}.")

    def _input(self, name: str, neighbors: bool) -> Input:
        """A name stands for the copy that is set or drawn, if the model has one. A prime asks for the other."""
        found = [x for x in self._model.inputs if x.copy.name == name.rstrip("'") and x.neighbors == neighbors]
        if not found:
            allowed = (f"nb({x.copy.name})" if x.neighbors else x.copy.name for x in self._model.inputs)
            raise self._error(
                f"by the graph it may use {listing(allowed)}, but not {f'nb({name})' if neighbors else name}"
            )
        self.used.append(found[0 if name.endswith("'") else -1])
        return self.used[-1]

    def _without_many_levels(self, text: str) -> str:
        """Take out each such covariate, or its neighbours' levels, that is a term by itself."""
        for x in self._model.fixed:
            name = re.escape(x.copy.name)
            written = rf"nb\(`?{name}`?\)" if x.neighbors else rf"`?{name}`?|(?:C|factor)\(`?{name}`?\)"
            match = re.search(rf"(?:^|(?<=\+))\s*(?:{written})\s*(?=\+|$)", text)
            outside = match and text.count("(", 0, match.start()) == text.count(")", 0, match.start())
            if match and outside and len(self._inputs.coded[x.copy.name].levels) >= MANY_LEVELS:
                text = f"{text[: match.start()]} 1 {text[match.end() :]}"
                self.wide.append(self._input(x.copy.name, x.neighbors))
                self._ties += self._inputs.ties(self._model, x)
        return text

    def _own_slot(self, name: str, x: Input) -> _Slot:
        coded, inputs = self._inputs.coded[x.copy.name], self._inputs
        variable = coded.variable._replace(name=name)
        if x in self._model.varying:
            parts = tuple((level or coded.scale, Exposure(x.copy, level)) for level in inputs.levels(x))
            return _Slot(variable, lambda frame: np.full(frame.size, coded.centre), parts)
        if variable.kind == "binary" and coded.scale != 1:
            return _Slot(variable, lambda frame: (frame.values[x.copy.name] > 0).astype(float))
        return _Slot(variable, lambda frame: frame.values[x.copy.name] * coded.scale + coded.centre)

    def _with_own_values(self, code: str) -> str:
        def named(match: re.Match[str]) -> str:
            name = match["ticked"] or match["bare"]
            if not name or name in self._slots:
                return match[0]
            if name.rstrip("'") not in self._inputs.coded and name == "degree":
                ties = self._inputs.network.nearest
                self._slots[name] = _Slot(Variable(name), lambda frame: ties.count if ties.by_mean else ties.reach)
                self._ties += [] if ties.by_mean else [ties]
            elif name.rstrip("'") in self._inputs.coded:
                x = self._input(name, False)
                name = x.copy.name + "'" * x.copy.scope
                self._slots[name] = self._own_slot(name, x)
            else:
                return match[0]
            return f"`{name}`"

        return _NAME.sub(named, code)

    def _with_neighbors(self, text: str) -> str:
        """Put the names of new slots for each nb(...)."""
        for match in _CALL.finditer(text):
            if match[1]:
                depths = np.cumsum([(letter == "(") - (letter == ")") for letter in text[match.end() - 1 :]])
                if depths.min() > 0:
                    raise self._error("a bracket is not closed")
                end = match.end() - 1 + int(np.argmax(depths == 0))
                slots = list(self._neighbor_slots(match[1], text[match.end() : end].strip()))
                self._slots.update({slot.variable.name: slot for slot in slots})
                names = " + ".join(f"`{slot.variable.name}`" for slot in slots)
                names = f"({names})" if len(slots) > 1 else names
                return text[: match.start()] + names + self._with_neighbors(text[end + 1 :])
        return text

    def _neighbor_slots(self, call: str, inner: str) -> Iterator[_Slot]:
        inputs, model = self._inputs, self._model
        bare = inner.strip("`") in inputs.coded
        names = [inner.strip("`")] if bare else [name for name in names_in(inner, inputs.coded) if name in inputs.coded]
        used = [self._input(name, True) for name in names or [inner]]
        ways = [ties for ties in inputs.ties(model, used[0]) if ties and call in ("nb", ties.name)]
        if not ways:
            raise self._error(f"{call}() needs the direction 'separate', and a variable upstream")
        self._ties += ways
        for ties in ways:
            if not bare:
                yield self._expression_slot(ties, inner, used)
                continue
            for level in inputs.levels(used[0]):
                exposure, coded = inputs.exposure(model, used[0], level, ties), inputs.coded[names[0]]
                slot = _Slot(Variable(inputs.label(exposure)), partial(_times, coded.centre, ties.reach))
                if used[0] in model.varying:
                    yield slot._replace(parts=((coded.scale, exposure),))
                else:
                    yield slot._replace(fixed=partial(_gathered, exposure, coded.scale, slot.fixed))

    def _expression_slot(self, ties: Ties, inner: str, used: Sequence[Input]) -> _Slot:
        """nb(log(age)) is fixed. In nb(A * age), each treated neighbour counts as a tie of the strength `age`."""
        inputs, variable = self._inputs, Variable(f"{ties.name}({inner.replace('`', '')})")
        if any(x in self._model.varying and x.copy != inputs.plan.treatment for x in used):
            raise self._error(f"in {variable.name}, a mediator or outcome must stand alone")
        slots = [self._own_slot(x.copy.name, x) for x in used]
        variables = [slot.variable for slot in slots]
        numbers = [
            v._replace(kind="binary", levels=(0, 1))
            if s.parts and len(v.levels) == 2 and not re.search("==|%in%", inner)
            else v
            for v, s in zip(variables, slots)
        ]

        def table(frame: Frame, arm: int) -> Array:
            return np.column_stack([np.full(frame.size, float(arm)) if s.parts else s.fixed(frame) for s in slots])

        formula = FormulaTerms(
            numbers, self._model.of.name, f"I(1 * ({inner.replace(':', '*')}))", table(inputs.frame, 0)
        )
        parts, untreated = [], formula(table(inputs.frame, 0))[:, -1]
        for arm in range(1, len(inputs.study.arms.levels) if any(slot.parts for slot in slots) else 0):
            strength = formula(table(inputs.frame, arm))[:, -1] - untreated
            if np.ptp(strength) > 0:
                scaled = ties.matrix.multiply(strength).multiply(ties.weight[:, None]).tocsr()
                parts.append((1.0, Exposure(inputs.plan.treatment, arm, Ties(scaled, name=variable.name))))
            elif strength[0]:
                parts.append((float(strength[0]), Exposure(inputs.plan.treatment, arm, ties)))
        return _Slot(variable, lambda frame: ties.gather(formula(table(frame, 0))[:, -1]), tuple(parts))

    def _table(self, frame: Frame, read: Reader, rows: Any) -> Array:
        """The formula's variables, with a row for each of the `rows` under each alternative that `read` gives."""
        columns = [
            sum((factor * read(x) for factor, x in slot.parts), frame.once(slot.fixed)[rows, None])
            for slot in self._slots.values()
        ]
        if not columns:
            return np.empty((frame.size, 0))
        return np.array(np.broadcast_arrays(*columns), float).reshape(len(columns), -1).T

    def _columns(self, frame: Frame, read: Reader, rows: Any) -> Array:
        """In the shape (column, row, alternative)."""
        columns, count = self._formula(self._table(frame, read, rows)).T, len(frame.values[self._model.of.name][rows])
        return columns.reshape(len(columns), count, -1)

    def _upstream_columns(self, frame: Frame, read: Reader, rows: Any) -> Array:
        """The opaque columns do not depend on the block's own values, so the observed ones will do."""
        assert self.opaque is not None
        upstream = self.opaque.exposures
        return self._columns(frame, lambda x: read(x) if x in upstream else frame.once(x.column)[rows, None], rows)

    def _as_observed(self, frame: Frame) -> Array:
        return self._columns(frame, *_observed(frame))[..., 0]

    def _require_plain_block(self, trial: Frame) -> None:
        whole = self._as_observed(trial)
        upstream = self._upstream_columns(self._inputs.frame, *_observed(trial))[..., 0]
        for term in self.terms:
            if term.opaque is not None and not np.allclose(upstream[term.opaque], whole[term.opaque]):
                raise self._error(f"values that depend on each other must enter as they are, and not as {term.label}")


def _observed(frame: Frame) -> tuple[Reader, slice]:
    return lambda exposure: exposure.column(frame)[:, None], slice(None)


def _times(factor: float, column: Array, frame: Frame) -> Array:
    return factor * column


def _gathered(exposure: Exposure, scale: float, shift: Column, frame: Frame) -> Array:
    return exposure.column(frame) * scale + shift(frame)
