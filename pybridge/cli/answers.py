"""Results that have no printout of their own, such as tables."""

from __future__ import annotations

import argparse
import sys
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from pybridge.remedies import spelt

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Answer:
    """A result with its own words for the terminal."""

    text: str
    content: Any

    def __str__(self) -> str:
        return self.text

    def to_dict(self) -> Any:
        return self.content


def table_answer(frame: pd.DataFrame, options: argparse.Namespace) -> Answer:
    """JSON holds the rows. Text adds what happened to the data, which JSON leaves to standard error."""
    from pybridge.results.estimates import plain
    from pybridge.results.frames import footer, text

    notes = [spelt(note, "cli") for note in frame.attrs.get("notes", [])]
    if options.json:
        for line in [footer(frame), *notes] if frame.attrs.get("dropped_rows") else notes:
            print("pybridge:", line, file=sys.stderr)
        return Answer("", plain(frame))
    shown = frame.to_string() if any(frame.index.names) else text(frame)
    return Answer("\n".join([shown, "", footer(frame), *notes]), None)
