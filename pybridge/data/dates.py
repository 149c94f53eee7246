"""Dates as a quantity: the days since the start of 1970, in UTC. Spans and times of day are in days too."""

from __future__ import annotations

import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import pandas as pd

from pybridge.arrays import Array
from pybridge.errors import DataError
from pybridge.remedies import Option

_TIME = r"(?:[T :]\d\d?:\d\d.{0,20})?"
_YEAR_FIRST = re.compile(r"\d{4}([-/.])\d\d?\1\d\d?" + _TIME)
_YEAR_LAST = re.compile(
    r"(?=\d+/|\d\d\.\d\d\.|[\d.-]{4,6}\d{4})(\d\d?)([-/.])(\d\d?)\2(\d{4}|\d\d)" + _TIME  # not 1.2.10 or 10-20-30
)
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*\.?"
_IN_WORDS = re.compile(rf"(?:\d\d?[- ]?{_MONTH}[- ]?|{_MONTH} \d\d?,? )(\d{{4}}|\d\d){_TIME}", re.IGNORECASE)
_YEAR_MONTH = re.compile(r"(?:19|20)\d\d-(?:0[1-9]|1[0-2])")
_SPAN = re.compile(r"(?:(-?\d+) days?,? \+?)?(\d{1,4}):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))? ?([ap]m)?", re.IGNORECASE)


def as_days(values: Any, *, spans: bool = False) -> Array:
    """Convert dates, times or periods of any type, or else spans of time. Missing ones become NaN."""
    if isinstance(values.dtype, pd.PeriodDtype):
        values = pd.PeriodIndex(values).to_timestamp()
    if spans:
        elapsed = pd.TimedeltaIndex(pd.to_timedelta(values)).to_numpy()
    else:
        elapsed = pd.DatetimeIndex(pd.to_datetime(values, utc=True)).tz_localize(None).to_numpy() - np.datetime64(
            0, "s"
        )
    return np.asarray(elapsed / np.timedelta64(1, "D"), float)


def date_text(days: Any) -> list[str]:
    """Write days as ISO dates, with the time of day where there is one."""
    moments = np.round(np.asarray(days, float) * 86_400e6).astype("datetime64[us]")
    return np.datetime_as_string(moments, unit="auto").tolist()  # type: ignore[no-any-return]


def looks_like_date(word: Any) -> bool:
    return isinstance(word, str) and any(shape.fullmatch(word) for shape in (_YEAR_FIRST, _YEAR_LAST, _IN_WORDS))


def is_month(word: Any) -> bool:
    return isinstance(word, str) and bool(_YEAR_MONTH.fullmatch(word))


def read_span(word: Any) -> float | None:
    """A time of day or a span such as 8:30, 8:30 pm or "2 days 08:30:00", in days. None for any other word."""
    found = _SPAN.fullmatch(str(word))
    if not found:
        return None
    days, hours, minutes, seconds = (float(part or 0) for part in found.groups()[:4])
    if found[5]:
        hours = hours % 12 + 12 * (found[5].lower() == "pm")
    return days + (hours + minutes / 60 + seconds / 3600) / 24


def read_dates(name: str, words: Sequence[str]) -> Array:
    """Read a column's distinct texts as days, or raise if one is no date or they can be read in two ways."""
    dates = pd.to_datetime(list(words), format="ISO8601", utc=True, errors="coerce")
    if not dates.hasnans:
        return as_days(dates)
    for word in words:
        if not looks_like_date(word):
            raise _unclear(name, f"but also {word!r:.50}. Leave a missing one empty")
    day_first = _day_first(name, [found for word in words if (found := _YEAR_LAST.fullmatch(word))])
    days = np.empty(len(words))
    year_first = np.array([bool(_YEAR_FIRST.fullmatch(word)) for word in words])
    for chosen, swap in (year_first, False), (~year_first, day_first):  # pandas would swap within 2020-01-02 too
        texts = np.array(words, object)[chosen]
        days[chosen] = as_days(pd.to_datetime(texts, format="mixed", dayfirst=swap, utc=True, errors="coerce"))
    for i in np.flatnonzero(np.isnan(days))[:1]:
        raise _unclear(name, f"but {words[i]!r} is none. Correct it")
    latest = words[int(days.argmax())]
    if not re.search(r"\d{4}", latest) and pd.Timestamp(days.max(), unit="D") > pd.Timestamp.now():
        raise _unclear(name, f"such as {latest!r}, whose century is in doubt. Write them as 2020-01-31")
    return days


def _day_first(name: str, dates: list[re.Match[str]]) -> bool:
    first, second = (any(int(date[field]) > 12 for date in dates) for field in (1, 3))
    if first != second:
        return first
    for date in dates:
        if int(date[1]) != int(date[3]) and (first or date[2] != "."):  # points go with the day first
            raise _unclear(name, f"such as {date[0]!r}, whose day and month are in doubt. Write them as 2020-01-31")
    return True


def _unclear(name: str, trouble: str) -> DataError:
    return DataError(
        f"The column {name!r} holds dates, {trouble}; if they are categories, pass ", Option("discrete", [name]), "."
    )
