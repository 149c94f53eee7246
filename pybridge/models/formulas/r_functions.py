"""The functions of R that a formula may call. A dot in an argument's name is written as an underscore."""

from __future__ import annotations

from collections.abc import Callable
from functools import reduce
from typing import Any

import numpy as np

from pybridge.errors import listing
from pybridge.models.formulas import r_bases
from pybridge.models.formulas.r_bases import State
from pybridge.models.formulas.r_syntax import Refused
from pybridge.models.formulas.r_values import UNARY, Categories, as_logical, as_numbers, as_text, is_text, spelt


def factor(state: State, x: Any, levels: Any = None, labels: Any = None, *, ordered: bool = False) -> Categories:
    """The levels are those of the fitted rows, unless they are given."""
    if isinstance(x, Categories):
        codes, names, ordered = x.codes, [*map(spelt, x.levels)], ordered or x.is_ordered
    else:
        distinct, codes = np.unique(x, return_inverse=True)
        names = [*map(spelt, distinct.tolist())]
    present = [names[i] for i in np.flatnonzero(np.bincount(codes))]
    if not state:
        wanted = list(dict.fromkeys(present)) if levels is None else np.atleast_1d(as_text(levels)).tolist()
        state["label"] = dict(zip(wanted, wanted if labels is None else as_text(labels).tolist(), strict=True))
    if unseen := [name for name in present if name not in state["label"]]:
        raise Refused(f"A factor takes the value {listing(unseen, 3)}, which is none of its levels in the data.")
    position = {label: i for i, label in enumerate(dict.fromkeys(state["label"].values()))}
    recoded = np.array([position.get(state["label"].get(name), -1) for name in names])
    return Categories(recoded[codes], tuple(position), ordered)


def _cut(
    state: State,
    x: Any,
    breaks: Any,
    labels: Any = None,
    include_lowest: bool = False,
    right: bool = True,
    *,
    ordered_result: bool = False,
) -> Any:
    x = as_numbers(x)
    if not state:
        state["breaks"] = np.sort(np.atleast_1d(breaks))
        if np.size(breaks) == 1:
            state["breaks"] = np.linspace(x.min(), x.max(), min(int(breaks), 2_000) + 1)
            state["breaks"][[0, -1]] += np.ptp(x) * np.array([-0.001, 0.001])
    breaks = state["breaks"]
    codes = np.searchsorted(breaks, x, "left" if right else "right") - 1
    if include_lowest:
        codes[x == breaks[0 if right else -1]] = 0 if right else len(breaks) - 2
    if ((codes < 0) | (codes > len(breaks) - 2)).any():
        raise Refused("Some observed or simulated values lie outside the breaks of cut(). End them with -Inf and Inf.")
    if labels is False:
        return codes + 1.0
    names = [f"{'[('[right]}{a:.12g},{b:.12g}{')]'[right]}" for a, b in zip(breaks, breaks[1:])]
    given = Categories(codes, tuple(names), ordered_result)
    return given if labels is None else factor({}, given, np.array(names), labels)


def _as_numeric(x: Any) -> Any:
    """A factor gives its codes, and text the numbers that it spells."""
    if isinstance(x, Categories):
        names = [*map(spelt, x.scale)]
        if not (x.numbers or x.is_ordered) and names == sorted(names) != sorted(names, key=str.casefold):
            raise Refused(f"R numbers {listing(names, 5)} by the session's language. Add the numbers as a column.")
        return as_numbers(x) if x.numbers else x.positions() + 1
    return np.asarray(x).astype(float)


def _as_integer(x: Any) -> Any:
    return np.trunc(_as_numeric(x))


def _relevel(x: Any, ref: Any) -> Categories:
    first = ref if isinstance(ref, str) else x.levels[int(ref) - 1]
    return factor({}, x, np.array([first, *(level for level in x.levels if level != first)]))


def _interaction(state: State, *factors: Any, drop: bool = False) -> Categories:
    return factor(state, reduce(lambda a, b: np.char.add(np.char.add(a, "."), b), map(as_text, factors)))


def _ifelse(test: Any, yes: Any, no: Any) -> Any:
    yes, no = (_as_numeric(side) if isinstance(side, Categories) else side for side in (yes, no))
    if is_text(yes) or is_text(no):
        yes, no = as_text(yes), as_text(no)
    return np.where(as_logical(test), yes, no)


