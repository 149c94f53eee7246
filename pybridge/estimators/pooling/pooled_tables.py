"""The further tables of an estimate, such as its means, pooled row by row. Rows are matched by their labels."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.inference import rubin
from pybridge.results.estimates import inference_columns


def pooled_table(found: Sequence[pd.DataFrame | None], residual_df: float) -> pd.DataFrame | None:
    """Estimates with errors are pooled, and other numbers averaged. None if the tables have nothing in common."""
    tables = [table for table in found if table is not None]
    if len(tables) < len(found) or any(not table.columns.equals(tables[0].columns) for table in tables):
        return None
    if "conf_low" in tables[0] and "estimate" in tables[0] and "std_error" not in tables[0]:
        return None  # an average of intervals would be too narrow
    if not len(tables[0]):
        return tables[0]
    tables = _aligned(tables)
    result = tables[0].copy()
    if not len(result):
        return None

    def stacked(name: Any) -> Array:
        return np.array([table[name].to_numpy(float) for table in tables])

    for name in result.select_dtypes(float):
        values = stacked(name)
        result[name] = np.where((values == values[0]).all(axis=0), values[0], values.mean(axis=0))
    for name in result:
        if (error := f"std_error_{name}") in result:
            result[error] = np.sqrt(rubin.pool(stacked(name), stacked(error) ** 2, residual_df).variances)
    if {"estimate", "std_error"} <= set(result):
        values, errors = stacked("estimate"), stacked("std_error")
        df = _df_behind(stacked("conf_high") - values, errors, residual_df) if "conf_high" in result else residual_df
        pooled = rubin.pool(values, errors**2, df)
        columns = inference_columns(pooled.values, np.sqrt(pooled.variances), tuple(pooled.df.tolist()))
        result = result.assign(**{name: column for name, column in columns.items() if name in result})
    return result


def _df_behind(half_widths: Array, errors: Array, residual_df: float) -> Array:
    """A table keeps no degrees of freedom, but its 95% intervals show them."""
    from scipy.special import stdtridf

    with np.errstate(divide="ignore", invalid="ignore"):
        quantiles = half_widths / errors
    df = np.where(quantiles > 1.96, stdtridf(0.975, np.fmax(quantiles, 1.96)), residual_df)
    return np.asarray(np.minimum(df, residual_df).mean(axis=0))


def _on_common_rows(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    places = []
    for table in tables:
        labels = table.select_dtypes(exclude="number")
        index = table.index if any(table.index.names) or labels.empty else [None] * len(table)
        keys, seen = {}, dict[Any, int]()
        for row, key in enumerate(zip(index, *(column for _, column in labels.items()))):
            seen[key] = seen.get(key, 0) + 1
            keys[key, seen[key]] = row
        places.append(keys)
    common = [key for key in places[0] if all(key in keys for keys in places)]
    return [table.iloc[[keys[key] for key in common]] for table, keys in zip(tables, places)]


def _aligned(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Where the dose is imputed, each table has its own: its mean, beside a slope, or the grid of a curve."""
    doses = [table.index.get_level_values(-1) for table in tables]
    if doses[0].dtype.kind != "f" or all(x.equals(doses[0]) for x in doses):
        return _on_common_rows(tables)
    if all(x.nunique() == 1 for x in doses):
        mean = float(np.mean([x[0] for x in doses]))
        return _on_common_rows([table.rename({x[0]: mean}, level=x.name) for table, x in zip(tables, doses)])
    return _on_common_doses(tables) if doses[0].nunique() > 10 else _on_common_rows(tables)


def _on_common_doses(tables: list[pd.DataFrame]) -> list[pd.DataFrame]:
    """Interpolate each curve to the first one's doses, within the range that all have."""
    doses = [table.index.get_level_values(-1).to_numpy() for table in tables]
    groups = [
        table.index.get_level_values(0) if table.index.nlevels > 1 else pd.Index([0] * len(table)) for table in tables
    ]
    kept = (doses[0] >= max(x.min() for x in doses)) & (doses[0] <= min(x.max() for x in doses))
    kept &= np.all([groups[0].isin(own) for own in groups], axis=0)
    moved = []
    for table, dose, group in zip(tables, doses, groups):
        values = np.empty((kept.sum(), table.shape[1]))
        for name in groups[0][kept].unique():
            rows, own = groups[0][kept].isin([name]), group.isin([name])
            values[rows] = np.array([np.interp(doses[0][kept][rows], dose[own], y) for y in table[own].to_numpy().T]).T
        moved.append(pd.DataFrame(values, tables[0].index[kept], table.columns))
    return moved
