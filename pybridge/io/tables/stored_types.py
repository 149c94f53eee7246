"""The types that Arrow tables and Parquet folders record beside their values."""

from __future__ import annotations

import re
from collections.abc import Sequence
from pathlib import PurePath
from typing import Any
from urllib.parse import unquote


def _pandas_types(schema: Any) -> dict[str, str]:
    return {c.get("field_name"): c.get("pandas_type") for c in (schema.pandas_metadata or {}).get("columns", ())}


def stored_categories(schema: Any) -> set[str]:
    """The columns of a Parquet file that were categories of numbers in pandas. Arrow restores only those of text."""
    types = _pandas_types(schema)
    return {f.name for f in schema if types.get(f.name) == "categorical" and not hasattr(f.type, "ordered")}


def without_accidental_order(table: Any) -> Any:
    """Return polars' Categorical columns as text, since the order of their categories is that of the rows."""
    for i, field in enumerate(table.schema):
        if field.metadata and any(key.startswith(b"_PL_CATEGORICAL") for key in field.metadata):
            table = table.set_column(i, field.name, table.column(i).cast("large_string"))
    return table


def partition_keys(files: Sequence[str], schema: Any) -> dict[str, Any]:
    """Each file's value in the columns that only folders such as `site=01` hold, as an Arrow array for each."""
    import pyarrow as pa

    folders = [dict(part.split("=", 1) for part in PurePath(file).parent.parts if "=" in part) for file in files]
    types, columns = _pandas_types(schema), {}
    for key in dict.fromkeys(key for keys in folders for key in keys):
        if (name := unquote(key)) not in schema.names:
            written = [keys.get(key, "__HIVE_DEFAULT_PARTITION__") for keys in folders]
            texts = [None if text == "__HIVE_DEFAULT_PARTITION__" else unquote(text) for text in written]
            columns[name] = pa.array(texts, pa.string()).cast(_key_type([*filter(None, texts)], types.get(name)))
    return columns


def _key_type(texts: list[str], declared: str | None) -> str:
    """Text if pandas says so, and otherwise the type that would have been written this way: 1, but not 01."""
    if declared not in ("unicode", "object", "string"):
        for kind, shape in (
            ("int64", r"0|-?[1-9]\d{0,17}"),
            ("float64", r"-?(0|[1-9]\d{0,14})(\.\d+)?(e[-+]?\d+)?"),
            ("bool", "[Tt]rue|[Ff]alse"),
        ):
            if all(re.fullmatch(shape, text) for text in texts):
                return kind
    return "string"
