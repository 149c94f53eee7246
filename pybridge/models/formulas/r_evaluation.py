"""The value of an expression in a formula: by R's functions, or else by numpy's, pandas' and Formulaic's."""

from __future__ import annotations

from collections.abc import Mapping
from operator import attrgetter
from typing import Any

import numpy as np
import pandas as pd

from pybridge.errors import listing
from pybridge.models.formulas.r_bases import State
from pybridge.models.formulas.r_functions import PLAIN, WITH_STATE, factor
from pybridge.models.formulas.r_syntax import Node, Refused
from pybridge.models.formulas.r_values import BINARY, UNARY, Categories

_CONSTANTS: dict[str, Any] = {"pi": np.pi, "Inf": np.inf, "NULL": None, "None": None}
_CONSTANTS |= dict.fromkeys(("TRUE", "T", "True"), True) | dict.fromkeys(("FALSE", "F", "False"), False)
_CONSTANTS |= {"float": float, "int": int, "str": str, "bool": bool}
_FORMULAICS = ("bs", "cr", "cs", "cc", "standardize")
_FORMULAICS_KEYWORDS = {"include_intercept", "lower_bound", "upper_bound", "extrapolation"}  # of its bs


class Evaluation:
    """Evaluates on `columns`. `states` holds, for each call, what it learnt the first time."""

    def __init__(self, columns: Mapping[str, Any], states: dict[Any, State]) -> None:
        self._columns, self._states = columns, states
        self.used: set[str] = set()

    def __call__(self, node: Node) -> Any:
        if node.kind == "constant":
            return node.value
        if node.kind == "name":
            return self._named(node.value)
        if node.kind == "attribute":
            return _attribute(_for_python(self(node.parts[0])), node.value)
        if node.kind == "call":
            return self._call(node)
        operands = [_from_python(self(part)) for part in node.parts]
        return (UNARY if len(operands) == 1 else BINARY)[node.kind](*operands)

    def _named(self, name: str) -> Any:
        if name in self._columns:
            self.used.add(name)
            return self._columns[name]
        if name in _CONSTANTS:
            return _CONSTANTS[name]
        owners = [known for known in ("np", *self._columns) if name.startswith(known + ".")]
        if not owners:
            raise Refused(f"{name!r} is none of its variables.")
        owner = max(owners, key=len)  # as in np.log, or age.clip(0)
        return _attribute(_for_python(self._named(owner)) if owner in self._columns else np, name[len(owner) + 1 :])

    def _call(self, node: Node) -> Any:
        function, *parts = node.parts
        name = function.value if function.kind == "name" else ""
        if len(parts) == 1 and (column := f"{name}({parts[0].value})") in self._columns:  # such as nb(A)
            return self._named(column)
        if name == "Q" and len(parts) == 1:
            return self._named(parts[0].value)
        state = self._states.setdefault(node.key, {})
        if name == "C":
            return self._contrasted(state, parts, dict(node.keywords))
        if name not in (*PLAIN, *WITH_STATE, *_FORMULAICS) and name and "." not in name:
            raise Refused(
                f"{name}() is not among the functions that a formula may use. Add it to the data as a column."
            )
        values = [_from_python(self(part)) for part in parts]
        keywords = {key.replace(".", "_"): _from_python(self(part)) for key, part in node.keywords}
        if name in PLAIN:
            return PLAIN[name](*values, **keywords)
        if name in WITH_STATE and _FORMULAICS_KEYWORDS.isdisjoint(keywords):
            return WITH_STATE[name](state, *values, **keywords)
        values, keywords = [*map(_for_python, values)], {key: _for_python(item) for key, item in keywords.items()}
        if name in _FORMULAICS:
            from formulaic.transforms import TRANSFORMS

            found = TRANSFORMS[name](*values, **keywords, _state=state)
            if not isinstance(found, dict):
                return np.asarray(found)
            with_first = name != "bs" or keywords.get("include_intercept")
            return np.column_stack([column for key, column in found.items() if key or with_first])
        return self(function)(*values, **keywords)

    def _contrasted(self, state: State, parts: list[Node], keywords: dict[str, Node]) -> Categories:
        """C(x, contrasts). The usual contrasts all give the same predictions."""
        levels = keywords.pop("levels", None)
        for coding in (*parts[1:], *keywords.values()):
            if not coding.text.lower().removeprefix("contr.").startswith(_CONTRASTS):
                raise Refused(f"C() takes the contrasts {listing(_CONTRASTS)}, not {coding.text}.")
        return factor(state, _from_python(self(parts[0])), levels and self(levels))


_CONTRASTS = ("treatment", "sum", "helmert", "poly", "diff", "sas")


def _attribute(owner: Any, path: str) -> Any:
    try:
        return attrgetter(path)(owner)
    except AttributeError:
        raise Refused(f"The name that ends in '.{path}' is none of its variables.") from None


def _for_python(value: Any) -> Any:
    if isinstance(value, Categories):
        return pd.Series(np.array(value.levels, object)[value.codes]).infer_objects()
    if isinstance(value, np.ndarray) and value.ndim == 1:
        return pd.Series(value)
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _from_python(value: Any) -> Any:
    return value.to_numpy() if isinstance(value, pd.Series) else value
