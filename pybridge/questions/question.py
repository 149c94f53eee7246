"""A whole question: which effect, between which interventions, and for whom."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from typing import Any

from pybridge.errors import require_option
from pybridge.questions.query import Query

SCALES = ("difference", "ratio", "odds_ratio")


@dataclass(frozen=True)
class Population:
    """Whose outcomes are averaged: those with the `given` values, as the user wrote them."""

    given: Mapping[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Contrast:
    """The mean under `high` against that under `low`, as the user wrote them. Without them, the default terms."""

    high: Mapping[str, Any] | None = None
    low: Mapping[str, Any] | None = None
    scale: str = "difference"

    def __post_init__(self) -> None:
        require_option("scale", self.scale, SCALES)


@dataclass(frozen=True)
class Question:
    query: Query
    contrast: Contrast = Contrast()
    population: Population = field(default_factory=Population)
