"""What an estimator is given."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from pybridge.data.covariance import Covariance
from pybridge.data.parts import Source
from pybridge.data.sample import RowOptions
from pybridge.questions.query import Query
from pybridge.questions.question import Question


@dataclass(frozen=True)
class Task:
    """A checked question and its data. A method with options of its own adds them in a subclass."""

    data: Source | Covariance
    question: Question
    rows: RowOptions
    se: str | None
    draws: int = 1000
    seed: Any = None

    @property
    def query(self) -> Query:
        return self.question.query
