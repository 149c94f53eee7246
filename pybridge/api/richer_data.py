"""Decorators that let a public function take imputed tables or a `Survey` as `data`. All others refuse them."""

from __future__ import annotations

import inspect
from collections.abc import Callable
from copy import copy
from dataclasses import replace
from functools import wraps
from typing import Any, TypeVar, cast

from pybridge.data.parts import Source
from pybridge.data.surveys import UNIT, WEIGHT, Survey
from pybridge.errors import DataError, QueryError
from pybridge.estimators.finish import warn, without_warnings
from pybridge.io.imputations import doubt_about, tables_in
from pybridge.io.opening import open_survey
from pybridge.progress import steps
from pybridge.remedies import Option

F = TypeVar("F", bound=Callable[..., Any])


def pools_imputations(function: F) -> F:
    """For a function that returns an `Estimate`: given imputed tables, run it on each, and pool the results."""

    @wraps(function)
    def pooling(data: Any, *arguments: Any, **keywords: Any) -> Any:
        try:
            return function(data, *arguments, **keywords)
        except DataError as error:  # raised when the data are opened, so that one table pays nothing for this
            if not (tables := tables_in(error)):
                raise
        from pybridge.estimators.pooling.pooled_estimates import pooled_estimate

        fits: list[Any] = []
        shared: dict[str, Any] = {}
        for table in steps(tables, "imputed table"):
            table = _sharing(table, shared)
            table = data._replace(data=table) if hasattr(data, "row_names") else table
            try:
                with without_warnings():
                    fits.append(function(table, *arguments, **keywords))
            except DataError as error:
                raise DataError(f"In imputed table {len(fits) + 1}: ", error.message) from None
        result = pooled_estimate(fits)
        first, second = (table.data if isinstance(table, Survey) else table for table in tables[:2])
        names = [name for name in result.diagnostics["variables"] if name in first and name in second]
        if doubt := doubt_about(first, second, names):
            result.diagnostics["warnings"].append(doubt)
        for message in result.diagnostics["warnings"]:
            warn(message)
        return result

    return cast(F, pooling)


def _sharing(table: Source | Survey, shared: dict[str, Any]) -> Source | Survey:
    if isinstance(table, Survey):
        return replace(table, data=_sharing(table.data, shared))
    table = copy(table)
    table.shared = shared
    return table


def takes_surveys(function: F) -> F:
    """For a function whose errors come from `jackknife`: given a `Survey`, run it with the design's columns."""

    @wraps(function)
    def with_design(data: Any, *arguments: Any, **keywords: Any) -> Any:
        if (source := open_survey(data)) is None:
            return function(data, *arguments, **keywords)
        call = inspect.signature(function).bind(source, *arguments, **keywords)
        call.apply_defaults()
        given = call.arguments
        for keyword, default in ("weights", None), ("cluster", None), ("weight_type", "sampling"):
            if given.get(keyword, default) != default:
                raise QueryError("A survey brings its own weights and clusters. Leave out ", Option(keyword), ".")
        if given.get("se") not in ("robust", None):
            raise QueryError("A survey's errors come from its design. Use ", Option("se", "robust"), ".")
        given |= {"weights": WEIGHT} | ({"cluster": UNIT} if "cluster" in given else {})
        result = function(*call.args, **call.kwargs)
        said = result.attrs if hasattr(result, "attrs") else result.diagnostics
        said.pop("weights", None)
        if said.get("errors") and source.sampling:
            said["errors"] = source.sampling.describe()
        return result

    return cast(F, with_design)
