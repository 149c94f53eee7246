"""scale, poly, bs and ns, with R's arguments. Each keeps in `state` what it learnt from the fitted rows."""

from __future__ import annotations

from typing import Any

import numpy as np

from pybridge.arrays import Array
from pybridge.models.formulas.r_syntax import Refused
from pybridge.models.formulas.r_values import as_numbers

State = dict[str, Any]
MAX_COLUMNS = 100


def _count(value: Any, name: str, least: int = 1) -> int:
    if np.ndim(value) or not least <= value <= MAX_COLUMNS or value != int(value):
        raise Refused(f"{name} must be one whole number from {least} to {MAX_COLUMNS}.")
    return int(value)


def scale(state: State, x: Any, center: Any = True, scale: Any = True, *, ddof: float = 1) -> Array:
    x = as_numbers(x)
    if not state:
        state["center"] = x.mean(axis=0) * center if isinstance(center, bool) else center
        spread = np.sqrt(((x - state["center"]) ** 2).sum(axis=0) / (len(x) - ddof))
        state["scale"] = (spread if scale else 1) if isinstance(scale, bool) else scale
    return np.asarray((x - state["center"]) / state["scale"])


def poly(state: State, x: Any, *more: Any, degree: Any = 1, raw: bool = False) -> Array:
    """Orthogonal polynomials by their three-term recurrence."""
    if len(more) > 1 or any(map(np.ndim, more)):
        raise Refused("poly() takes one variable and its degree. For several, write poly(x, 2) + poly(z, 2) + x:z.")
    x, degree = as_numbers(x), _count(more[0] if more else degree, "The degree of poly()")
    if raw:
        return np.column_stack([x**power for power in range(1, degree + 1)])
    if not state and len(np.unique(x)) <= degree:
        raise Refused("The degree of poly() must be below the number of distinct values.")
    columns = [np.zeros(len(x)), np.ones(len(x))]
    for k in map(str, range(degree)):
        before, last = columns[-2:]
        if k not in state:
            shift, pull = x @ last**2 / (last @ last), (x * last) @ before / (before @ before or 1)
            state[k] = shift, pull, np.linalg.norm((x - shift) * last - pull * before)
        shift, pull, norm = state[k]
        columns.append(((x - shift) * last - pull * before) / norm)
    return np.column_stack(columns[2:])


def _spline(x: Array, inner: Any, count: int | None, boundary: Any, degree: int) -> Any:
    """All the B-splines on the `inner` knots, or on `count` quantiles."""
    from scipy.interpolate import BSpline

    low, high = (x.min(), x.max()) if boundary is None else np.sort(boundary)
    if inner is None:
        inner = np.quantile(x[(low <= x) & (x <= high)], np.linspace(0, 1, (count or 0) + 2)[1:-1])
        for end in low, high:  # R moves a knot on the boundary inwards, by an eighth of the way to the next
            if len(others := inner[inner != end]):
                inner[inner == end] += (others[np.abs(others - end).argmin()] - end) / 8
    inner = np.sort(np.atleast_1d(inner))
    if not ((low < inner) & (inner < high)).all() or not low < high:
        raise Refused("A spline's knots must lie between its boundaries. Use fewer, or give knots=.")
    knots = np.r_[[low] * (degree + 1), inner, [high] * (degree + 1)]
    return BSpline(knots, np.eye(len(knots) - degree - 1), degree)


def bs(
    state: State,
    x: Any,
    df: Any = None,
    knots: Any = None,
    degree: Any = 3,
    intercept: bool = False,
    Boundary_knots: Any = None,
) -> Array:
    """Beyond the boundary, the outer polynomials go on."""
    x = as_numbers(x)
    if not state:
        degree = _count(degree, "The degree of bs()")
        count = None if df is None else max(_count(df, "The df of bs()") - degree - bool(intercept), 0)
        state["spline"] = _spline(x, knots, count, Boundary_knots, degree)
    return np.asarray(state["spline"](x)[:, int(not intercept) :])


def ns(
    state: State, x: Any, df: Any = None, knots: Any = None, intercept: bool = False, Boundary_knots: Any = None
) -> Array:
    """The cubic splines without curvature at the boundary, beyond which they are straight."""
    x = as_numbers(x)
    if not state:
        count = None if df is None else max(_count(df, "The df of ns()") - 1 - bool(intercept), 0)
        state["spline"] = _spline(x, knots, count, Boundary_knots, 3)
    spline, first = state["spline"], int(not intercept)
    ends = spline.t[[0, -1]]
    inside = np.clip(x, *ends)
    basis = spline(inside) + (x - inside)[:, None] * spline(ends, 1)[(x > inside).astype(int)]
    straight = np.linalg.qr(spline(ends, 2)[:, first:].T, mode="complete")[0][:, 2:]
    return np.asarray(basis[:, first:] @ straight)
