"""What the analyses of several imputed tables say of themselves, said once."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from numbers import Integral, Real
from typing import Any

from pybridge.remedies import say

_NUMBER = re.compile(r"[-+]?\d[\d.,]*(?:e[-+]?\d+)?")


def merged(values: Sequence[Any]) -> Any:
    """Numbers are averaged, and text is the first table's. Anything else that differs, such as an interval, is None."""
    first = values[0]
    if all(isinstance(value, Mapping) for value in values):
        return {key: merged([value[key] for value in values]) for key in first if all(key in v for v in values)}
    if isinstance(first, str) or all(repr(value) == repr(first) for value in values):
        return first
    if all(isinstance(value, Real) for value in values):
        mean = sum(values) / len(values)
        return round(mean) if isinstance(first, Integral) else mean
    return None


def merged_remarks(remarks: Sequence[Sequence[str]]) -> list[str]:
    """Remarks that differ only in their numbers are one. Each says where it holds, unless that is everywhere."""
    alike: dict[tuple[str, int], dict[int, str]] = {}
    for table, own in enumerate(remarks, 1):
        patterns = [_NUMBER.sub("0", remark) for remark in own]
        for i, (pattern, remark) in enumerate(zip(patterns, own)):
            alike.setdefault((pattern, patterns[:i].count(pattern)), {})[table] = remark
    found = []
    for versions in alike.values():
        table, remark = next(iter(versions.items()))
        if len(versions) == len(remarks) and len(set(versions.values())) == 1:
            found.append(remark)
        else:
            others = f", and much the same in {len(versions) - 1} more" * (len(versions) > 1)
            found.append(say(f"In imputed table {table}{others}: ", remark))
    return found
