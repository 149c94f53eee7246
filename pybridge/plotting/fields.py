"""A result as named plain data. Plots are built from these fields, and R keeps the same ones in its list."""

from __future__ import annotations

import dataclasses
from collections.abc import Mapping
from typing import Any

import pandas as pd

from pybridge.results.estimates import Estimate

Fields = Mapping[str, Any]


def fields_of(result: Any) -> dict[str, Any]:
    """Return the fields of one or several estimates, a table or a dataclass. A table's named index becomes columns.

    R has no scalars, so a list of one name comes back from it as that name: read such fields with `as_names`.
    """
    fields: dict[Any, Any] = {}
    if isinstance(result, pd.DataFrame):
        fields = {**result.attrs, "table": result}
    elif isinstance(result, Estimate):
        fields = {key: getattr(result, key) for key in ("method", "treatment", "outcome", "scale", "n", "df")}
        estimand = result.estimand
        fields |= {"table": result.columns(), "cov": result.covariance, "diagnostics": result.diagnostics}
        fields |= {"estimand": estimand and str(estimand), **result.tables}
    elif isinstance(result, Mapping):
        fields = {"estimates": {name: fields_of(part) for name, part in result.items()}}
    elif isinstance(result, list | tuple):
        fields = {"estimates": [fields_of(part) for part in result]}
    elif dataclasses.is_dataclass(result):
        fields = {field.name: getattr(result, field.name) for field in dataclasses.fields(result)}
    return {key: flat(value) if isinstance(value, pd.DataFrame) else value for key, value in fields.items()}


def flat(table: pd.DataFrame) -> pd.DataFrame:
    return table.reset_index(allow_duplicates=True) if any(table.index.names) else table
