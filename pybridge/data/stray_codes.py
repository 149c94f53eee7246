"""Numbers that are probably codes for a missing value, or slips: a 9 among 0s and 1s, a -99 far from the rest.

A pass over the rows notes each column's least and greatest value. Only if one of them is a common code, and the first
rows do not explain it, are the column's extreme values counted and judged.
"""

from __future__ import annotations

from typing import NamedTuple

import numpy as np

from pybridge.arrays import Array

_NINES = [10**digits - 1 for digits in range(2, 11)]
_LONG = [code for nines in _NINES for code in (nines, nines - 1, nines - 2, nines // 9 * 8, nines // 9 * 7)]
_LONG += [round(nines + fraction, 2) for nines in _NINES[:5] for fraction in (0.9, 0.99)]
COMMON_CODES = frozenset(map(float, [7, 8, 9, *range(-9, 0), *_LONG, *(-code for code in _LONG)]))
_KEPT = 16  # distinct values at each end


class Ends(NamedTuple):
    """The lowest and highest distinct values of a column, in order, with their counts, and the count of all rows."""

    values: Array
    counts: Array
    rows: int

    @classmethod
    def of(cls, column: Array) -> Ends:
        values, counts = np.unique(column[column == column], return_counts=True)
        return cls(values, counts.astype(float), int(counts.sum()))._trimmed()

    def merge(self, other: Ends) -> Ends:
        values, places = np.unique(np.append(self.values, other.values), return_inverse=True)
        counts = np.bincount(places, np.append(self.counts, other.counts)).astype(float)
        return Ends(values, counts, self.rows + other.rows)._trimmed()

    def _trimmed(self) -> Ends:
        if len(self.values) <= 2 * _KEPT:
            return self
        kept = np.r_[:_KEPT, -_KEPT:0]
        return Ends(self.values[kept], self.counts[kept], self.rows)


def deserves_a_look(low: float, high: float, head: Array) -> bool:
    """A quick test that clears most honest columns, from their range and their first rows."""
    first = set(head[:64].tolist())
    if (low in (0, 1) or high == 1) and sum(value == value for value in first) <= 5:  # two values and three strays
        others = np.count_nonzero((head != 1) & (head != (0 if low <= 0 else 2)) & (head == head))
        if others <= 1 + len(head) // 50:
            return True
    if high in COMMON_CODES and high > 0 and not (high < 10 and 6 in first):
        near = head[(head >= (6 if high < 10 else 0.85 * high)) & (head < high)]
        if COMMON_CODES.issuperset(near[:64].tolist()):
            return True
    return low in COMMON_CODES and COMMON_CODES.issuperset(head[head < (0 if low >= -9 else low / 2)][:64].tolist())


def stray_values(ends: Ends) -> dict[float, int]:
    """Return the values that stand apart as codes do, with the number of rows that hold each."""
    values, counts = ends.values.tolist(), ends.counts.tolist()
    rows = dict(zip(values, map(int, counts)))
    found = _beside_two_values(rows, ends.rows) or _negative_codes(values, counts)
    for sign in 1, -1:
        # Codes at the other end must not count towards the range of the rest.
        rest = [v for v in values if v not in found and not (sign * v < -9 and v in COMMON_CODES)][::sign]
        found += [sign * v for v in _far_above([sign * v for v in rest], [rows[v] for v in rest], ends.rows, sign)]
    return {value: rows[value] for value in sorted(found)}


def _beside_two_values(rows: dict[float, int], total: int) -> list[float]:
    """A very few rows beside many 0s and 1s, or 1s and 2s. Whole numbers close to them may be counts."""
    for low, high in (0, 1), (1, 2):
        others = [value for value in rows if value not in (low, high)]
        count = sum(rows[value] for value in others)
        rarer = min(rows.get(low, 0), rows.get(high, 0))
        if len(others) == 1 and others[0] in (-1, -2) and rarer >= 4 * count >= 20:  # signs are seldom so one-sided
            return others
        few = 0 < count <= max(1, total // 200) and rarer >= 10 * count
        if few and len(others) <= 3 and all(value % 1 or not low - 2 <= value <= high + 3 for value in others):
            return others
    return []


def _negative_codes(values: list[float], counts: list[float]) -> list[float]:
    """Codes such as -9 in an amount that is otherwise never negative, however wide its range."""
    codes = [value for value in values if value < 0]
    if not codes or len(codes) > 5 or len(values) - len(codes) < 20 or not COMMON_CODES.issuperset(codes):
        return []
    return codes if codes[0] <= -99 or (codes[0] <= -9 and counts[0] >= 5) else []


def _far_above(values: list[float], counts: list[int], total: int, sign: int) -> list[float]:
    """The longest run of common codes at the top of `values` that a gap parts from the rest."""
    start = len(values)
    while start > 2 and sign * values[start - 1] in COMMON_CODES:
        start -= 1
    for cut in range(start, len(values)):
        rest, rows = values[:cut], sum(counts[cut:])
        gap, span = values[cut] - rest[-1], rest[-1] - rest[0]
        step = float(np.diff(rest[-6:]).max())
        is_frequent = rows / (len(values) - cut) > 0.75 * total / (cut + 1)
        if cut > 7:  # a quantity: its own tail must not lead up to the code
            apart = gap >= span / (4 if rows >= 3 else 1) and gap > step * (3 if rows >= 10 else 8) and gap >= 3
            apart &= (abs(values[-1]) > 9 or rows >= 3) and _beyond_tail(rest, counts[:cut], values[cut], rows)
        elif gap <= 10 * span and is_frequent and not (step == 1 and abs(values[-1]) == 9):
            apart = False  # as frequent as the others, like a dose or a day of follow-up
        elif abs(values[-1]) <= 9:  # a short scale, which unlike a count ends abruptly
            abrupt = counts[cut - 1] >= max(12, total / 20) or rows >= max(10, 3 * counts[cut - 1])
            apart = step == 1 and gap >= 3 and abrupt and (abs(values[-1]) == 9 or (cut == 2 and rows < total / 20))
        else:
            apart = gap > 4 * step and gap >= span
        if apart:
            return values[cut:]
    return []


def _beyond_tail(rest: list[float], counts: list[int], code: float, rows: int) -> bool:
    """Whether even a Pareto tail, fitted to the top of the rest by Hill's method, would hardly reach the code."""
    top = np.repeat(rest[-11:], np.minimum(counts[-11:], 11))[-11:]
    origin = rest[0] - (rest[1] - rest[0])
    heaviness = np.log((top[1:] - origin) / (top[0] - origin)).mean()
    return bool(rows * np.log((code - origin) / (rest[-1] - origin)) > 12 * heaviness)
