"""A whole question: which effect, between which interventions, and for whom."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pybridge.errors import require_option
from pybridge.questions.query import Query

SCALES = ("difference", "ratio", "odds_ratio")
POPULATIONS = ("all", "treated", "untreated", "overlap")


@dataclass(frozen=True)
class Population:
    """Whose outcomes are averaged: `whom`, with the `given` values as the user wrote them, in each group `by`."""

    given: Mapping[str, Any] = field(default_factory=dict)
    whom: str = "all"
    by: str | None = None

    def __post_init__(self) -> None:
        require_option("population", self.whom, POPULATIONS)


@dataclass(frozen=True)
class Contrast:
    """The mean under `high` against that under `low`, as the user wrote them. Without them, the default terms.

    `at` are doses of one treatment whose means are wanted. By default each is compared with the first.
    """

    high: Mapping[str, Any] | None = None
    low: Mapping[str, Any] | None = None
    scale: str = "difference"
    at: tuple[Any, ...] = ()

    @property
    def names_values(self) -> bool:
        return self.high is not None or bool(self.at)

    def __post_init__(self) -> None:
        require_option("scale", self.scale, SCALES)


@dataclass(frozen=True)
class Question:
    query: Query
    contrast: Contrast = Contrast()
    population: Population = field(default_factory=Population)