def _combine(*values: Any) -> Any:
    return np.hstack([*map(as_text, values)] if any(map(is_text, values)) else values)


def _seq(first: float, to: float, by: float | None = None, length_out: float | None = None) -> Any:
    if length_out is not None:
        return np.linspace(first, to, min(int(length_out), 10_000))
    by = by or np.sign(to - first)
    return first + by * np.arange(min(int((to - first) / by + 1e-10) + 1, 10_000))


def _log(x: Any, base: Any = np.e) -> Any:
    return np.log(as_numbers(x)) / np.log(base)


def _round(x: Any, digits: float = 0) -> Any:
    """The nearer of the two candidates as doubles, and the even one if they are equally near."""
    x, unit = as_numbers(x), 10.0 ** int(digits)
    low, high = np.floor(x * unit), np.ceil(x * unit)
    below, above = x - low / unit, high / unit - x
    return np.where((below < above) | (below == above) & (low % 2 == 0), low, high) / unit


def _of_numbers(function: Callable[[Any], Any]) -> Callable[..., Any]:
    return lambda x: function(as_numbers(x))


def _parallel(function: Callable[[Any, Any], Any]) -> Callable[..., Any]:
    return lambda *values, na_rm=False: reduce(function, map(as_numbers, values))


def _summary(function: Callable[[Any], Any]) -> Callable[..., Any]:
    """A summary is that of the fitted rows, so that it does not move under an intervention."""
    return lambda state, x, *, na_rm=False: state.setdefault("value", None if state else function(as_numbers(x)))


def _quantile(state: State, x: Any, probs: Any = (0, 0.25, 0.5, 0.75, 1), na_rm: bool = False) -> Any:
    return state.setdefault("value", None if state else np.quantile(as_numbers(x), probs))


_AS_IN_NUMPY = ["abs", "sqrt", "exp", "exp2", "expm1", "log2", "log10", "log1p", "floor", "trunc", "sign"]
_AS_IN_NUMPY += ["sin", "cos", "tan", "sinh", "cosh", "tanh"]
_RENAMED = {"ceiling": np.ceil, "asin": np.arcsin, "acos": np.arccos, "atan": np.arctan, "asinh": np.arcsinh}
PLAIN: dict[str, Callable[..., Any]] = {
    **{name: _of_numbers(getattr(np, name)) for name in _AS_IN_NUMPY},
    **{name: _of_numbers(function) for name, function in _RENAMED.items()},
    "I": UNARY["()"],
    "c": _combine,
    "cbind": lambda *columns: np.column_stack([*map(_as_numeric, columns)]),
    "seq": _seq,
    "log": _log,
    "exp10": _of_numbers(lambda x: 10**x),
    "plogis": _of_numbers(lambda x: 1 / (1 + np.exp(-x))),
    "qlogis": _of_numbers(lambda x: np.log(x / (1 - x))),
    "round": _round,
    "pmin": _parallel(np.minimum),
    "pmax": _parallel(np.maximum),
    "ifelse": _ifelse,
    "relevel": _relevel,
    "as.numeric": _as_numeric,
    "as.double": _as_numeric,
    "as.integer": _as_integer,
    "as.logical": as_logical,
    "as.character": as_text,
}
WITH_STATE: dict[str, Callable[..., Any]] = {
    **{name: _summary(getattr(np, name)) for name in ("mean", "median", "min", "max", "sum")},
    "sd": _summary(lambda x: x.std(ddof=1)),
    "var": _summary(lambda x: x.var(ddof=1)),
    "quantile": _quantile,
    "factor": factor,
    "as.factor": lambda state, x: x if isinstance(x, Categories) and is_text(x) else factor(state, x),
    "ordered": lambda state, x, levels=None, labels=None: factor(state, x, levels, labels, ordered=True),
    "interaction": _interaction,
    "cut": _cut,
    "center": lambda state, x: r_bases.scale(state, x, scale=False),
    "scale": r_bases.scale,
    "poly": r_bases.poly,
    "bs": r_bases.bs,
    "ns": r_bases.ns,
}
